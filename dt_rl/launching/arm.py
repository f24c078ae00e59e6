"""Arguments for the programs that are started only for an arm: the UR driver and RViz."""

from pathlib import Path

from dt_rl_core.errors import InputError
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.arm.config import ArmConfig

STOP_MARGIN = 1.0  # seconds after the braking ramp, by which the arm is surely at rest


def driver_arguments(settings: RunConfig) -> dict[str, str]:
    """Return the arguments for ur_robot_driver's ur_control.launch.py, with robot:=driver."""
    if not settings.robot_ip:
        raise InputError("robot driver needs robot_ip:=ADDRESS, which has no default")
    passed_on = ("robot_ip", "ur_type", "tf_prefix", "use_mock_hardware")
    return {name: as_text(getattr(settings, name)) for name in passed_on} | {
        "initial_joint_controller": _arm(settings).controller,
        "launch_rviz": "false",
        "verify_robot_model": "true",
    }


def stopping_time(settings: RunConfig) -> float:
    """Return the seconds for which the driver must outlive the run, so that the arm can stop."""
    arm = _arm(settings)
    return max(arm.max_speeds) / arm.stop_acceleration + STOP_MARGIN


def rviz_arguments(settings: RunConfig, ros_arguments: list[str]) -> list[str]:
    """Return the arguments that open RViz on the arm's model and markers."""
    arm, view = _arm(settings), Path(__file__).with_name("arm.rviz")
    remap = ["-r", f"robot_description:={arm.description_topic}"] if arm.description_topic else []
    return ["-d", str(view), "-f", arm.root_frame, *ros_arguments, *remap]


def _arm(settings: RunConfig) -> ArmConfig:
    arm = load_robot(settings)
    assert isinstance(arm, ArmConfig)  # `for_task` rejects these settings for other robots
    return arm
