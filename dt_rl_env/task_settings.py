"""The checks on a run's settings that depend on its task."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot import ROBOT_FIELDS
from dt_rl_core.shipped import find_file
from dt_rl_core.timebase import steps_per_cycle
from dt_rl_env.robots.description import load_robot
from dt_rl_env.tasks import find_task

# An arm and its watchdogs keep wall time, and it has no window in the env node.
NOT_ON_A_DRIVER = ("real_time_factor", "use_sim_time", "gui")


def on_a_driver(settings: Settings) -> bool:
    """Whether the task runs through a driver's topics, real or simulated."""
    return find_task(settings.task).on_arm and settings.mode == "realtime"


def for_task(settings: Settings) -> Settings:
    """Fills in the task's own step, and refuses what does not suit the task."""
    task = find_task(settings.task)
    env_period = settings.env_period or task.env_period
    steps_per_cycle(settings.dt, env_period, settings.task)
    unsuited = NOT_ON_A_DRIVER if on_a_driver(settings) else () if task.on_arm else ROBOT_FIELDS
    for name in unsuited:
        if getattr(settings, name) != FIELDS[name].default:
            raise InputError(
                f"{name} {as_text(getattr(settings, name))} does not apply to task "
                f"{settings.task} in mode {settings.mode}; leave it out"
            )
    if settings.gui and not task.has_window:
        raise InputError(f"task {settings.task} has no window for gui; evaluate it with gif:=FILE")
    if task.on_arm:
        load_robot(settings)
    # A stored run must find these very limits again, from any working directory.
    robot_file = settings.robot_file and str(
        find_file(settings.robot_file, "robot", "robots").absolute()
    )
    return settings.model_copy(update={"env_period": env_period, "robot_file": robot_file})
