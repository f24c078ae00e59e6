"""Reads the robot file of a run."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.robot_file import find_robot_file, read_robot_file
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.tasks import robot_kind


def load_robot(settings: Settings) -> JointsConfig | DiffDriveConfig:
    """Of the task's kind, with the joint names and topics that this run uses."""
    return read_robot(settings).for_run(settings)


def read_robot(settings: Settings) -> JointsConfig | DiffDriveConfig:
    """Of the task's kind, as its file has it."""
    if not (kind := robot_kind(settings.task)):
        raise InputError(f"task {settings.task} has no robot; give the run's own task")
    path = find_robot_file(settings.robot_file or (settings.ur_type if kind == "arm" else "base"))
    values = read_robot_file(path)
    try:
        if ("joints" if kind == "base" else "odom_topic") in values:
            raise InputError(f"this describes no {kind}, which task {settings.task} needs")
        return build(JointsConfig, values) if kind == "arm" else build(DiffDriveConfig, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
