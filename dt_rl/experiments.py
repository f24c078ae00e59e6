"""Load and check the settings of an experiment, given by name or path, with its overrides."""

import os
from collections.abc import Collection, Mapping
from contextlib import closing
from shlex import quote
from typing import Any

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import find_file, shipped, user_path
from dt_rl_core.log import logger
from dt_rl_core.records import TaskFacts
from dt_rl_core.settings.dt_rules import values_in_force
from dt_rl_core.settings.inherit import inherited_values
from dt_rl_core.settings.length import overridden, with_env_settings
from dt_rl_core.settings.load import load_settings, without_learner
from dt_rl_core.settings.params_file import PARAMS_FILE, Section, check_namespace, read_sections
from dt_rl_core.settings.schema import algorithm_of, lower_names
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_env.loading import is_gymnasium_task, make_cycle, uses_robot_file
from dt_rl_env.robot_copy import with_own_robot
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.task_settings import for_task
from dt_rl_env.tasks import TASKS, shipped_class


def load_experiment(name: str | None, overrides: Mapping[str, Any]) -> RunConfig:
    """Return the settings before the δt rule, checked as far as possible without an env."""
    return settings_from(read_experiment(name) if name else [], overrides)


def with_stated_step(settings: RunConfig) -> RunConfig:
    """Fill in a Gymnasium task's step length, by creating the env and closing it again.

    This is for commands that do not otherwise create the task.
    """
    if not is_gymnasium_task(settings.task):
        return settings
    with closing(make_cycle(settings.model_copy(update={"gui": False}))) as cycle:
        return with_env_settings(settings, cycle.spec.settings | {"gui": settings.gui})


def with_derived_defaults(settings: RunConfig) -> RunConfig:
    """Fill in the learner's defaults that follow the task, as a run does once it has its env."""
    if not settings.unknown:
        return settings
    if task := TASKS.get(settings.task):
        robot = read_robot(settings).as_values() if uses_robot_file(settings) else {}
        facts = TaskFacts.of(shipped_class(settings.task).episode_time, task.has_images, robot)
        return settings.with_defaults_for(facts)
    with closing(make_cycle(settings.model_copy(update={"gui": False}))) as cycle:
        return settings.with_defaults_for(cycle.spec.facts)


def read_experiment(name: str) -> list[Section]:
    """Read the sections of an experiment file, given by name or path."""
    if os.path.isdir(name) and name not in shipped():  # noqa: PTH112
        raise InputError(
            f"{name} is a folder; name a file in it, or continue with resume:={quote(name)}"
        )
    return read_sections(find_file(name, "experiment"))


def settings_from(
    sections: list[Section], overrides: Mapping[str, Any], adaptable: Collection[str] = ()
) -> RunConfig:
    """Return checked settings from an experiment file's sections and the overrides.

    The overrides named in `adaptable` may be adapted to δt, as the file's own values are.
    """
    settings = load_settings(sections, overrides, adaptable=adaptable, inherits=True)
    return checked(settings, sections, overrides, adaptable)


def checked(
    settings: Settings,
    sections: list[Section],
    overrides: Mapping[str, Any],
    adaptable: Collection[str] = (),
) -> RunConfig:
    """Complete the settings that were loaded from these sources, and check them with the task."""
    new_robot = "robot_file" in lower_names(overrides)
    if settings.resume and not new_robot:
        settings = with_own_robot(settings, user_path(settings.resume))
    elif settings.robot_file and not new_robot and sections[0].path.name == PARAMS_FILE:
        settings = with_own_robot(settings, sections[0].path.parent)  # repeating an earlier run
    fixed = lower_names(overrides).keys() - set(adaptable)
    settings = for_task(settings, fixed)
    for name in ("safety_filter", "contact_limits"):
        if name in fixed and not getattr(settings, name) and settings.mode == "realtime":
            raise InputError(f"{name} cannot be false in mode realtime; leave it out")
    if uses_robot_file(settings) and settings.dt * (rate := read_robot(settings).rate) < 1:
        logger.warning(
            f"warning: dt {settings.dt:g} s is shorter than the robot's own loop of "
            f"{1 / rate:g} s, so on a driver some actions never reach it, and δt is not held"
        )
    if settings.mode != "direct":
        check_namespace(sections, settings.namespace)
    values_in_force(settings)  # raises if the δt rule gives a value out of bounds
    if settings.robot_file and (new_robot or not settings.resume) and not uses_robot_file(settings):
        logger.info(f"note: with safety_filter false, mode {settings.mode} ignores robot_file")
    if settings.record:
        require_extra("record", "record", "rosbags")
    return settings


def origins(
    settings: Settings, sections: list[Section], overrides: Mapping[str, Any]
) -> dict[str, str]:
    """Return where each setting's value came from, in a word or two."""
    typed = lower_names(overrides)
    in_file = {
        name: value for section in sections for name, value in lower_names(section.values).items()
    }
    if "algorithm" in typed and algorithm_of(typed) != algorithm_of(in_file):
        in_file = without_learner(in_file, typed)
    in_file = {name: in_file[name] for name in overridden(in_file, typed).keys() & in_file.keys()}
    inherited = set(inherited_values(in_file | typed)) - {"tuned_at"}
    if settings.init_from and settings.robot_file:
        inherited.add("robot_file")
    found = {}
    for name, field in type(settings).model_fields.items():
        is_default = getattr(settings, name) == field.default
        if name in typed:
            found[name] = "command line"
        elif settings.resume:
            found[name] = "resumed run"
        elif name in in_file:
            found[name] = "file"
        elif name in inherited:
            found[name] = "init_from"
        else:
            found[name] = "default" if is_default else "derived"
    return found
