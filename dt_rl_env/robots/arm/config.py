"""An arm's robot file: its joints, limits, geometry and topics."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import isfinite, tau
from typing import Any, Literal, Self

from pydantic import PrivateAttr, field_validator, model_validator

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.records import Axes
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import items, setting
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.commands import Position, TipVelocity, Vector, Velocity
from dt_rl_env.robots.config import WRENCH, Numbers, RobotConfig, SensorConfig
from dt_rl_env.robots.model import ArmModel, JointModel, PerJoint, for_each_joint
from dt_rl_env.robots.urdf import DH_TIP, MOVABLE, ROD_RADIUS, Joint, Urdf, dh_urdf

MAX_JOINTS = 12
TOP_SPEED = 3.2  # rad/s or m/s
LONG_TRAVEL = 0.4  # m; a prismatic joint with this much travel gets a revolute joint's thresholds
JOINT_MARGIN = 0.02  # rad, which the safety filter keeps from a joint's limits
MAX_MARGIN = 0.1  # of a joint's range
ROUNDING = 1e-3  # by which a limit that was copied from the URDF may exceed it
DH_KEYS = ("dh_d", "dh_a", "dh_alpha")
REACHER_KEYS = ("moving_joints", "target_low", "target_high")
Names = tuple[str, ...]
# What a simulated arm has as its sensor `wrench`, unless the robot file names one so.
WRIST_FORCE = SensorConfig(topic="/wrench", type=WRENCH, field="wrench.force", timeout=0.12)


class ArmConfig(RobotConfig):
    """An arm's robot file."""

    kind = "arm"

    urdf: str = setting("", "The arm's URDF: a path, from this file's folder.")
    urdf_topic: str = setting("", "In place of urdf: a latched topic that gives it.")
    urdf_text: str = setting("", "The URDF itself. dt_rl fills this in from either.")
    tip_link: str = setting("", "With a URDF: the link whose origin is the tip.")
    joints: Names = setting(..., f"Up to {MAX_JOINTS} names, in the controller's order.")
    moving_joints: Names = setting(
        (), "For task ur5_reacher: the two that it drives, in the y-z plane."
    )
    home: Numbers = setting(
        ..., "Where episodes start, unless the task says otherwise.", unit="rad or m"
    )
    lower: Numbers = setting(
        (),
        "Each joint's least position. Unset, it is the URDF's limit or its narrower soft limit, "
        "or else −2π.",
        unit="rad or m",
    )
    upper: Numbers = setting((), "The same, for the greatest.", unit="rad or m")
    max_speed: PerJoint = setting(
        ...,
        f"The speed limit, up to {TOP_SPEED:g}: one number, or one for each joint. "
        "In the shipped tasks it is an action of 1.",
        unit="rad/s or m/s",
    )
    model: ArmModel | None = setting(
        None, "How the arm answers a command; see below. Unset, a simulated arm is ideal."
    )
    reset_speed: float = setting(
        0.3, "On the way home. Unset, it is no more than max_speed.", unit="rad/s", gt=0, le=3.2
    )
    reset_timeout: float = setting(60.0, "A longer reset is a fault.", unit="s", gt=0, le=600)
    workspace_low: Numbers = setting(..., "One corner (x, y, z) of the tip's box.", unit="m")
    workspace_high: Numbers = setting(..., "The opposite corner.", unit="m")
    links_low: Numbers = setting((), "One corner of a box that holds every link.", unit="m")
    links_high: Numbers = setting((), "The opposite corner.", unit="m")
    link_radius: float = setting(
        0.05,
        "For that box: a link's radius, around the line between its joints.",
        unit="m",
        ge=0,
        le=1,
    )
    floor: float | None = setting(
        None,
        "The height of the simulated floor. Unset, it is 0, unless the arm works below that.",
        unit="m",
        ge=-10,
        le=10,
    )
    target_low: Numbers = setting(
        (), "For task ur5_reacher: one corner (y, z) of its targets' rectangle.", unit="m"
    )
    target_high: Numbers = setting((), "The opposite corner.", unit="m")
    dh_d: Numbers = setting((), "Without a URDF: standard DH offsets, up to the tip.", unit="m")
    dh_a: Numbers = setting((), "Standard DH lengths.", unit="m")
    dh_alpha: Numbers = setting((), "Standard DH twists.", unit="rad")
    base_yaw: float = setting(0.0, "Turns the DH frame into the task's.", unit="rad", ge=-7, le=7)
    command_interface: Literal["velocity", "position", "trajectory"] = setting(
        "velocity", "What the controller takes. Effort has no safe stop, and is not offered."
    )
    max_tracking_error: float = setting(
        0.15,
        "For position and trajectory: a joint further from its setpoint than `model` explains is a "
        "fault. A prismatic joint with little travel gets less.",
        unit="rad or m",
        ge=0.005,
        le=1,
    )
    controller: str = setting(
        ..., "The controller's name, or that of the node that takes the commands."
    )
    joint_states_topic: str = setting("/joint_states", "Gives sensor_msgs/JointState.")
    program_topic: str = setting("", "If set, a latched std_msgs/Bool that must be true.")
    speed_scaling_topic: str = setting("", "If set, a std_msgs/Float64 percentage; 0 is a pause.")
    diagnostics_topic: str = setting("/diagnostics", "Where the controller manager reports.")
    description_topic: str = setting(
        "/robot_description", 'A latched URDF that must agree with the robot file; "" asks none.'
    )
    tcp_pose_topic: str = setting(
        "/tcp_pose_broadcaster/pose",
        'A geometry_msgs/PoseStamped in `base` that must be within 1 cm of the tip; "" asks none, '
        "as is the default with a URDF.",
    )

    _on_mock_hardware: bool = PrivateAttr(False)

    @field_validator("max_speed")
    @classmethod
    def _is_a_speed(cls, value: PerJoint) -> PerJoint:
        if not all(0 < speed <= TOP_SPEED for speed in for_each_joint(value, 1)):
            raise ValueError(f"must be above 0 and at most {TOP_SPEED:g} rad/s")
        return value

    @field_validator("model", mode="before")
    @classmethod
    def _is_a_model(cls, given: object) -> ArmModel | None:
        if not isinstance(given, dict):
            raise ValueError("must be keys with values, as in {delay: 0.02, lag: 0.03}")
        try:
            return build(ArmModel, given)
        except InputError as error:
            raise ValueError(f"has a mistake: {error}") from None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Those that depend on other keys."""
        defaults: dict[str, Any] = {}
        with suppress(KeyError, TypeError, ValueError):  # the field itself reports a bad value
            speed = values["max_speed"]
            speeds = speed if isinstance(speed, list | tuple) else [speed]
            defaults["reset_speed"] = min(0.3, max(map(float, speeds)))
        if values.get("urdf_text"):
            known = Urdf(values["urdf_text"]).joints
            names = items(values.get("joints", ()))
            joints = [known.get(str(name)) for name in names if isinstance(names, list | tuple)]
            for key, turn in (("lower", -tau), ("upper", tau)):
                limits = (getattr(joint, f"soft_{key}", turn) for joint in joints)
                defaults[key] = [limit if isfinite(limit) else turn for limit in limits]
            defaults["tcp_pose_topic"] = ""
        return defaults | values

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        count = len(self.joints)
        if not 1 <= len(set(self.joints)) == count <= MAX_JOINTS:
            raise ValueError(f"joints must be 1 to {MAX_JOINTS} different names")
        if bool(self.urdf_text) == any(getattr(self, key) for key in (*DH_KEYS, "base_yaw")):
            raise ValueError("give the geometry once: as urdf or urdf_topic, or by the DH keys")
        if bool(self.urdf_text) != bool(self.tip_link):
            raise ValueError("a URDF and tip_link go together; give both, or neither")
        lengths = dict.fromkeys(
            ("home", "lower", "upper", *(DH_KEYS * (not self.urdf_text))), count
        )
        lengths |= {"max_speed": count} if isinstance(self.max_speed, tuple) else {}
        lengths |= {"workspace_low": 3, "workspace_high": 3}
        lengths |= {"links_low": 3, "links_high": 3} if self.links_low or self.links_high else {}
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
            if max(map(abs, getattr(self, name)), default=0) > 2 * tau and not self.urdf_text:
                raise ValueError(f"{name} looks like degrees; write radians")
        if self.urdf_text:
            self._require_within_urdf()
        if self.kinematics.reach > 10:
            raise ValueError("the links add up to over 10 m; write metres")
        if self.reset_speed > max(self.max_speeds):
            raise ValueError("reset_speed must be at most max_speed")
        if self.model:
            self.model.joints(count)
        if violation := self.limit_violation(self.home):
            raise ValueError(f"at home, {violation}")
        lowest = min(self._lowest_at_home(), *self.kinematics.axes(self.home)[0][:, 2])
        if self.floor is not None and lowest < self.floor:
            raise ValueError(f"at home, the arm is below its floor of {self.floor:g} m")
        return self

    def _require_within_urdf(self) -> None:
        known = {
            name: each for name, each in self.description.joints.items() if each.kind in MOVABLE
        }
        limits = zip(self.joints, self.lower, self.upper, self.max_speeds, strict=True)
        for name, lower, upper, speed in limits:
            if not (joint := known.get(name)):
                raise ValueError(f"the URDF has no movable joint {name}; {suggest(name, known)}")
            if joint.lower >= joint.upper:
                raise ValueError(f"the URDF gives {name} no range; add its <limit> lower and upper")
            if lower < joint.lower - ROUNDING or upper > joint.upper + ROUNDING:
                raise ValueError(
                    f"{name} has {lower:g} to {upper:g}, which is wider than the URDF's "
                    f"{joint.lower:g} to {joint.upper:g}; a robot file may only narrow a limit"
                )
            if speed > joint.velocity + ROUNDING:
                raise ValueError(
                    f"max_speed {speed:g} is over the URDF's {joint.velocity:g} for {name}; "
                    "lower it, or list a speed for each joint"
                )

    # A copy keeps these, so they have the file's own joint names, whatever a run's tf_prefix is.

    @cached_property
    def description(self) -> Urdf:
        """The arm's description: its URDF, or one that is made from its DH values."""
        dh = self.joints, self.dh_d, self.dh_a, self.dh_alpha, self.base_yaw
        return Urdf(self.urdf_text or dh_urdf(*dh))

    @cached_property
    def urdf_joints(self) -> Names:
        """The names that `joints` have in `description`."""
        return self.joints

    @cached_property
    def chain(self) -> list[Joint]:
        """From the root to the tip."""
        return self.description.chain(self.tip_link or DH_TIP)

    @cached_property
    def kinematics(self) -> Kinematics:
        """The arm's geometry."""
        return Kinematics(self.chain, self.urdf_joints)

    @cached_property
    def command_sizes(self) -> dict[type, int]:
        return {Velocity: len(self.joints), Position: len(self.joints), TipVelocity: 3}

    @property
    def max_speeds(self) -> Numbers:
        """Each joint's speed limit."""
        return for_each_joint(self.max_speed, len(self.joints))

    @property
    def joint_models(self) -> list[JointModel]:
        """How each joint answers a command."""
        return (self.model or ArmModel()).joints(len(self.joints))

    @cached_property
    def joint_kinds(self) -> Names:
        """Whether each joint is revolute, continuous or prismatic."""
        if not self.urdf_text:  # DH values do not say that a joint can turn without end
            return ("revolute",) * len(self.joints)
        return tuple(self.description.joints[name].kind for name in self.urdf_joints)

    @cached_property
    def scales(self) -> Numbers:
        """For each joint, the factor from a threshold in radians to one that suits that joint."""
        joints = (self.description.joints[name] for name in self.urdf_joints)
        return tuple(
            min(1.0, (joint.upper - joint.lower) / LONG_TRAVEL)
            if joint.kind == "prismatic"
            else 1.0
            for joint in joints
        )

    @cached_property
    def margin_shares(self) -> Numbers:
        """For each joint, the share of `JOINT_MARGIN` that its kind and its range have room for."""
        return tuple(
            min(scale, MAX_MARGIN * (upper - lower) / JOINT_MARGIN)
            for scale, lower, upper in zip(self.scales, self.lower, self.upper, strict=True)
        )

    def unit(self, joint: int) -> str:
        """Return the unit of the position of the joint with this index."""
        return "m" if self.joint_kinds[joint] == "prismatic" else "rad"

    @property
    def takes_positions(self) -> bool:
        return self.command_interface != "velocity"

    @property
    def command_message(self) -> str:
        return "trajectory" if self.command_interface == "trajectory" else "array"

    @property
    def axes(self) -> Axes:
        names, limits = list(self.joints), list(zip(self.lower, self.upper, strict=True))
        return Axes(names, names, list(map(list, limits)), list(self.max_speeds))

    @property
    def response_models(self) -> list[JointModel]:
        return self.joint_models if self.model else []

    @property
    def jog_speed(self) -> float:
        return self.reset_speed

    def tip(self, position: Vector) -> Vector:
        return self.kinematics.tip(position)

    def start_pose(self, pose: Vector, anywhere: bool) -> Vector:
        if len(pose) != len(self.joints):
            raise ValueError(f"it must be {len(self.joints)} finite numbers")
        is_exempt = anywhere or tuple(pose) == self.home
        if not is_exempt and (violation := self.limit_violation(pose, -JOINT_MARGIN)):
            raise ValueError(f"in that pose {violation}, less a margin of {JOINT_MARGIN:g}")
        return pose

    def simulated_sensors(self, of_a_users_task: bool) -> dict[str, SensorConfig]:
        sensors = {"wrench": WRIST_FORCE} | self.sensors if of_a_users_task else self.sensors
        return {name: sensor for name, sensor in sensors.items() if sensor.wrench_part}

    @property
    def root_frame(self) -> str:
        """The tf frame of the root link. A driver puts `tf_prefix` before each link but `world`."""
        root, prefix = self.chain[0].parent, self.joints[0].removesuffix(self.urdf_joints[0])
        return root if root == "world" or root.startswith(prefix) else prefix + root

    @property
    def floor_height(self) -> float | None:
        """That of the simulated floor; None for an arm that hangs, or reaches below its base."""
        lowest = min([self._lowest_at_home(), *self.target_low[1:]])
        return 0.0 if self.floor is None and lowest > ROD_RADIUS else self.floor

    def for_run(self, settings: Settings, of_a_users_task: bool) -> Self:
        changes: dict[str, object] = {
            names: tuple(settings.tf_prefix + name for name in getattr(self, names))
            for names in ("joints", "moving_joints")
        }
        if settings.use_mock_hardware:
            changes |= {"program_topic": "", "tcp_pose_topic": ""}
        robot = super().for_run(settings, of_a_users_task).model_copy(update=changes)
        robot._on_mock_hardware = settings.use_mock_hardware
        return robot

    @property
    def on_mock_hardware(self) -> bool:
        """Whether this run's driver has mock hardware, which follows every command at once."""
        return self._on_mock_hardware

    @property
    def is_a_ur(self) -> bool:
        """Whether the file names the topics of ur_robot_driver."""
        return bool(self.program_topic or self.speed_scaling_topic)

    def coordinates(self, positions: Vector) -> Vector:
        """What the boxes bound: the tip's x, y and z, and with a box for links each joint's."""
        tip = self.kinematics.tip(positions)
        return [*tip, *self.kinematics.moving_points(positions)] if self.links_low else tip

    def boxes(self) -> tuple[Numbers, Numbers]:
        """The least and the greatest value of each of `coordinates`."""
        points, radius = len(self.coordinates(self.home)) // 3 - 1, self.link_radius
        return (
            self.workspace_low + points * tuple(low + radius for low in self.links_low),
            self.workspace_high + points * tuple(high - radius for high in self.links_high),
        )

    def limit_violation(self, positions: Vector, allowed: float = 0.0) -> str:
        """Describe the first limit that a pose is past by more than `allowed`, if there is one.

        A negative `allowed` is a margin. Either is less for a joint with little travel.
        """
        count, shares = len(self.joints), self.margin_shares if allowed < 0 else self.scales
        for index, (low, value, high) in enumerate(self._against_limits(positions)):
            slack = allowed * shares[index] if index < count else allowed
            if not low - slack <= value <= high + slack:
                if (axis := index - count) < 0:
                    what = f"{self.joints[index]} is at {value:.3f} {self.unit(index)}"
                else:
                    owner = "the tip's" if axis < 3 else "a link's"
                    what = f"{owner} {'xyz'[axis % 3]} is {value:.3f} m"
                return f"{what}, outside its {low:g} to {high:g}"
        return ""

    def excess(self, positions: Vector) -> float:
        """Return the least `allowed` at which a pose has no `limit_violation`."""
        excess, scales = 0.0, self.scales
        for index, (low, value, high) in enumerate(self._against_limits(positions)):
            if not low <= value <= high:
                scale = scales[index] if index < len(scales) else 1.0
                excess = max(excess, max(low - value, value - high) / scale)
        return excess

    def _against_limits(self, positions: Vector) -> Iterator[tuple[float, float, float]]:
        """Each joint's position and then each coordinate, between its two limits."""
        lows, highs = self.boxes() if self.links_low else (self.workspace_low, self.workspace_high)
        values = (*positions, *self.coordinates(positions))
        return zip(self.lower + lows, values, self.upper + highs, strict=True)

    def _lowest_at_home(self) -> float:
        return min(self.kinematics.moving_points(self.home)[2::3], default=0.0)
