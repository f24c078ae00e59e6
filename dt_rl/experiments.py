"""From an experiment's name or path, and its overrides, to checked settings."""

import os
from collections.abc import Collection, Mapping
from contextlib import closing
from shlex import quote
from typing import Any

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import find_file, shipped, user_path
from dt_rl_core.log import logger
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.length import with_env_settings
from dt_rl_core.settings.load import load_settings
from dt_rl_core.settings.params_file import Section, check_namespace, read_sections
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.stored import PARAMS_FILE
from dt_rl_env.loading import is_gymnasium_task, make_cycle, uses_robot_file
from dt_rl_env.robot_copy import with_own_robot
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.task_settings import for_task


def load_experiment(name: str | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings before the δt rule, checked as far as they can be with no task made."""
    return settings_from(read_experiment(name) if name else [], overrides)


def with_stated_step(settings: Settings) -> Settings:
    """For a job that runs no task: makes a Gymnasium env to learn its step, and closes it."""
    if not is_gymnasium_task(settings.task):
        return settings
    with closing(make_cycle(settings.model_copy(update={"gui": False}))) as cycle:
        return with_env_settings(settings, cycle.spec.settings | {"gui": settings.gui})


def read_experiment(name: str) -> list[Section]:
    """The sections of an experiment file, by its name or path."""
    if os.path.isdir(name) and name not in shipped():  # noqa: PTH112
        raise InputError(
            f"{name} is a folder; name a file in it, or continue with resume:={quote(name)}"
        )
    return read_sections(find_file(name, "experiment"))


def settings_from(
    sections: list[Section], overrides: Mapping[str, Any], adaptable: Collection[str] = ()
) -> Settings:
    """As `load_experiment`, from a file that has been read.

    `adaptable` overrides may follow δt, as the file's own values do.
    """
    return checked(load_settings(sections, overrides), sections, overrides, adaptable)


def checked(
    settings: Settings,
    sections: list[Section],
    overrides: Mapping[str, Any],
    adaptable: Collection[str] = (),
) -> Settings:
    """Complete the settings that were loaded from these sources, and check them with the task."""
    new_robot = "robot_file" in lower_names(overrides)
    if settings.resume and not new_robot:
        settings = with_own_robot(settings, user_path(settings.resume))
    elif settings.robot_file and not new_robot and sections[0].path.name == PARAMS_FILE:
        settings = with_own_robot(settings, sections[0].path.parent)  # a run is repeated
    settings = for_task(settings, lower_names(overrides).keys() - set(adaptable))
    if uses_robot_file(settings) and settings.dt * (rate := read_robot(settings).rate) < 1:
        logger.warning(
            f"warning: dt {settings.dt:g} s is shorter than the robot's own loop of "
            f"{1 / rate:g} s, so on a driver some actions never reach it, and δt is not held"
        )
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
