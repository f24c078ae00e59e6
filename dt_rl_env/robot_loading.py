"""Reads the robot file of a run, and the URDF that it names."""

from pathlib import Path
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot_file import find_robot_file, read_robot_file
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.arm.config import WRIST_FORCE, ArmConfig
from dt_rl_env.robots.arm.urdf import checked_urdf, read_urdf
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.tasks import TASKS


def load_robot(settings: Settings) -> ArmConfig | MobileBaseConfig:
    """The run's robot, with the joint names and topics that this run uses."""
    robot = read_robot(settings)
    if settings.robot == "simulated" and robot.kind == "arm" and settings.task not in TASKS:
        robot = robot.model_copy(update={"sensors": {"wrench": WRIST_FORCE} | robot.sensors})
    return robot.for_run(settings)


def read_robot(settings: Settings, known_urdf: str = "") -> ArmConfig | MobileBaseConfig:
    """Read the run's robot as its file has it, with `known_urdf` in place of the one it names.

    A user's task is not imported, since the guard calls this.
    """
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
        if kind == "base":
            return build(MobileBaseConfig, values)
        urdf = {"urdf_text": known_urdf} if known_urdf else _description(values, path, settings)
        return build(ArmConfig, values | urdf)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def root_frame(robot: ArmConfig) -> str:
    """Return the tf frame of the arm's root link, for a robot that `load_robot` has returned.

    A driver puts `tf_prefix` before each link of its own, but not before `world`.
    """
    root, prefix = robot.chain[0].parent, robot.joints[0].removesuffix(robot.urdf_joints[0])
    return root if root == "world" or root.startswith(prefix) else prefix + root


def _description(values: dict[str, Any], path: Path, settings: Settings) -> dict[str, str]:
    file, topic = (as_text(values.get(key)) for key in ("urdf", "urdf_topic"))
    if (file and topic) or values.get("urdf_text"):
        raise InputError("give either urdf or urdf_topic, and no urdf_text")
    if file:
        return {"urdf_text": read_urdf(path.parent / user_path(file))}
    if topic:
        from dt_rl_env.ros.description import fetch_description

        above = settings.driver_namespace.rstrip("/")
        topic = f"{above}/{topic.lstrip('/')}" if above else topic
        return {"urdf_text": checked_urdf(fetch_description(topic), topic, path.absolute().parent)}
    return {}
