"""The settings of a task that runs on a robot: an arm or a mobile base."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import field_validator, model_validator

from dt_rl_core.settings.fields import AnyCase, PathText, Reader, as_text, setting
from dt_rl_core.settings.ros_names import ros_name
from dt_rl_core.settings.run import RECORDED, RunSettings

# The settings that reach one kind of robot only.
ONLY_FOR = {
    "robot_ip": ("driver",),
    "use_mock_hardware": ("external", "driver"),
    "driver_namespace": ("external",),
    "joint_states_topic": ("external",),
    "command_topic": ("external",),
}
ONLY_FOR_ARMS = ("ur_type", "robot_ip", "tf_prefix", "use_mock_hardware", "joint_states_topic")


def _connection(default: Any, description: str, readers: tuple[Reader, ...] = ("env",)) -> Any:
    return setting(default, description, readers=readers, resumable=True, modes=("realtime",))


class RobotSettings(RunSettings):
    robot: Annotated[Literal["simulated", "external", "driver"], AnyCase] = _connection(
        "simulated",
        "simulated: a PyBullet robot, on private topics. external: join a running driver. "
        "driver: `ros2 launch` starts ur_robot_driver too.",
        ("env", *RECORDED),
    )
    ur_type: Annotated[str, AnyCase] = setting(
        "ur5", "The driver's ur_type, and the shipped robot file: ur5 or ur5e.", readers=("env",)
    )
    robot_file: PathText = setting(
        "",
        "Another robot, or other limits. Unset, it is the one of ur_type, or base.yaml.",
        readers=("env",),
        resumable=True,
    )
    robot_ip: str = _connection("", "The arm's address, for robot:=driver.", RECORDED)
    tf_prefix: str = _connection("", "Stands before each joint's name.")
    use_mock_hardware: bool = _connection(
        False, "The driver runs its mock hardware, which has no program to wait for."
    )
    driver_namespace: str = _connection("", "Stands before each of the driver's topics.")
    joint_states_topic: str = _connection("", "Replaces the robot file's.")
    command_topic: str = _connection("", "Replaces the robot file's.")
    start_guard: bool = _connection(
        True, "False if you start guard_node yourself, on the driver's host.", RECORDED
    )

    _are_ros_names = field_validator("driver_namespace", "joint_states_topic", "command_topic")(
        ros_name
    )

    @field_validator("robot_ip", "tf_prefix", "ur_type")
    @classmethod
    def _is_one_word(cls, text: str) -> str:
        """The driver's launch file writes these into a command line."""
        if not re.fullmatch(r"[\w./-]{0,100}", text, re.ASCII):
            raise ValueError("may hold only letters, digits and . _ - /")
        return text

    @model_validator(mode="after")
    def _suit_the_robot(self) -> Self:
        for name, robots in ONLY_FOR.items():
            if getattr(self, name) and self.robot not in robots:
                raise ValueError(
                    f"{name} {as_text(getattr(self, name))} has no effect with robot "
                    f"{self.robot}; leave it out, or use robot:={' or '.join(robots)}"
                )
        return self


ROBOT_FIELDS = {
    name: field
    for name, field in RobotSettings.model_fields.items()
    if name not in RunSettings.model_fields
}
