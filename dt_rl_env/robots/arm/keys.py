"""The keys of an arm's robot file, each with its default and its own check."""

import re
from typing import Literal

from pydantic import field_validator

from dt_rl_core.errors import InputError
from dt_rl_core.settings.fields import setting
from dt_rl_core.settings.validation import Model, build
from dt_rl_env.robots.arm.collision.entries import (
    FLOOR,
    MAX_OBSTACLES,
    TOOL,
    Obstacle,
    Tool,
    obstacle_names,
)
from dt_rl_env.robots.camera import MAX_CAMERAS, CameraConfig
from dt_rl_env.robots.config import Numbers, RobotConfig
from dt_rl_env.robots.gripper import GripperConfig
from dt_rl_env.robots.model import ArmModel, PerJoint, for_each_joint

MAX_JOINTS = 12
TOP_SPEED = 3.2  # rad/s or m/s
MAX_FORCE = 50.0  # N; the default where the robot file has a wrench
Names = tuple[str, ...]


class ArmKeys(RobotConfig):
    """An arm's robot file as it is written. `ArmConfig` adds what follows from it."""

    kind = "arm"

    urdf: str = setting(
        "",
        "The path of the arm's URDF, relative to the robot file's folder. A path that starts with "
        "pybullet_data/ may also name a model that comes with PyBullet.",
    )
    urdf_topic: str = setting(
        "", "A latched topic that publishes the URDF. Use it instead of urdf."
    )
    urdf_text: str = setting(
        "", "The text of the URDF. dt_rl fills this in from urdf or urdf_topic."
    )
    tip_link: str = setting(
        "", "The URDF link whose origin is the tip. It is required with a URDF."
    )
    joints: Names = setting(
        ..., f"The names of up to {MAX_JOINTS} joints, in the controller's order."
    )
    moving_joints: Names = setting(
        (), "The two joints that task ur5_reacher drives, which move the tip in the y-z plane."
    )
    home: Numbers = setting(
        ...,
        "The joint positions at which episodes start, unless the task gives a start pose.",
        unit="rad or m",
    )
    lower: Numbers = setting(
        (),
        "The lower position limit of each joint. It defaults to the URDF's limit, or its soft "
        "limit if that is narrower. A joint with neither gets −2π.",
        unit="rad or m",
    )
    upper: Numbers = setting(
        (),
        "The upper position limit of each joint. It defaults to the URDF's limit, or its soft "
        "limit if that is narrower. A joint with neither gets 2π.",
        unit="rad or m",
    )
    max_speed: PerJoint = setting(
        ...,
        f"The joint speed limit, up to {TOP_SPEED:g}. Give one number, or one for each joint. In "
        "the shipped tasks, an action of 1 commands this speed.",
        unit="rad/s or m/s",
    )
    model: ArmModel | None = setting(
        None,
        "How the arm responds to commands, such as its delay and lag. Without a model, a "
        "simulated arm is ideal.",
    )
    reset_speed: float = setting(
        0.3,
        "The joint speed limit for homing and jogging. The default is lowered to max_speed if "
        "that is less.",
        unit="rad/s",
        gt=0,
        le=TOP_SPEED,
    )
    reset_timeout: float = setting(
        60.0, "Homing that takes longer than this is a fault.", unit="s", gt=0, le=600
    )
    workspace_low: Numbers = setting(
        ..., "The lowest x, y and z of the box that the tip must stay in.", unit="m"
    )
    workspace_high: Numbers = setting(
        ..., "The highest x, y and z of the box that the tip must stay in.", unit="m"
    )
    links_low: Numbers = setting(
        (), "The lowest x, y and z of an optional box that every link must stay in.", unit="m"
    )
    links_high: Numbers = setting(
        (), "The highest x, y and z of an optional box that every link must stay in.", unit="m"
    )
    link_radius: float = setting(
        0.05,
        "The radius of a link around the line between its joints. It is used with links_low and "
        "links_high, and against collisions for a link that has no shape.",
        unit="m",
        ge=0,
        le=1,
    )
    floor: float | None = setting(
        None,
        "The height of the table or floor, which no link, tool or finger goes below. By default it "
        "is at 0, or is left out if the arm works below that.",
        unit="m",
        ge=-10,
        le=10,
    )
    tool: Tool | None = setting(
        None,
        "A capsule past the tip, for what the URDF lacks, as in {length: 0.16, radius: 0.05}.",
    )
    obstacles: tuple[Obstacle, ...] = setting(
        (),
        f"Up to {MAX_OBSTACLES} boxes that no link, tool or finger may touch, each as in "
        "{centre: [0.5, 0.3, 0.2], size: [0.1, 0.1, 0.4]}.",
    )
    may_touch: tuple[Names, ...] = setting(
        (),
        "Pairs that the safety filter does not keep apart, as in [[tool, floor]]. Name links, "
        "obstacles, `floor`, or `tool` for everything past the last joint.",
    )
    max_force: float | None = setting(
        None,
        f"The most force with which the tool may press. It defaults to {MAX_FORCE:g} if `sensors` "
        "has a wrench. Twice this force is a fault.",
        unit="N",
        ge=0.5,
        le=10000,
    )
    gripper: GripperConfig | None = setting(
        None,
        "A gripper with its own controller, as in {joint: finger_joint1, open: 0.04, closed: 0.0, "
        "action: /gripper_controller/gripper_cmd}.",
    )
    cameras: dict[str, CameraConfig] = setting(
        {},
        f"Up to {MAX_CAMERAS} cameras by name, each with a topic and a size; see docs/cameras.md.",
    )
    target_low: Numbers = setting(
        (),
        "The lowest y and z of the rectangle in which task ur5_reacher puts its targets.",
        unit="m",
    )
    target_high: Numbers = setting(
        (),
        "The highest y and z of the rectangle in which task ur5_reacher puts its targets.",
        unit="m",
    )
    dh_d: Numbers = setting(
        (), "The standard DH offsets (d) up to the tip, for an arm without a URDF.", unit="m"
    )
    dh_a: Numbers = setting((), "The standard DH lengths (a), for an arm without a URDF.", unit="m")
    dh_alpha: Numbers = setting(
        (), "The standard DH twists (alpha), for an arm without a URDF.", unit="rad"
    )
    base_yaw: float = setting(
        0.0,
        "The rotation of the DH base frame about the z axis of the task's frame.",
        unit="rad",
        ge=-7,
        le=7,
    )
    command_interface: Literal["velocity", "position", "trajectory"] = setting(
        "velocity",
        "The kind of command that the controller takes. Effort is not offered, because it has no "
        "safe stop.",
    )
    max_tracking_error: float = setting(
        0.15,
        "With position or trajectory commands, it is a fault if a joint is this much further from "
        "its setpoint than `model` explains. The limit is lower for a prismatic joint with little "
        "travel.",
        unit="rad or m",
        ge=0.005,
        le=1,
    )
    controller: str = setting(
        ..., "The name of the controller, or of the node that subscribes to the commands."
    )
    joint_states_topic: str = setting(
        "/joint_states", "The topic on which the driver publishes sensor_msgs/JointState."
    )
    program_topic: str = setting(
        "",
        "An optional latched std_msgs/Bool topic that says whether the robot's program is "
        "running. The arm moves only while it is true.",
    )
    speed_scaling_topic: str = setting(
        "",
        "An optional std_msgs/Float64 topic with the robot's speed scaling in percent. 0 means "
        "that the robot is paused.",
    )
    diagnostics_topic: str = setting(
        "/diagnostics", "The topic on which the controller manager reports the controller's state."
    )
    description_topic: str = setting(
        "/robot_description",
        "A latched topic with the driver's URDF, which must agree with the robot file. Set it to "
        '"" to skip this check.',
    )
    tcp_pose_topic: str = setting(
        "/tcp_pose_broadcaster/pose",
        "A geometry_msgs/PoseStamped topic with the TCP pose in the frame `base`, which must be "
        'within 1 cm of the tip. Set it to "" to skip this check, which is the default with a '
        "URDF.",
    )

    @property
    def max_speeds(self) -> Numbers:
        """Each joint's speed limit."""
        return for_each_joint(self.max_speed, len(self.joints))

    @field_validator("max_speed")
    @classmethod
    def _is_a_speed(cls, value: PerJoint) -> PerJoint:
        if not all(0 < speed <= TOP_SPEED for speed in for_each_joint(value, 1)):
            raise ValueError(f"must be above 0 and at most {TOP_SPEED:g} rad/s")
        return value

    @field_validator("model", mode="before")
    @classmethod
    def _is_a_model(cls, given: object) -> ArmModel:
        return _entry(ArmModel, given, "{delay: 0.02, lag: 0.03}")

    @field_validator("tool", mode="before")
    @classmethod
    def _is_a_tool(cls, given: object) -> Tool:
        return _entry(Tool, given, "{length: 0.16, radius: 0.05}")

    @field_validator("gripper", mode="before")
    @classmethod
    def _is_a_gripper(cls, given: object) -> GripperConfig:
        return _entry(GripperConfig, given, "{joint: finger, open: 0.04, closed: 0, action: /grip}")

    @field_validator("cameras", mode="before")
    @classmethod
    def _are_cameras(cls, given: object) -> dict[str, CameraConfig]:
        example = "wrist: {topic: /wrist/image_raw, size: [48, 48]}"
        if not isinstance(given, dict) or len(given) > MAX_CAMERAS:
            raise ValueError(f"must be up to {MAX_CAMERAS} lines such as {example}")
        for name in given:
            if not re.fullmatch(r"\w{1,100}", name, re.ASCII):
                raise ValueError(f"need names of letters, digits and _, and {name!r} is none")
        return {
            name: _entry(CameraConfig, entry, example, f" in camera {name}")
            for name, entry in given.items()
        }

    @field_validator("obstacles", mode="before")
    @classmethod
    def _are_obstacles(cls, given: object) -> list[Obstacle]:
        example = "- {centre: [0.5, 0.3, 0.2], size: [0.1, 0.1, 0.4]}"
        if not isinstance(given, list | tuple) or len(given) > MAX_OBSTACLES:
            raise ValueError(f"must be a list of up to {MAX_OBSTACLES} lines such as {example}")
        boxes = [
            _entry(Obstacle, entry, example, f" in obstacle {at}")
            for at, entry in enumerate(given, 1)
        ]
        if len({FLOOR, TOOL, *obstacle_names(boxes)}) < len(boxes) + 2:
            raise ValueError(f"need different names, none of them {FLOOR} or {TOOL}")
        return boxes

    @field_validator("may_touch")
    @classmethod
    def _are_pairs(cls, given: tuple[Names, ...]) -> tuple[Names, ...]:
        if any(len(pair) != 2 for pair in given):
            raise ValueError("must be a list of pairs, as in [[tool, floor]]")
        return given


def _entry(model: type[Model], given: object, example: str, where: str = "") -> Model:
    """Build one of a robot file's nested entries, or raise ValueError."""
    if not isinstance(given, dict):
        raise ValueError(f"must be keys with values, as in {example}")
    try:
        return build(model, given)
    except InputError as error:
        raise ValueError(f"has a mistake{where}: {error}") from None
