"""What every robot file states."""

from abc import abstractmethod
from typing import ClassVar, Self

from pydantic import ValidationInfo, field_validator, model_validator

from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_env.robots.robot import Velocity

PRIVATE_DRIVER = "simulated_driver"  # relative, so inside the run's own namespace
Numbers = tuple[float, ...]


class RobotConfig(SettingsModel):
    """The keys that every robot file has."""

    kind: ClassVar[str]
    simulator: ClassVar[str]  # the node that stands in for its driver

    rate: float = setting(
        ..., "Of our commands. An arm's is its driver's loop.", unit="Hz", ge=50, le=1000
    )
    max_acceleration: float = setting(
        ..., "Of the velocity that changes most.", unit="rad/s² or m/s²", ge=0.1, le=40
    )
    stop_acceleration: float = setting(..., "Of every stop.", unit="rad/s² or m/s²", ge=0.1, le=40)
    command_topic: str = setting(
        ..., "Takes velocities: an arm's as a std_msgs/Float64MultiArray, a base's as a twist."
    )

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
    def zeros(self) -> list[float]:
        """The velocities of a robot at rest."""
        return [0.0] * self.command_sizes[Velocity]

    def for_run(self, settings: Settings) -> Self:
        """With the names that this run uses."""
        simulated = settings.robot == "simulated"
        above = PRIVATE_DRIVER if simulated else settings.driver_namespace.rstrip("/")
        topics = {}
        for name, own in self:
            if name.endswith("_topic"):
                if above and own and (name != "diagnostics_topic" or simulated):
                    own = f"{above}/{own.lstrip('/')}"
                topics[name] = getattr(settings, name, "") or own
        return self.model_copy(update=topics)
