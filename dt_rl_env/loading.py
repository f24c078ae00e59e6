"""Create a run's task, robot and action cycle from its settings."""

import json
import sys
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any

import gymnasium

from dt_rl_core import plugins
from dt_rl_core.errors import InputError
from dt_rl_core.process import muted_stderr
from dt_rl_core.settings.dt_rules import values_in_force
from dt_rl_core.settings.schema import task_arguments
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_core.timing import steps_per_cycle
from dt_rl_env.cycle import ActionCycle
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.kinds import KINDS, kind_of
from dt_rl_env.robots.robot import SimulatedRobot
from dt_rl_env.safety.control_loop import ControlLoop
from dt_rl_env.tasks import TASKS, fingerprint, shipped_class
from dt_rl_env.tasks.gymnasium_task import GymnasiumTask
from dt_rl_env.tasks.runner import TaskRunner
from dt_rl_env.tasks.task import RobotTask


def robot_task_class(name: str) -> type[RobotTask] | None:
    """Return the task's class if it is a `RobotTask`, or else None. Imports a user's task."""
    if name in TASKS:
        return shipped_class(name) if TASKS[name].robot else None
    loaded = plugins.load("task", name) if plugins.is_plugin("task", name) else None
    return loaded if isinstance(loaded, type) and issubclass(loaded, RobotTask) else None


def on_a_driver(settings: Settings) -> bool:
    """Return whether the task runs through the topics of a real or simulated driver."""
    return settings.mode == "realtime" and bool(robot_task_class(settings.task))


def is_own_env(name: str) -> bool:
    """Return whether the task is a user's Gymnasium env, which may drive hardware unfiltered."""
    return name not in TASKS and plugins.is_plugin("task", name) and not robot_task_class(name)


def may_skip_filter(name: str) -> bool:
    """Return whether a task may train with `safety_filter:=false`, as the navigation tasks may."""
    kind = KINDS.get(TASKS[name].robot) if name in TASKS else None
    return bool(kind and kind.unfiltered_robot)


def is_gymnasium_task(name: str) -> bool:
    """Return whether the task is a Gymnasium env from outside dt_rl."""
    return name not in TASKS and not robot_task_class(name)


def uses_robot_file(settings: Settings) -> bool:
    """Return whether the task runs on a robot, within the limits of a robot file."""
    filtered = settings.safety_filter or settings.mode == "realtime"
    return filtered and bool(robot_task_class(settings.task))


def arguments_of(settings: Settings) -> dict[str, Any]:
    """Return a user's task's keyword arguments: `task_args` and its declared settings."""
    given, declared = (
        json.loads(settings.task_args or "{}"),
        task_arguments(values_in_force(settings)),
    )
    if twice := sorted(given.keys() & declared.keys()):
        raise InputError(f"{twice[0]} is a setting of the task; write {twice[0]}:=, not task_args")
    return given | declared


def make_runner(settings: Settings) -> TaskRunner:
    """Create the run's `RobotTask`, wrapped in a `TaskRunner`."""
    kind = robot_task_class(settings.task)
    assert kind
    if settings.safety_filter and settings.task in TASKS:
        kind = shipped_class(settings.task, filtered=True)
    config = _config(settings)
    try:
        config.require_clear_home()
    except InputError as error:
        raise InputError(f"{settings.robot_file or settings.ur_type}: {error}") from None
    return TaskRunner(settings.task, kind, config, arguments_of(settings))


def make_cycle(
    settings: RunConfig, render_mode: str | None = None, loop: ControlLoop | None = None
) -> ActionCycle:
    """Create the task and its action cycle.

    A `RobotTask` runs on the robot of `loop`, or else on a new simulated robot. A Gymnasium env is
    created only here, so its step length is first known in the cycle's `spec.settings`.
    """
    render_mode = "human" if settings.gui and not loop else render_mode
    env: gymnasium.Env
    if robot_task_class(settings.task):
        assert settings.env_period
        runner = make_runner(settings)
        if not loop:
            simulated = _simulated_robot(settings, render_mode, runner.uses_cameras)
            simulated.randomize = settings.randomize
            if not runner.has_scene:
                simulated.expect_no_scene()
            loop = ControlLoop(simulated, settings.speed_limit)
        env = RobotEnv(runner, loop, settings.env_period, is_real=settings.robot != "simulated")
    elif settings.task in TASKS:
        env = shipped_class(settings.task)(settings.env_period, render_mode)
    else:
        env = GymnasiumTask(settings.task, arguments_of(settings), render_mode)
        with ExitStack() as on_error:
            on_error.callback(env.close)
            settings = env.fitted(settings)
            on_error.pop_all()
    assert settings.env_period
    steps = steps_per_cycle(settings.dt, settings.env_period, settings.task)
    robot = read_robot(settings).as_values() if uses_robot_file(settings) else None
    fault_delay = loop.fault_delay if loop else 0.0
    return ActionCycle(
        env, steps, settings.read_by("env"), fault_delay, robot, _source_of(settings)
    )


def _source_of(settings: Settings) -> str:
    """Return the fingerprint of a user's task, or "" for any other task."""
    if not plugins.is_plugin("task", settings.task):
        return ""
    module = sys.modules.get(settings.task.partition(":")[0])  # the fallback for `MODULE:ID`
    return fingerprint.of_source(plugins.load("task", settings.task) or module)


def may_have_goal(task: str) -> bool:
    """Return whether a task may report success. Any outside Gymnasium env may do so."""
    if kind := robot_task_class(task):
        return kind.succeeded is not RobotTask.succeeded
    return task not in TASKS or hasattr(shipped_class(task), "succeeded")


def _config(settings: Settings) -> RobotConfig:
    own = settings if uses_robot_file(settings) else settings.model_copy(update={"robot_file": ""})
    return read_robot(own)


def _simulated_robot(
    settings: Settings, render_mode: str | None, has_cameras: bool
) -> SimulatedRobot:
    config = _config(settings)
    kind = kind_of(config)
    with muted_stderr():
        make = resolve_name(
            kind.simulated_robot if uses_robot_file(settings) else kind.unfiltered_robot
        )
    cameras = {"has_cameras": True} if has_cameras else {}  # not every kind of robot can have any
    return make(config, settings.env_period, render_mode, **cameras)
