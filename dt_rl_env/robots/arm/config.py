"""An arm's robot file, with the geometry and the limits that follow from its keys."""

from contextlib import suppress
from functools import cached_property
from math import isfinite, tau
from operator import le
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from dt_rl_core.errors import InputError
from dt_rl_core.records import Axes
from dt_rl_core.settings.fields import items
from dt_rl_core.settings.stages import Settings
from dt_rl_env.robots.arm.collision.entries import FLOOR, obstacle_names
from dt_rl_env.robots.arm.key_checks import require_consistent, require_match_with_urdf
from dt_rl_env.robots.arm.keys import MAX_FORCE, ArmKeys, Names
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.camera import CameraConfig
from dt_rl_env.robots.commands import Position, TipVelocity, Vector, Velocity
from dt_rl_env.robots.config import WRENCH, Numbers, SensorConfig, in_this_run
from dt_rl_env.robots.gripper import GripperConfig
from dt_rl_env.robots.model import EXCITATION, WORST_CASE, ArmModel, JointModel
from dt_rl_env.robots.urdf import DH_TIP, ROD_RADIUS, Joint, Urdf, dh_urdf

if TYPE_CHECKING:
    from dt_rl_env.robots.arm.collision.model import CollisionModel

LONG_TRAVEL = 0.4  # m; a prismatic joint with this much travel gets a revolute joint's thresholds
JOINT_MARGIN = 0.02  # rad that the safety filter keeps clear of a joint's limits
PAST_A_LIMIT = 0.01  # rad or m past a limit that is a fault; less may be noise
ON_THE_FLOOR = 0.001  # m; an arm that reaches this low at home has no floor by default
MAX_MARGIN = 0.1  # the largest margin, as a fraction of the joint's range
# A simulated arm's default sensor `wrench`. A sensor of that name in the robot file replaces it.
WRIST_FORCE = SensorConfig(topic="/wrench", type=WRENCH, field="wrench.force", timeout=0.12)
SIMULATED_GRIPPER = "/gripper_controller/gripper_cmd"  # for a gripper that names no controller


class ArmConfig(ArmKeys):
    """An arm's robot file."""

    _on_mock_hardware: bool = PrivateAttr(False)
    _has_contact_limits: bool = PrivateAttr(True)
    _is_unknown: bool = PrivateAttr(False)

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Fill in the defaults that depend on other keys."""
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
        require_consistent(self)
        require_match_with_urdf(self, self.description)
        if self.kinematics.reach > 10:
            raise ValueError("the links add up to over 10 m; write metres")
        if self.reset_speed > max(self.max_speeds):
            raise ValueError("reset_speed must be at most max_speed")
        if self.model:
            self.model.joints(len(self.joints))
        if self.max_force and not self.force_sensor:
            raise ValueError("max_force needs the sensor wrench to be a Wrench, with its force")
        if violation := self._range_violation(self.home):
            raise ValueError(f"at home, {violation}")
        lowest = min(self._lowest_at_home(), *self.kinematics.axes(self.home)[0][:, 2])
        if self.floor is not None and lowest < self.floor:
            raise ValueError(f"at home, the arm is below its floor of {self.floor:g} m")
        return self

    # `model_copy` keeps these cached values, so they use the robot file's joint names, without a
    # run's tf_prefix.

    @cached_property
    def description(self) -> Urdf:
        """The arm's URDF, either as given or generated from its DH parameters."""
        return Urdf(self._description_text)

    @cached_property
    def _description_text(self) -> str:
        dh = self.joints, self.dh_d, self.dh_a, self.dh_alpha, self.base_yaw
        return self.urdf_text or dh_urdf(*dh)

    @cached_property
    def urdf_joints(self) -> Names:
        """The names that `joints` have in `description`."""
        return self.joints

    @cached_property
    def chain(self) -> list[Joint]:
        """The URDF's joints from the root to the tip, including fixed ones."""
        return self.description.chain(self.tip_link or DH_TIP)

    @cached_property
    def finger_joints(self) -> list[Joint]:
        """The gripper's joint, and then those that mimic it; empty if the URDF lacks it."""
        joints, name = self.description.joints, self.gripper and self.gripper.joint
        if not (self.urdf_text and name and name in joints):
            return []
        return [joints[name], *(joint for joint in joints.values() if joint.leader == name)]

    @cached_property
    def kinematics(self) -> Kinematics:
        """The arm's forward kinematics."""
        return Kinematics(self.chain, self.urdf_joints)

    @cached_property
    def collisions(self) -> "CollisionModel | None":
        """The arm's links and what they must not touch; None with `contact_limits:=false`."""
        return self._collision_model(self.may_touch)

    @cached_property
    def collisions_in_resets(self) -> "CollisionModel | None":
        """Like `collisions`, but with the floor and the obstacles that only a task may touch."""
        around = {FLOOR, *obstacle_names(self.obstacles)}
        return self._collision_model(
            tuple(pair for pair in self.may_touch if around.isdisjoint(pair))
        )

    def _collision_model(self, may_touch: tuple[Names, ...]) -> "CollisionModel | None":
        if not self._has_contact_limits:
            return None
        # This import is slow, and the guard reads a robot file without it.
        from dt_rl_env.robots.arm.collision.build import Cell, collision_model

        own = {
            name: getattr(self, name) for name in Cell._fields if name in type(self).model_fields
        }
        own |= {"urdf_text": self._description_text, "tip_link": self.chain[-1].child}
        own |= {"joints": self.urdf_joints, "floor": self.floor_height, "may_touch": may_touch}
        return collision_model(Cell(dh=self.dh_d + self.dh_a + self.dh_alpha, **own))

    def missing_shapes(self) -> str:
        """Return a note on the links that are rods, or "" if every link has its shape."""
        if not (names := self.collisions.guessed_links() if self.collisions else []):
            return ""
        return (
            f"there is no readable shape for {', '.join(names)}, so each is taken for a rod with "
            f"link_radius {self.link_radius:g} m; make sure that this and `tool` cover the real arm"
        )

    @cached_property
    def force_sensor(self) -> str:
        """The name of the sensor that `max_force` applies to, or "" if the robot file has none."""
        forces = [name for name, sensor in self.sensors.items() if sensor.has_force]
        if self.max_force and not forces and "wrench" not in self.sensors:
            return "wrench"  # only a simulated arm has it
        return "wrench" if "wrench" in forces else next(iter(forces), "")

    @property
    def force_limit(self) -> float | None:
        """`max_force` with its default; None if the force is not limited."""
        if not (self.force_sensor and self._has_contact_limits):
            return None
        return self.max_force or MAX_FORCE

    def chain_to_frame(self, frame: str) -> list[Joint]:
        """Return the URDF's joints from the root to a tf frame, or else to the tip."""
        for link in (frame, frame.removeprefix(self._tf_prefix)):
            if link in self.description.links:
                return [] if link == self.chain[0].parent else self.description.chain(link)
        return self.chain

    @cached_property
    def command_sizes(self) -> dict[type, int]:
        return {Velocity: len(self.joints), Position: len(self.joints), TipVelocity: 3}

    @property
    def joint_models(self) -> list[JointModel]:
        """Each joint's response model, which is ideal if the robot file has no `model`."""
        return (self.model or ArmModel()).joints(len(self.joints))

    @property
    def is_unknown(self) -> bool:
        """Whether this run is `dt-rl identify`, and so cannot trust the `model`."""
        return self._is_unknown

    @property
    def tolerated_models(self) -> list[JointModel]:
        """The models that the motion checks allow for: the stated ones, unless `is_unknown`."""
        if not self._is_unknown:
            return self.joint_models
        delay, lag, gain, *distances = WORST_CASE
        return [
            JointModel(
                delay,
                lag,
                gain,
                *np.maximum(np.abs(joint[3:]), np.multiply(distances, scale)).tolist(),
            )
            for joint, scale in zip(self.joint_models, self.scales, strict=True)
        ]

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
        """The fraction of `JOINT_MARGIN` that each joint gets: less if it has little travel."""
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
        return Axes(names, names, list(map(list, limits)), list(self.max_speeds), self.force_limit)

    @property
    def response_models(self) -> list[JointModel]:
        return self.joint_models if self.model else []

    @property
    def jog_speed(self) -> float:
        return self.reset_speed

    def tip(self, position: Vector) -> Vector:
        return self.kinematics.tip(position)

    def tip_rotation(self, position: Vector) -> np.ndarray:
        return self.kinematics.tip_frame(position)[:3, :3]

    @property
    def camera_configs(self) -> dict[str, CameraConfig]:
        return self.cameras

    @property
    def has_gripper(self) -> bool:
        return bool(self.gripper)

    def start_pose(self, pose: Vector, anywhere: bool) -> Vector:
        if len(pose) != len(self.joints):
            raise ValueError(f"it must be {len(self.joints)} finite numbers")
        is_exempt = anywhere or tuple(pose) == self.home
        if not is_exempt and (violation := self.limit_violation(pose, -JOINT_MARGIN)):
            raise ValueError(f"in that pose {violation}, with a margin of up to {JOINT_MARGIN:g}")
        return pose

    def without_contact_limits(self) -> Self:
        robot = self.model_copy()
        robot._has_contact_limits = False
        return robot

    def require_clear_home(self) -> None:
        if (model := self.collisions) and (pair := model.too_close(self.home)) is not None:
            rod_advice = "lower link_radius, which stands in for a missing shape, "
            guessed = rod_advice if model.is_guessed(pair) else ""
            raise InputError(
                f"at home, {model.describe(pair, 'touches')}; change home, {guessed}correct the "
                "floor, tool or obstacles, or list the two under may_touch"
            )

    def unsuitable_settings(self, settings: Settings) -> tuple[str, ...]:
        if settings.robot != "simulated" and self.force_sensor not in ("", *self.sensors):
            raise InputError("max_force needs a force sensor; list it as `wrench` under sensors")
        return ()

    def simulated_sensors(self, of_a_users_task: bool) -> dict[str, SensorConfig]:
        has_wrench = of_a_users_task or self.max_force
        sensors = {"wrench": WRIST_FORCE} | self.sensors if has_wrench else self.sensors
        return {name: sensor for name, sensor in sensors.items() if sensor.wrench_part}

    @property
    def _tf_prefix(self) -> str:
        return self.joints[0].removesuffix(self.urdf_joints[0])

    @property
    def root_frame(self) -> str:
        """The tf frame of the root link. A driver puts `tf_prefix` before each link but `world`."""
        root, prefix = self.chain[0].parent, self._tf_prefix
        return root if root == "world" or root.startswith(prefix) else prefix + root

    @property
    def floor_height(self) -> float | None:
        """The floor's height; by default None for an arm that works below its base."""
        lowest = min([self._lowest_at_home(), *self.target_low[1:]])
        # With no contact limits the floor is solid, and a rod that is this low would scrape on it.
        too_low = ON_THE_FLOOR if self._has_contact_limits else ROD_RADIUS
        return 0.0 if self.floor is None and lowest > too_low else self.floor

    def for_run(self, settings: Settings, of_a_users_task: bool) -> Self:
        changes: dict[str, object] = {
            names: tuple(settings.tf_prefix + name for name in getattr(self, names))
            for names in ("joints", "moving_joints")
        }
        if settings.robot != "driver":  # ur_robot_driver starts no camera in the run's namespace
            # A simulated camera draws only what is left after the crop.
            whole = {"crop": ()} if settings.robot == "simulated" else {}
            changes["cameras"] = {
                name: camera.model_copy(
                    update=whole | {"topic": in_this_run(settings, camera.topic)}
                )
                for name, camera in self.cameras.items()
            }
        changes["gripper"] = self._gripper_for_run(settings)
        # Cache this now. The wrench that a simulated driver adds must not turn on a force limit,
        # which the real arm would lack.
        self.force_sensor  # noqa: B018
        if settings.use_mock_hardware:
            changes |= {"program_topic": "", "tcp_pose_topic": ""}
        robot = super().for_run(settings, of_a_users_task).model_copy(update=changes)
        robot._on_mock_hardware = settings.use_mock_hardware
        robot._is_unknown = settings.task == EXCITATION
        return robot

    def _gripper_for_run(self, settings: Settings) -> GripperConfig | None:
        """Return the gripper with this run's names; None if a real one names no controller."""
        if not (gripper := self.gripper):
            return None
        names = gripper.model_dump(include={"action", "topic", "states_topic"}, exclude_none=True)
        if not (gripper.action or gripper.topic):
            if settings.robot != "simulated":
                return None
            names["action"] = SIMULATED_GRIPPER
        if settings.robot != "driver":  # ur_robot_driver starts no gripper in the run's namespace
            names = {key: in_this_run(settings, name) for key, name in names.items()}
        self.finger_joints  # noqa: B018 (cached now, under the robot file's name)
        return gripper.model_copy(update=names | {"joint": settings.tf_prefix + gripper.joint})

    @property
    def on_mock_hardware(self) -> bool:
        """Whether this run's driver has mock hardware, which follows every command at once."""
        return self._on_mock_hardware

    @property
    def is_a_ur(self) -> bool:
        """Whether the robot file names ur_robot_driver's program or speed scaling topic."""
        return bool(self.program_topic or self.speed_scaling_topic)

    def coordinates(self, positions: Vector) -> Vector:
        """Return the tip's x, y and z, and with a box for the links, those of each moving point."""
        tip = self.kinematics.tip(positions)
        return [*tip, *self.kinematics.moving_points(positions)] if self.links_low else tip

    def boxes(self) -> tuple[Numbers, Numbers]:
        """Return the lower and the upper limits of the values that `coordinates` returns."""
        points, radius = len(self.kinematics.point_table) - 1, self.link_radius
        if not self.links_low:
            return self.workspace_low, self.workspace_high
        return (
            self.workspace_low + points * tuple(low + radius for low in self.links_low),
            self.workspace_high + points * tuple(high - radius for high in self.links_high),
        )

    def limit_violation(self, positions: Vector, allowed: float = 0.0) -> str:
        """Describe the first limit that a pose exceeds by more than `allowed`, or return "".

        A negative `allowed` is a margin. `allowed` is scaled down for a joint with little travel.
        """
        if violation := self._range_violation(positions, allowed):
            return violation
        model = self.collisions
        if model and (pair := model.too_close(positions, -allowed)) is not None:
            return model.describe(pair, "touches" if allowed >= 0 else "is too close to")
        return ""

    def _range_violation(self, positions: Vector, allowed: float = 0.0) -> str:
        count, shares = len(self.joints), self.margin_shares if allowed < 0 else self.scales
        for index, (low, value, high) in enumerate(
            zip(*self._against_limits(positions), strict=True)
        ):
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
        excess, scales = self.collisions.overlap(positions) if self.collisions else 0.0, self.scales
        lows, values, highs = self._against_limits(positions)
        if all(map(le, lows, values)) and all(map(le, values, highs)):
            return excess
        for index, (low, value, high) in enumerate(zip(lows, values, highs, strict=True)):
            scale = scales[index] if index < len(scales) else 1.0
            excess = max(excess, max(low - value, value - high) / scale)
        return excess

    def _against_limits(self, positions: Vector) -> tuple[Vector, Vector, Vector]:
        """Return the lower limits, values and upper limits of the joints and `coordinates`."""
        lows, highs = self.boxes()
        return self.lower + lows, (*positions, *self.coordinates(positions)), self.upper + highs

    def _lowest_at_home(self) -> float:
        return min(self.kinematics.moving_points(self.home)[2::3], default=0.0)
