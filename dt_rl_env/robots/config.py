"""The keys that all robot files share, including the sensor entries."""

import re
from abc import abstractmethod
from functools import cached_property, partial
from math import inf
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ValidationInfo, field_validator, model_validator

from dt_rl_core.errors import InputError
from dt_rl_core.records import Axes
from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.camera import CameraConfig
from dt_rl_env.robots.commands import Vector, Velocity
from dt_rl_env.robots.model import JointModel

PRIVATE_DRIVER = "simulated_driver"  # a relative name, so it is in the run's namespace
# Matches a driver's topics.
DRIVERS_OWN = r"/(\w+_(broadcaster|controller)/|(dynamic_)?joint_states$)"
Numbers = tuple[float, ...]
WRENCH = "geometry_msgs/msg/WrenchStamped"


def in_this_run(settings: Settings, topic: str) -> str:
    """Return the name that one of the driver's topics has in this run."""
    if settings.robot == "driver":  # the driver shares the run's namespace
        return topic.lstrip("/")
    prefix = PRIVATE_DRIVER if settings.robot == "simulated" else settings.driver_namespace
    return f"{prefix.rstrip('/')}/{topic.lstrip('/')}" if prefix and topic else topic


class SensorConfig(SettingsModel):
    """The topic and message field that supply one entry of `state.sensors`."""

    topic: str = setting(..., "The topic that the sensor publishes on.")
    type: str = setting(..., "The message type, such as geometry_msgs/msg/WrenchStamped.")
    field: str = setting(
        ..., "The message field that holds the numbers, such as wrench.force or data[2]."
    )
    timeout: float = setting(0.1, "A reading older than this is a fault.", unit="s", gt=0, le=60)
    tare: bool | None = setting(
        None,
        "If true, the reading at the start of each episode is subtracted from later readings. A "
        "force sensor needs this.",
    )
    simulated_offset: float | None = setting(
        None,
        "The value that each component of a simulated wrench reads when there is no contact.",
        ge=-1000,
        le=1000,
    )
    simulated_noise: float | None = setting(
        None,
        "The standard deviation of the noise on each component of a simulated wrench.",
        ge=0,
        le=1000,
    )

    _is_ros_name = field_validator("topic")(ros_name)

    @field_validator("type")
    @classmethod
    def _names_a_message(cls, typed: str) -> str:
        if not (parts := re.fullmatch(r"([a-z]\w*)/(?:msg/)?([A-Z]\w*)", typed, re.ASCII)):
            raise ValueError("is no message type, such as geometry_msgs/msg/WrenchStamped")
        return f"{parts[1]}/msg/{parts[2]}"

    @field_validator("field")
    @classmethod
    def _names_a_field(cls, typed: str) -> str:
        if not re.fullmatch(r"([a-z]\w*(\[\d+\])?(\.|$))+(?<!\.)", typed.lower(), re.ASCII):
            raise ValueError("is no field, such as wrench.force or data[2]")
        return typed.lower()

    @model_validator(mode="after")
    def _only_a_wrench_is_simulated(self) -> Self:
        if (self.simulated_offset or self.simulated_noise) and not self.wrench_part:
            raise ValueError(
                "simulated_offset and simulated_noise apply only to a wrench; a task simulates "
                "any other sensor in simulate_sensors"
            )
        return self

    @property
    def has_force(self) -> bool:
        """Whether `field` selects at least one component of a wrench's force."""
        return bool(self.wrench_part and range(6)[self.wrench_part][0] < 3)

    def force_in(self, values: Vector) -> list[float]:
        """Return the force's x, y and z in a wrench's reading. Unread components are zero."""
        wrench = [0.0] * 6
        wrench[self.wrench_part or slice(0)] = values
        return wrench[:3]

    @cached_property
    def wrench_part(self) -> slice | None:
        """The slice of a wrench (force x, y, z, torque x, y, z) that `field` selects, or None."""
        if self.type not in (WRENCH, WRENCH.removesuffix("Stamped")):
            return None
        parts = {"": slice(6), "force": slice(3), "torque": slice(3, 6)}
        names = (f"{part}.{axis}" for part in ("force", "torque") for axis in "xyz")
        parts |= {name: slice(at, at + 1) for at, name in enumerate(names)}
        return parts.get(self.field.removeprefix("wrench").lstrip("."))


class RobotConfig(SettingsModel):
    """The keys that every robot file has."""

    kind: ClassVar[str]

    rate: float = setting(
        ...,
        "The rate at which commands are sent. For an arm, use the controller manager's update "
        "rate.",
        unit="Hz",
        ge=50,
        le=1000,
    )
    max_acceleration: float = setting(
        ...,
        "The acceleration limit. It applies to the axis whose velocity changes most.",
        unit="rad/s² or m/s²",
        ge=0.1,
        le=40,
    )
    stop_acceleration: float = setting(
        0.1,
        "The deceleration of every stop. It defaults to max_acceleration.",
        unit="rad/s² or m/s²",
        ge=0.1,
        le=40,
    )
    command_topic: str = setting(
        ...,
        "The topic on which the driver takes commands: Float64MultiArray or JointTrajectory for "
        "an arm, and a twist for a base.",
    )
    sensors: dict[str, SensorConfig] = setting(
        {},
        "Additional sensors by name. Each has a topic, a type, a field and a timeout; see "
        "docs/own-arm.md.",
    )

    @model_validator(mode="before")
    @classmethod
    def _stops_as_it_starts(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"stop_acceleration": values.get("max_acceleration")} | values

    @field_validator("sensors", mode="before")
    @classmethod
    def _each_is_a_sensor(cls, given: object) -> dict[str, SensorConfig]:
        if not (
            isinstance(given, dict) and all(isinstance(entry, dict) for entry in given.values())
        ):
            raise ValueError("must be lines of `name: {topic: ..., type: ..., field: ...}`")
        try:
            return {name: build(SensorConfig, entry) for name, entry in given.items()}
        except InputError as error:
            raise ValueError(f"has a mistake: {error}") from None

    @field_validator("*")
    @classmethod
    def _topics_are_ros_names(cls, value: object, info: ValidationInfo) -> object:
        return ros_name(str(value)) if str(info.field_name).endswith("_topic") else value

    @model_validator(mode="after")
    def _can_stop(self) -> Self:
        if self.stop_acceleration < self.max_acceleration:
            raise ValueError("stop_acceleration must be at least max_acceleration")
        if not self.command_topic:
            raise ValueError("command_topic must be set")
        return self

    @property
    @abstractmethod
    def command_sizes(self) -> dict[type, int]:
        """The number of values in each kind of command that this robot accepts."""

    @property
    @abstractmethod
    def command_message(self) -> str:
        """The message that the driver takes: array, trajectory, twist or twiststamped."""

    @property
    @abstractmethod
    def axes(self) -> Axes:
        """The names and limits of the positions and velocities, for plots and recordings."""

    @abstractmethod
    def tip(self, position: Vector) -> Vector:
        """Return the x, y and z of `state.tip` at this position."""

    @abstractmethod
    def tip_rotation(self, position: Vector) -> np.ndarray:
        """Return `state.tip_rotation` at this position."""

    @property
    def camera_configs(self) -> dict[str, CameraConfig]:
        """The robot's cameras, by name."""
        return {}

    @property
    def has_gripper(self) -> bool:
        """Whether a task may command a gripper."""
        return False

    def start_pose(self, pose: Vector, anywhere: bool) -> Vector:
        """Return a task's start pose if it is valid for this robot, or raise ValueError."""
        raise ValueError(f"a {self.kind} starts where it stands, so return None")

    def without_contact_limits(self) -> Self:
        """Return this robot with no limits on collisions and force."""
        return self

    def require_clear_home(self) -> None:
        """Raise `InputError` if the robot collides with something in its home pose."""

    @property
    def force_sensor(self) -> str:
        """The name of the sensor whose force the safety filter limits, or ""."""
        return ""

    def unsuitable_settings(self, settings: Settings) -> tuple[str, ...]:
        """Return the settings that do not apply to this robot, or raise `InputError`."""
        return ()

    def simulated_sensors(self, of_a_users_task: bool) -> dict[str, SensorConfig]:
        """Return the sensors that the simulated driver publishes. A task simulates the others."""
        return {}

    @property
    def response_models(self) -> list[JointModel]:
        """The response model of each commanded axis; empty if the robot file has no `model`."""
        return []

    @property
    def jog_speed(self) -> float:
        """The speed at which a person may jog the robot in a pause."""
        return inf

    @property
    def takes_positions(self) -> bool:
        """Whether the driver takes position setpoints. If so, zeros mean a pose, not a stop."""
        return False

    @property
    def zeros(self) -> list[float]:
        """The velocities of a robot at rest."""
        return [0.0] * self.command_sizes[Velocity]

    def as_values(self) -> dict[str, Any]:
        """Return every key that is not None with its value, as JSON-compatible data."""
        return self.model_dump(mode="json", exclude_none=True)

    def for_run(self, settings: Settings, of_a_users_task: bool) -> Self:
        """Return a copy with this run's topic names. Relative names are in the run's namespace."""
        simulated, started = settings.robot == "simulated", settings.robot == "driver"
        moved = partial(in_this_run, settings)
        topics: dict[str, Any] = {}
        for name, file_topic in self:
            if name.endswith("_topic"):
                is_shared = (
                    name == "diagnostics_topic" and not simulated and file_topic.startswith("/")
                )
                topics[name] = getattr(settings, name, "") or (
                    file_topic if is_shared else moved(file_topic)
                )
        sensors = self.simulated_sensors(of_a_users_task) if simulated else self.sensors
        topics["sensors"] = {
            name: sensor
            if started and not re.match(DRIVERS_OWN, sensor.topic)
            else sensor.model_copy(update={"topic": moved(sensor.topic)})
            for name, sensor in sensors.items()
        }
        return self.model_copy(update=topics)
