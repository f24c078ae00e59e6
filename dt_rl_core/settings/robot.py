"""The settings that say which robot a task runs on, and how to connect to it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from dt_rl_core.errors import SettingError
from dt_rl_core.settings.fields import Reader, as_text, setting
from dt_rl_core.settings.run import RECORDED, WITH_ROS, WITHOUT_CLOCK, RunSettings, ros_name

# The settings that apply only with these values of `robot`.
ONLY_FOR = {
    "robot_ip": ("driver",),
    "use_mock_hardware": ("external", "driver"),
    "driver_namespace": ("external",),
    "joint_states_topic": ("external",),
    "command_topic": ("external",),
}


def _connection(default: Any, description: str, readers: tuple[Reader, ...] = ("env",)) -> Any:
    return setting(default, description, readers=readers, resumable=True, modes=("realtime",))


class RobotSettings(RunSettings):
    """The run settings, plus which robot the task runs on and how to connect to it."""

    robot: Literal["simulated", "external", "driver"] = _connection(
        "simulated",
        "The robot to run on. simulated: a PyBullet robot, on private topics. external: a driver "
        "that is already running. driver: `ros2 launch` also starts ur_robot_driver.",
        ("env", *RECORDED),
    )
    ur_type: Annotated[str, AfterValidator(str.lower)] = setting(
        "ur5",
        "The UR model, ur5 or ur5e. It selects the shipped robot file and the driver's ur_type.",
        readers=("env",),
    )
    robot_file: str = setting(
        "",
        "A robot file, for another robot or other limits. If unset, it is the shipped file for "
        "ur_type, or base.yaml for a mobile base.",
        readers=("env",),
        resumable=True,
    )
    robot_ip: str = _connection("", "The arm's network address, for robot:=driver.", RECORDED)
    tf_prefix: str = _connection("", "The prefix of every joint name.")
    use_mock_hardware: bool = _connection(
        False, "The driver runs mock hardware, so there is no robot program to wait for."
    )
    driver_namespace: str = _connection("", "The namespace of the driver's topics.")
    joint_states_topic: str = _connection(
        "", "The topic of the joint states, instead of the one in the robot file."
    )
    command_topic: str = _connection(
        "", "The topic to publish commands on, instead of the one in the robot file."
    )
    safety_filter: bool = setting(
        True,
        "False trains a shipped navigation task as its paper did: with no safety filter in direct "
        "and lockstep, and no cost near obstacles. In real time the filter is always on.",
        readers=("env",),
        resumable=True,
    )
    contact_limits: bool = setting(
        True,
        "False turns off an arm's limits on collisions and force in direct and lockstep, and gives "
        "a shipped UR the thesis's box. A run from a release without those limits is loaded with "
        "false. In real time the limits are always on.",
        readers=("env",),
        resumable=True,
    )
    speed_limit: float = setting(
        1.0,
        "Limit speeds to this share of the robot's max_speed, for a slow first run. Actions are "
        "not rescaled.",
        readers=("env",),
        resumable=True,
        ge=0.01,
        le=1,
    )
    randomize: float = setting(
        0.0,
        "At each episode, draw each value of a simulated arm's model within this share of the "
        "robot file's.",
        readers=("env",),
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=1,
    )
    rviz: bool = setting(
        False,
        "Open RViz to show an arm, its boxes and its target.",
        readers=("launcher",),
        resumable=True,
        modes=WITH_ROS,
    )
    start_guard: bool = _connection(
        True,
        "Start the guard node. Use false if you start guard_node yourself, on the driver's host.",
        RECORDED,
    )

    _are_ros_names = field_validator("driver_namespace", "joint_states_topic", "command_topic")(
        ros_name
    )

    @field_validator("robot_ip", "tf_prefix", "ur_type")
    @classmethod
    def _is_one_word(cls, text: str) -> str:
        """Allow only safe characters: the driver's launch file puts these in a command line."""
        if not re.fullmatch(r"[\w./-]{0,100}", text, re.ASCII):
            raise ValueError("may hold only letters, digits and . _ - /")
        return text

    @model_validator(mode="after")
    def _suit_the_robot(self) -> Self:
        for name, robots in ONLY_FOR.items():
            if getattr(self, name) and self.robot not in robots:
                raise SettingError(
                    name,
                    f"{as_text(getattr(self, name))} has no effect with robot "
                    f"{self.robot}; leave it out, or use robot:={' or '.join(robots)}",
                )
        return self


ROBOT_FIELDS = {
    name: field
    for name, field in RobotSettings.model_fields.items()
    if name not in RunSettings.model_fields
}
