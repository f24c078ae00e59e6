"""The checks on a run's settings that depend on its task."""

import json
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from math import ceil
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from dt_rl_core import plugins
from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot_file import find_robot_file
from dt_rl_core.settings.run import ONLY_FOR_ARMS, ROBOT_FIELDS
from dt_rl_core.settings.schema import load_plugins, plugins_named
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_per_cycle, to_ns, to_seconds
from dt_rl_env.loading import (
    arguments_of,
    is_unfiltered_by_default,
    make_runner,
    on_a_driver,
    robot_task_class,
    uses_robot_file,
)
from dt_rl_env.tasks import TASKS
from dt_rl_env.tasks.gymnasium_task import GymnasiumTask, registered_id

NOT_ON_A_DRIVER = ("real_time_factor", "use_sim_time")  # a robot and its watchdogs keep wall time
MAX_OWN_PERIOD = 0.1  # seconds
ROBOT_DT = 0.04  # seconds; the δt of a user's task on a robot, where none is given


def for_task(settings: Settings) -> Settings:
    """Imports the task, fills in its step, and refuses the settings that do not suit it."""
    if "task" in plugins_named({"task": settings.task}):
        load_plugins({"task": settings.task})
        settings = validate(settings.model_dump(exclude_unset=True))  # with the task's own settings
    if settings.task in TASKS:
        settings = _for_shipped(settings)
    elif not robot_task_class(settings.task):
        settings = _for_gymnasium(settings)
    if robot_task_class(settings.task):
        settings = _for_robot(settings)
    assert settings.env_period
    steps_per_cycle(settings.dt, settings.env_period, settings.task)
    return settings


def _for_shipped(settings: Settings) -> Settings:
    task = TASKS[settings.task]
    period = settings.env_period or task.env_period
    if period > MAX_OWN_PERIOD:
        raise InputError(f"env_period must be at most {MAX_OWN_PERIOD} s for task {settings.task}")
    _refuse(settings, ["task_args", *(() if task.robot else ROBOT_FIELDS)])
    if settings.gui and not task.has_window:
        raise InputError(f"task {settings.task} has no window for gui; evaluate it with gif:=FILE")
    return settings.model_copy(update={"env_period": period})


def _for_robot(settings: Settings) -> Settings:
    kind, filled = robot_task_class(settings.task), dict[str, Any]()
    assert kind
    robot_file = settings.robot_file
    if not robot_file and kind.robot_kind == "base" and settings.task not in TASKS:
        robot_file = "base"  # the guard does not import the task, and learns its kind from this
    if robot_file:  # a stored run must find these very limits again, from anywhere
        filled["robot_file"] = str(find_robot_file(robot_file).absolute())
    if settings.task not in TASKS and "dt" not in settings.model_fields_set:
        filled["dt"] = ROBOT_DT
    settings = settings.model_copy(update=filled)
    runner = make_runner(settings)
    if kind.robot_kind not in ("", runner.config.kind):
        raise InputError(
            f"{robot_file} describes no {kind.robot_kind}, which task {settings.task} needs"
        )
    if runner.config.kind == "base":
        _refuse(settings, ONLY_FOR_ARMS)
        _refuse(settings, ["gui"] if settings.robot != "simulated" else [])
        if settings.speed_limit < 1 and not uses_robot_file(settings):
            raise InputError("speed_limit is the safety filter's; add safety_filter:=true")
        if settings.robot == "driver":
            raise InputError(
                "robot driver starts a UR's; start the base's, and use robot:=external"
            )
    _refuse(settings, NOT_ON_A_DRIVER if on_a_driver(settings) else ())
    if settings.safety_filter is False and not is_unfiltered_by_default(settings):
        raise InputError(
            "safety_filter can be false only for a shipped navigation task in direct or lockstep; "
            "leave it out, or use safety_filter:=true"
        )
    _require_bounds(settings, runner.action_space)
    period = settings.env_period or _longest_step(settings.dt, runner.task.env_period)
    return settings.model_copy(update={"env_period": period})


def _longest_step(dt: float, limit: float) -> float:
    """The longest env step that divides δt, and is no longer than `limit`."""
    whole, fewest = to_ns(dt), ceil(round(dt / limit, 6))
    counts = range(fewest, whole // to_ns(1e-4) + 1)
    return next((to_seconds(whole // count) for count in counts if whole % count == 0), limit)


def _for_gymnasium(settings: Settings) -> Settings:
    name = (
        settings.task if plugins.is_plugin("task", settings.task) else registered_id(settings.task)
    )
    stated, actions = inspect_env(name, json.dumps(arguments_of(settings), default=str))
    _refuse(settings, ROBOT_FIELDS)
    _require_bounds(settings, actions)
    if not stated and not settings.env_period:
        raise InputError(
            f"task {name} has no dt or env_period attribute; give the seconds that one of its "
            "steps lasts as env_period:=SECONDS"
        )
    period = validate({"env_period": stated or settings.env_period}).env_period
    assert period
    if stated:  # it may be a float32, or a product such as 5 × 0.003
        period = to_seconds(to_ns(float(f"{period:.7g}")))
    if settings.env_period and abs(settings.env_period - period) > 1e-3 * period:
        raise InputError(
            f"env_period {settings.env_period:g} s is not the {period:g} s that {name} "
            "states; leave it out, or change the task's own step through task_args"
        )
    period = settings.env_period or period
    dt = settings.dt if "dt" in settings.model_fields_set else period
    return settings.model_copy(update={"task": name, "env_period": period, "dt": dt})


@cache
def inspect_env(name: str, arguments: str) -> tuple[float | None, Box]:
    """Makes a Gymnasium task and closes it. Returns the step that it states, and its actions."""
    with closing(GymnasiumTask(name, json.loads(arguments))) as task:
        stated = (getattr(task.unwrapped, each, None) for each in ("env_period", "dt"))
        periods = (float(each) for each in stated if isinstance(each, int | float | np.floating))
        assert isinstance(task.action_space, Box)
        return next(periods, None), task.action_space


def _require_bounds(settings: Settings, actions: Box) -> None:
    bounded = np.isfinite([actions.low, actions.high]).all() and (actions.low < actions.high).all()
    if settings.algorithm == "sac" and not bounded:
        raise InputError(
            f"sac needs a finite range for each action, and {settings.task} lacks one; use ppo"
        )


def _refuse(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(
                f"{name} {as_text(getattr(settings, name))} does not apply to task "
                f"{settings.task} in mode {settings.mode}; leave it out"
            )
