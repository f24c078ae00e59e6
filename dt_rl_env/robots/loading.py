"""Reads the robot file of a run."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.validation import build
from dt_rl_core.settings.yaml_text import read_yaml
from dt_rl_core.shipped import find_file
from dt_rl_env.robots.arm.description import ArmFile
from dt_rl_env.robots.base.description import BaseFile
from dt_rl_env.tasks import robot_kind


def load_robot(settings: Settings) -> ArmFile | BaseFile:
    """Of the task's kind, with the joint names and topics that this run uses."""
    if not (kind := robot_kind(settings.task)):
        raise InputError(f"task {settings.task} has no robot; give the run's own task")
    usual = settings.ur_type if kind == "arm" else "base"
    path = find_file(settings.robot_file or usual, "shipped robot", "robots")
    values = read_yaml(path)
    try:
        if not isinstance(values, dict):
            raise InputError(
                f"a robot file is lines of `key: value`; copy config/robots/{usual}.yaml"
            )
        if ("joints" if kind == "base" else "odom_topic") in map(str.lower, values):
            raise InputError(f"this describes no {kind}, which task {settings.task} needs")
        robot = build(ArmFile, values) if kind == "arm" else build(BaseFile, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return robot.for_run(settings)
