"""From an experiment's name or path, and its overrides, to checked settings."""

import os
from collections.abc import Mapping
from shlex import quote
from typing import Any

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import find_file, shipped, user_path
from dt_rl_core.log import logger
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.load import load_settings
from dt_rl_core.settings.params_file import Section, check_namespace, read_sections
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.stored import PARAMS_FILE, with_own_robot
from dt_rl_env.loading import uses_robot_file
from dt_rl_env.task_settings import for_task


def load_experiment(name: str | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings before the δt rule, checked as far as they can be with nothing started."""
    return settings_from(read_experiment(name) if name else [], overrides)


def read_experiment(name: str) -> list[Section]:
    """The sections of an experiment file, by its name or path."""
    if os.path.isdir(name) and name not in shipped():  # noqa: PTH112
        raise InputError(
            f"{name} is a folder; name a file in it, or continue with resume:={quote(name)}"
        )
    return read_sections(find_file(name, "experiment"))


def settings_from(sections: list[Section], overrides: Mapping[str, Any]) -> Settings:
    """As `load_experiment`, from a file that has been read."""
    settings = load_settings(sections, overrides)
    new_robot = "robot_file" in lower_names(overrides)
    if settings.resume and not new_robot:
        settings = with_own_robot(settings, user_path(settings.resume))
    elif settings.robot_file and not new_robot and sections[0].path.name == PARAMS_FILE:
        settings = with_own_robot(settings, sections[0].path.parent)  # a run is repeated
    settings = for_task(settings)
    if settings.mode != "direct":
        check_namespace(sections, settings.namespace)
    scale_to_dt(settings)
    if settings.robot_file and (new_robot or not settings.resume) and not uses_robot_file(settings):
        logger.info(
            f"note: in mode {settings.mode}, robot_file applies only with safety_filter:=true"
        )
    if settings.record:
        require_extra("record", "record", "rosbags")
    return settings
