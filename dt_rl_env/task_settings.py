"""Complete and check the settings of a run that depend on its task."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, SettingError
from dt_rl_core.files import shipped, user_path
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.length import completed
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.robot import ROBOT_FIELDS
from dt_rl_core.settings.robot_file import ROBOT_FILE, find_robot_file
from dt_rl_core.settings.schema import load_plugins, plugins_named
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_core.settings.stored import read_stored, run_of
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import step_dividing, steps_in, steps_per_cycle, whole_steps
from dt_rl_env.loading import (
    make_runner,
    may_skip_filter,
    on_a_driver,
    robot_task_class,
    uses_robot_file,
)
from dt_rl_env.robot_copy import with_own_robot
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.kinds import KINDS
from dt_rl_env.spaces import require_bounds
from dt_rl_env.tasks import TASKS
from dt_rl_env.tasks.gymnasium_task import find_spec, registered_id

NOT_ON_A_DRIVER = ("real_time_factor", "use_sim_time")  # robots and watchdogs use wall-clock time
MAX_OWN_PERIOD = 0.1  # seconds
ROBOT_DT = 0.04  # seconds; the default δt of a user's `RobotTask`


def for_task(settings: Settings, fixed: Collection[str] = ()) -> RunConfig:
    """Import the task, fill in its step length, and reject settings that do not suit it.

    `fixed` names the settings that the user typed, which are never adapted to δt. A Gymnasium env
    is not created here, so its step length may stay unknown until `make_cycle`.
    """
    if "task" in plugins_named({"task": settings.task}):
        load_plugins({"task": settings.task})
        settings = validate(settings.model_dump(exclude_unset=True))  # with the task's own settings
    if settings.init_from and not settings.resume and robot_task_class(settings.task):
        settings = _with_robot_of(run_of(user_path(settings.init_from)), settings)
    if settings.task in TASKS:
        settings = _for_shipped(settings)
    elif not robot_task_class(settings.task):
        return RunConfig(completed(_for_gymnasium(settings)))
    if robot_task_class(settings.task):
        settings = _for_robot(settings)
    return RunConfig(completed(_with_step_dividing_dt(settings, fixed)))


def _with_robot_of(folder: Path, settings: Settings) -> Settings:
    """Take the robot and the speed limit of the run in `folder`, unless others are given."""
    if not (folder / PARAMS_FILE).is_file():
        return settings  # the trainer reports the missing file
    source, given = read_stored(folder), settings.model_fields_set
    if not {"robot_file", "ur_type"} & given:
        robot = {"robot_file": source.robot_file, "ur_type": source.ur_type}
        settings = settings.model_copy(update=robot)
        if source.robot_file and (folder / ROBOT_FILE).is_file():
            settings = with_own_robot(settings, folder)
    if "speed_limit" in given:
        return settings
    return inherit_speed_limit(settings, source.speed_limit, folder)


def inherit_speed_limit(settings: Settings, limit: float, source: Path) -> Settings:
    """Apply the `speed_limit` that `source` was trained with, and log a note."""
    if limit == 1 or not uses_robot_file(settings):
        return settings
    settings = validate(settings.model_dump(exclude_unset=True) | {"speed_limit": limit})
    logger.info(
        f"note: speed_limit is {limit:g}, as {source} was trained with; "
        "give speed_limit:= to change it"
    )
    return settings


def _with_step_dividing_dt(settings: Settings, fixed: Collection[str]) -> Settings:
    """Shorten the env step so that it divides δt, keeping the run's length in seconds."""
    own = settings.env_period
    assert own
    if "env_period" in fixed or whole_steps(settings.dt, own):
        steps_per_cycle(settings.dt, own, settings.task, ", or leave env_period out")
        return settings
    period, steps = step_dividing(settings.dt, own), settings.env_steps
    if period < 1e-4:
        raise InputError(f"dt {settings.dt:g} s would need a step under 0.1 ms; round it")
    if "env_steps" not in fixed:
        steps = steps_in(settings.duration or steps * own, period)
    changes = {"env_period": period, "base_env_period": settings.base_env_period or own}
    return settings.model_copy(update=changes | {"env_steps": steps})


def _for_shipped(settings: Settings) -> Settings:
    task = TASKS[settings.task]
    period = settings.env_period or task.env_period
    if period > MAX_OWN_PERIOD:
        raise InputError(f"env_period must be at most {MAX_OWN_PERIOD} s for task {settings.task}")
    _refuse(settings, ["task_args", *(() if task.robot else ROBOT_FIELDS)])
    if settings.gui and not task.has_window:
        raise InputError(f"task {settings.task} has no window for gui; evaluate it with gif:=FILE")
    dt = task.dt if settings.waits_for_dt else settings.dt
    return settings.model_copy(update={"env_period": period, "dt": dt})


def _for_robot(settings: Settings) -> Settings:
    kind, filled = robot_task_class(settings.task), dict[str, Any]()
    assert kind
    robot_file = settings.robot_file
    if not robot_file and settings.task in TASKS:
        robot_file = TASKS[settings.task].robot_file
    if not robot_file and kind.robot_kind in KINDS and settings.task not in TASKS:
        # The guard does not import the task, so it needs this file to know the kind of robot.
        robot_file = KINDS[kind.robot_kind].default_file
    if robot_file:  # store an absolute path, so the run finds this file from any directory
        filled["robot_file"] = str(find_robot_file(robot_file).absolute())
    if settings.waits_for_dt:
        filled["dt"] = ROBOT_DT
    settings = completed(settings.model_copy(update=filled | {"duration": None})).model_copy(
        update={"duration": settings.duration}
    )
    # Creating a task builds its arm's collision model, which is slow. A shipped task is known to
    # suit its own robot.
    runner = None if _is_as_shipped(settings) else make_runner(settings)
    config = runner.config if runner else read_robot(settings)
    if kind.robot_kind not in ("", config.kind):
        raise InputError(
            f"{robot_file} describes no {kind.robot_kind}, which task {settings.task} needs"
        )
    _refuse(settings, config.unsuitable_settings(settings))
    if settings.speed_limit < 1 and not uses_robot_file(settings):
        raise InputError("speed_limit is the safety filter's; add safety_filter:=true")
    _refuse(settings, NOT_ON_A_DRIVER if on_a_driver(settings) else ())
    if not (settings.safety_filter or may_skip_filter(settings.task)):
        raise InputError(
            "safety_filter can be false only for a shipped navigation task in direct or lockstep; "
            "leave it out, or use safety_filter:=true"
        )
    if not runner:
        return settings
    require_bounds(settings, runner.action_space)
    period = settings.env_period or runner.task.env_period
    return settings.model_copy(update={"env_period": period})


def _is_as_shipped(settings: Settings) -> bool:
    """Return whether the task is a shipped one, on its default robot file."""
    if not (task := TASKS.get(settings.task)):
        return False
    own = shipped("robots").get(task.robot_file)
    return not settings.robot_file or user_path(settings.robot_file) == own


def _for_gymnasium(settings: Settings) -> Settings:
    is_plugin = plugins.is_plugin("task", settings.task)
    filled: dict[str, Any] = {"task": settings.task if is_plugin else registered_id(settings.task)}
    find_spec(filled["task"])  # name a mistyped class, and not the settings that it would take
    _refuse(settings, ROBOT_FIELDS.keys() - {"contact_limits"})  # a stored run may have it
    if settings.env_period and settings.waits_for_dt:
        filled["dt"] = settings.env_period
    return settings.model_copy(update=filled)


def _refuse(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise SettingError(
                name,
                f"{as_text(getattr(settings, name))} does not apply to task "
                f"{settings.task} in mode {settings.mode}; leave it out",
            )
