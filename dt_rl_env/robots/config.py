"""What every robot file states."""

import re
from abc import abstractmethod
from math import inf
from typing import Any, ClassVar, Self

from pydantic import ValidationInfo, field_validator, model_validator

from dt_rl_core.errors import InputError
from dt_rl_core.records import Axes
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.commands import Vector, Velocity
from dt_rl_env.robots.model import JointModel

PRIVATE_DRIVER = "simulated_driver"  # relative, so inside the run's own namespace
DRIVERS_OWN = r"/(\w+_(broadcaster|controller)/|(dynamic_)?joint_states$)"  # a driver's topics
Numbers = tuple[float, ...]
WRENCH = "geometry_msgs/msg/WrenchStamped"


class SensorConfig(SettingsModel):
    """Where the numbers of one of `state.sensors` come from."""

    topic: str = setting(..., "Where it comes.")
    type: str = setting(..., "The message's, such as geometry_msgs/msg/WrenchStamped.")
    field: str = setting(..., "The numbers' place in the message, as wrench.force or data[2].")
    timeout: float = setting(0.1, "An older value is a fault.", unit="s", gt=0, le=60)
    tare: bool | None = setting(
        None, "True subtracts the reading at each episode's start, as a force sensor needs."
    )
    simulated_offset: float | None = setting(
        None, "What each number of a simulated wrench reads in free space.", ge=-1000, le=1000
    )
    simulated_noise: float | None = setting(
        None, "Standard deviation of each number of a simulated wrench.", ge=0, le=1000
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
    def wrench_part(self) -> slice | None:
        """Which of a wrench's force and torque it is, if it is a part of one."""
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
        ..., "Of our commands. An arm's is its driver's loop.", unit="Hz", ge=50, le=1000
    )
    max_acceleration: float = setting(
        ..., "Of the velocity that changes most.", unit="rad/s² or m/s²", ge=0.1, le=40
    )
    stop_acceleration: float = setting(
        0.1, "Of every stop. Unset, it is max_acceleration.", unit="rad/s² or m/s²", ge=0.1, le=40
    )
    command_topic: str = setting(
        ..., "Takes an arm's Float64MultiArray or JointTrajectory, or a base's twist."
    )
    sensors: dict[str, SensorConfig] = setting(
        {}, "By name, each with a topic, a type, a field and a timeout; see docs/own-task.md."
    )

    @model_validator(mode="before")
    @classmethod
    def _stops_as_it_starts(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"stop_acceleration": values.get("max_acceleration")} | values

    @field_validator("sensors", mode="before")
    @classmethod
    def _each_is_a_sensor(cls, given: object) -> dict[str, SensorConfig]:
        if not (isinstance(given, dict) and all(isinstance(each, dict) for each in given.values())):
            raise ValueError("must be lines of `name: {topic: ..., type: ..., field: ...}`")
        try:
            return {name: build(SensorConfig, each) for name, each in given.items()}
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
        """The kinds of command that this robot takes, each with its number of values."""

    @property
    @abstractmethod
    def command_message(self) -> str:
        """The message that the driver takes: array, trajectory, twist or twiststamped."""

    @property
    @abstractmethod
    def axes(self) -> Axes:
        """The names and limits of its positions and velocities, for plots and recordings."""

    @abstractmethod
    def tip(self, position: Vector) -> Vector:
        """Return the x, y and z of `state.tip` at this position."""

    def start_pose(self, pose: Vector, anywhere: bool) -> Vector:
        """Check a start pose that a task has returned, and raise ValueError to refuse it."""
        raise ValueError(f"a {self.kind} starts where it stands, so return None")

    def unsuitable_settings(self, settings: Settings) -> tuple[str, ...]:
        """Return the settings that do not apply to this robot, or raise `InputError`."""
        return ()

    def simulated_sensors(self, of_a_users_task: bool) -> dict[str, SensorConfig]:
        """Return the sensors that the simulated driver publishes. A task simulates the others."""
        return {}

    @property
    def response_models(self) -> list[JointModel]:
        """How each commanded axis answers a command; empty if the robot file does not say."""
        return []

    @property
    def jog_speed(self) -> float:
        """The speed at which a person may jog the robot in a pause."""
        return inf

    @property
    def takes_positions(self) -> bool:
        """Whether its driver follows a setpoint. To such a driver, zeros are a pose."""
        return False

    @property
    def zeros(self) -> list[float]:
        """The velocities of a robot at rest."""
        return [0.0] * self.command_sizes[Velocity]

    def as_values(self) -> dict[str, Any]:
        """Every key with its value, as plain data."""
        return self.model_dump(mode="json", exclude_none=True)

    def for_run(self, settings: Settings, of_a_users_task: bool) -> Self:
        """Return the robot with this run's topics. Relative ones are in the run's namespace."""
        simulated, started = settings.robot == "simulated", settings.robot == "driver"
        above = PRIVATE_DRIVER if simulated else settings.driver_namespace

        def moved(topic: str) -> str:
            if started:  # the driver shares the run's namespace
                return topic.lstrip("/")
            return f"{above.rstrip('/')}/{topic.lstrip('/')}" if above and topic else topic

        topics: dict[str, Any] = {}
        for name, own in self:
            if name.endswith("_topic"):
                is_shared = name == "diagnostics_topic" and not simulated and own.startswith("/")
                topics[name] = getattr(settings, name, "") or (own if is_shared else moved(own))
        sensors = self.simulated_sensors(of_a_users_task) if simulated else self.sensors
        topics["sensors"] = {
            name: sensor
            if started and not re.match(DRIVERS_OWN, sensor.topic)
            else sensor.model_copy(update={"topic": moved(sensor.topic)})
            for name, sensor in sensors.items()
        }
        return self.model_copy(update=topics)
