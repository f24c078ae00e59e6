"""An arm's robot file: its joints, limits, geometry and topics."""

from collections.abc import Iterator
from functools import cached_property
from math import tau
from typing import Self

from pydantic import model_validator

from dt_rl_core.errors import suggest
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import setting
from dt_rl_env.robots.config import Numbers, RobotConfig
from dt_rl_env.robots.joints.kinematics import Kinematics
from dt_rl_env.robots.robot import Position, TipVelocity, Vector, Velocity

MAX_JOINTS = 12
REACHER_KEYS = ("moving_joints", "target_low", "target_high")
Names = tuple[str, ...]


class JointsConfig(RobotConfig):
    """An arm's robot file."""

    kind, simulator = "arm", "ur5_sim"

    joints: Names = setting(..., f"Up to {MAX_JOINTS} names, in the controller's order.")
    moving_joints: Names = setting(
        (), "For task ur5_reacher: the two that it drives, in the y-z plane."
    )
    home: Numbers = setting(
        ..., "Where episodes start, unless the task says otherwise.", unit="rad"
    )
    lower: Numbers = setting(..., "Each joint's least angle.", unit="rad")
    upper: Numbers = setting(..., "Each joint's greatest angle.", unit="rad")
    max_speed: float = setting(
        ...,
        "No joint goes faster. In the shipped tasks it is an action of 1.",
        unit="rad/s",
        gt=0,
        le=3.2,
    )
    reset_speed: float = setting(..., "On the way home.", unit="rad/s", gt=0, le=3.2)
    reset_timeout: float = setting(..., "A longer reset is a fault.", unit="s", gt=0, le=600)
    workspace_low: Numbers = setting(..., "One corner (x, y, z) of the tip's box.", unit="m")
    workspace_high: Numbers = setting(..., "The opposite corner.", unit="m")
    target_low: Numbers = setting(
        (), "For task ur5_reacher: one corner (y, z) of its targets' rectangle.", unit="m"
    )
    target_high: Numbers = setting((), "The opposite corner.", unit="m")
    dh_d: Numbers = setting(..., "Standard DH offsets, up to the tip of any tool.", unit="m")
    dh_a: Numbers = setting(..., "Standard DH lengths.", unit="m")
    dh_alpha: Numbers = setting(..., "Standard DH twists.", unit="rad")
    base_yaw: float = setting(0.0, "Turns the DH frame into the task's.", unit="rad", ge=-7, le=7)
    controller: str = setting(
        ..., "The velocity controller's name, or that of the node that takes the commands."
    )
    joint_states_topic: str = setting("/joint_states", "Gives sensor_msgs/JointState.")
    program_topic: str = setting("", "If set, a latched std_msgs/Bool that must be true.")
    speed_scaling_topic: str = setting("", "If set, a std_msgs/Float64 percentage; 0 is a pause.")
    diagnostics_topic: str = setting("/diagnostics", "Where the controller manager reports.")
    description_topic: str = setting(
        "/robot_description", 'A latched URDF that must agree with the DH values; "" asks none.'
    )
    tcp_pose_topic: str = setting(
        "/tcp_pose_broadcaster/pose",
        'A geometry_msgs/PoseStamped in `base` that must be within 1 cm of the tip; "" asks none.',
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        count = len(self.joints)
        if not 1 <= len(set(self.joints)) == count <= MAX_JOINTS:
            raise ValueError(f"joints must be 1 to {MAX_JOINTS} different names")
        lengths = dict.fromkeys(("home", "lower", "upper", "dh_d", "dh_a", "dh_alpha"), count)
        lengths |= {"workspace_low": 3, "workspace_high": 3}
        lengths |= {name: 2 for name in REACHER_KEYS if getattr(self, name)}
        for name, length in lengths.items():
            if len(getattr(self, name)) != length:
                raise ValueError(
                    f"{name} has {len(getattr(self, name))} entries, and needs {length}"
                )
        for name in self.moving_joints:
            if name not in self.joints:
                raise ValueError(
                    f"moving joint {name} is not in joints; {suggest(name, self.joints)}"
                )
        if len(set(self.moving_joints)) < len(self.moving_joints) or not self.joint_states_topic:
            raise ValueError("moving_joints must differ, and joint_states_topic be set")
        for name in ("home", "lower", "upper", "dh_alpha"):
            if max(map(abs, getattr(self, name))) > 2 * tau:
                raise ValueError(f"{name} looks like degrees; write radians")
        if self.kinematics.reach > 10:
            raise ValueError("dh_d and dh_a add up to over 10 m; write metres")
        if self.reset_speed > self.max_speed:
            raise ValueError("reset_speed must be at most max_speed")
        if violation := self.limit_violation(self.home):
            raise ValueError(f"at home, {violation}")
        return self

    @cached_property
    def kinematics(self) -> Kinematics:
        """The arm's geometry."""
        return Kinematics(self.dh_d, self.dh_a, self.dh_alpha, self.base_yaw)

    @cached_property
    def command_sizes(self) -> dict[type, int]:
        return {Velocity: len(self.joints), Position: len(self.joints), TipVelocity: 3}

    def for_run(self, settings: Settings) -> Self:
        changes: dict[str, object] = {
            names: tuple(settings.tf_prefix + name for name in getattr(self, names))
            for names in ("joints", "moving_joints")
        }
        if settings.use_mock_hardware:
            changes |= {"program_topic": "", "tcp_pose_topic": ""}
        return super().for_run(settings).model_copy(update=changes)

    def limit_violation(self, angles: Vector, allowed: float = 0.0) -> str:
        """The first limit that a pose is past by more than `allowed`, in words, or else empty."""
        for index, (low, value, high) in enumerate(self._against_limits(angles)):
            if not low - allowed <= value <= high + allowed:
                axis = index - len(self.joints)
                what = f"the tip's {'xyz'[axis]} is" if axis >= 0 else f"{self.joints[index]} is at"
                unit = "m" if axis >= 0 else "rad"
                return f"{what} {value:.3f} {unit}, outside its {low:g} to {high:g}"
        return ""

    def excess(self, angles: Vector) -> float:
        """How far a pose is past its furthest limit, in rad or m; 0 if it is past none."""
        bounded = self._against_limits(angles)
        return max([0, *(low - at if at < low else at - high for low, at, high in bounded)])

    def _against_limits(self, angles: Vector) -> Iterator[tuple[float, float, float]]:
        """Each joint's angle and then each of the tip's coordinates, between its two limits."""
        values = (*angles, *self.kinematics.tip(angles))
        return zip(
            self.lower + self.workspace_low, values, self.upper + self.workspace_high, strict=True
        )
