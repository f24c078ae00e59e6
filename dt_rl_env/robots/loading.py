"""Reads the robot file of a run."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.robot_file import find_robot_file, read_robot_file
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.tasks import TASKS


def load_robot(settings: Settings) -> JointsConfig | DiffDriveConfig:
    """The run's robot, with the joint names and topics that this run uses."""
    return read_robot(settings).for_run(settings)


def read_robot(settings: Settings) -> JointsConfig | DiffDriveConfig:
    """The run's robot, as its file has it. A user's task is not imported: the guard calls this."""
    shipped = TASKS.get(settings.task)
    if shipped and not shipped.robot:
        raise InputError(f"task {settings.task} has no robot; give the run's own task")
    needed = shipped.robot if shipped else ""
    path = find_robot_file(
        settings.robot_file or ("base" if needed == "base" else settings.ur_type)
    )
    values = read_robot_file(path)
    kind = "arm" if "joints" in values else "base" if "odom_topic" in values else needed or "arm"
    try:
        if needed not in ("", kind):
            raise InputError(f"this describes no {needed}, which task {settings.task} needs")
        return build(JointsConfig, values) if kind == "arm" else build(DiffDriveConfig, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
