"""A mobile base's robot file: its limits, its size and its topics."""

from math import tau
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from dt_rl_core.errors import InputError
from dt_rl_core.records import Axes
from dt_rl_core.settings.fields import setting
from dt_rl_core.settings.stages import Settings
from dt_rl_env.robots.commands import Vector, Velocity
from dt_rl_env.robots.config import Numbers, RobotConfig

GOAL_MARGIN = 0.5  # m that a goal keeps from the fence
ARM_SETTINGS = (
    "randomize",
    "ur_type",
    "robot_ip",
    "tf_prefix",
    "use_mock_hardware",
    "joint_states_topic",
    "rviz",
)


class MobileBaseConfig(RobotConfig):
    """A mobile base's robot file."""

    kind = "base"

    max_speed: float = setting(
        ...,
        "The forward and reverse speed limit. Faster commands are clipped to it.",
        unit="m/s",
        gt=0,
        le=1,
    )
    max_turn_rate: float = setting(
        ..., "The turn rate limit. Faster commands are clipped to it.", unit="rad/s", gt=0, le=1
    )
    radius: float = setting(
        ...,
        "The radius of a circle that covers the whole base, centred on the point that the base "
        "turns about.",
        unit="m",
        gt=0,
        le=2,
    )
    clearance: float = setting(
        ...,
        "The distance to keep between the base's circle (see radius) and any obstacle that the "
        "laser sees.",
        unit="m",
        ge=0.02,
        le=2,
    )
    max_tilt: float = setting(
        ..., "A tilt from upright that is greater than this is a fault.", unit="rad", gt=0, le=1
    )
    fence: float = setting(
        ..., "The base stays within this distance of where the run began.", unit="m", ge=1.5, le=100
    )
    goal_distances: Numbers = setting(
        ...,
        "The least and the greatest distance from the base to a new goal. Both must be from 1 to "
        "4.",
        unit="m",
    )
    laser: Numbers = setting(
        (0.0, 0.0, 0.0),
        "The laser's x, y and yaw, relative to the point that the base turns about.",
        unit="m, rad",
    )
    imu: Numbers = setting(
        (0.0, 0.0, 0.0),
        "The roll, pitch and yaw at which the IMU is mounted on the base.",
        unit="rad",
    )
    no_echo_is_free: bool = setting(
        False,
        "If true, a laser reading of 0 or NaN counts as free space. Dark or very near obstacles "
        "then count as free space too.",
    )
    command_type: Literal["twist", "twiststamped"] = setting(
        ..., "The geometry_msgs type that the driver takes on command_topic."
    )
    odom_topic: str = setting(
        ..., "The topic on which the driver publishes nav_msgs/Odometry, at 10 Hz or more."
    )
    scan_topic: str = setting(
        ...,
        "The topic on which the laser publishes sensor_msgs/LaserScan, at 5 Hz or more. If it is "
        '"", the base does not stop for obstacles.',
    )
    imu_topic: str = setting(
        "",
        "An optional sensor_msgs/Imu topic with orientation, at 10 Hz or more. Without it, the "
        "tilt comes from the odometry.",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name, length in (("goal_distances", 2), ("laser", 3), ("imu", 3)):
            if (count := len(getattr(self, name))) != length:
                raise ValueError(f"{name} has {count} entries, and needs {length}")
        nearest, furthest = self.goal_distances
        if not 1 <= nearest <= furthest <= min(4, self.fence - GOAL_MARGIN):
            raise ValueError(
                f"goal_distances must rise, from 1 m to at most 4 m and fence − {GOAL_MARGIN} m"
            )
        if max(map(abs, self.laser[:2])) > self.radius or abs(self.laser[2]) > tau:
            raise ValueError("laser must lie within radius; write metres and radians")
        if max(map(abs, self.imu)) > tau:
            raise ValueError("imu looks like degrees; write radians")
        if not self.odom_topic:
            raise ValueError("odom_topic must be set")
        return self

    @property
    def command_sizes(self) -> dict[type, int]:
        return {Velocity: 2}

    @property
    def command_message(self) -> str:
        return self.command_type

    @property
    def axes(self) -> Axes:
        speeds = [self.max_speed, self.max_turn_rate]
        return Axes(["x", "y", "yaw"], ["forward", "turn"], [[], [], []], speeds)

    def tip_rotation(self, position: Vector) -> np.ndarray:
        along, across = np.cos(position[2]), np.sin(position[2])
        return np.array([[along, -across, 0], [across, along, 0], [0, 0, 1]])

    def tip(self, position: Vector) -> Vector:
        return position[0], position[1], 0.0

    def unsuitable_settings(self, settings: Settings) -> tuple[str, ...]:
        if settings.robot == "driver":
            raise InputError(
                "robot driver starts a UR's; start the base's, and use robot:=external"
            )
        return ARM_SETTINGS if settings.robot == "simulated" else (*ARM_SETTINGS, "gui")
