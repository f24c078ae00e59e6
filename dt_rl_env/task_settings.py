"""The checks on a run's settings that depend on its task."""

from collections.abc import Iterable
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot_file import find_robot_file
from dt_rl_core.settings.run import ONLY_FOR_ARMS, ROBOT_FIELDS
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_per_cycle, to_ns, to_seconds
from dt_rl_env.robots.loading import load_robot
from dt_rl_env.tasks import TASKS, gymnasium_task, robot_kind

# A robot and its watchdogs keep wall time, and it has no window in the env node.
NOT_ON_A_DRIVER = ("real_time_factor", "use_sim_time", "gui")
MAX_OWN_PERIOD = 0.1  # seconds
SENSORS = {"obstacles": "scan_topic", "terrain": "imu_topic"}  # that a task needs of a base


def on_a_driver(settings: Settings) -> bool:
    """Whether the task runs through a driver's topics, real or simulated."""
    return bool(robot_kind(settings.task)) and settings.mode == "realtime"


def uses_robot_file(settings: Settings) -> bool:
    return on_a_driver(settings) or robot_kind(settings.task) == "arm"


def for_task(settings: Settings) -> Settings:
    """Fills in the task's own step, and refuses what does not suit the task."""
    filled = _for_own(settings) if settings.task in TASKS else _for_outside(settings)
    settings = settings.model_copy(update=filled)
    assert settings.env_period
    steps_per_cycle(settings.dt, settings.env_period, settings.task)
    return settings


def _for_own(settings: Settings) -> dict[str, Any]:
    task = TASKS[settings.task]
    filled: dict[str, Any] = {"env_period": settings.env_period or task.env_period}
    if filled["env_period"] > MAX_OWN_PERIOD:
        raise InputError(f"env_period must be at most {MAX_OWN_PERIOD} s for task {settings.task}")
    _refuse(settings, ["task_args"])
    _refuse(settings, {"": ROBOT_FIELDS, "arm": (), "base": ONLY_FOR_ARMS}[task.robot])
    _refuse(settings, NOT_ON_A_DRIVER if on_a_driver(settings) else ())
    if settings.robot == "driver" and task.robot == "base":
        raise InputError("robot driver starts a UR's; start the base's, and use robot:=external")
    if settings.gui and not task.has_window:
        raise InputError(f"task {settings.task} has no window for gui; evaluate it with gif:=FILE")
    if uses_robot_file(settings):
        robot, sensor = load_robot(settings), SENSORS.get(settings.task)
        if sensor and not getattr(robot, sensor):
            raise InputError(f"task {settings.task} needs the robot file's {sensor}; set it")
    if settings.robot_file:  # a stored run must find these very limits again, from anywhere
        filled["robot_file"] = str(find_robot_file(settings.robot_file).absolute())
    return filled


def _for_outside(settings: Settings) -> dict[str, Any]:
    task = gymnasium_task.inspect(settings.task, settings.task_args)
    _refuse(settings, ROBOT_FIELDS)
    if settings.algorithm == "sac" and not task.bounded:
        raise InputError(
            f"sac needs a finite range for each action, and {task.name} lacks one; use ppo"
        )
    if not task.env_period and not settings.env_period:
        raise InputError(
            f"task {task.name} has no dt or env_period attribute; give the seconds that one of its "
            "steps lasts as env_period:=SECONDS"
        )
    period = validate({"env_period": task.env_period or settings.env_period}).env_period
    assert period
    if task.env_period:  # it may be a float32, or a product such as 5 × 0.003
        period = to_seconds(to_ns(float(f"{period:.7g}")))
    if settings.env_period and abs(settings.env_period - period) > 1e-3 * period:
        raise InputError(
            f"env_period {settings.env_period:g} s is not the {period:g} s that {task.name} "
            "states; leave it out, or change the task's own step through task_args"
        )
    period = settings.env_period or period
    dt = settings.dt if "dt" in settings.model_fields_set else period
    return {"task": task.name, "env_period": period, "dt": dt}


def _refuse(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        if getattr(settings, name) != FIELDS[name].default:
            raise InputError(
                f"{name} {as_text(getattr(settings, name))} does not apply to task "
                f"{settings.task} in mode {settings.mode}; leave it out"
            )
