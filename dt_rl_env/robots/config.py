"""What every robot file states."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import Listed, Real, setting
from dt_rl_core.settings.run import ros_name

PRIVATE_DRIVER = "simulated_driver"  # relative, so inside the run's own namespace
Numbers = Annotated[tuple[Real, ...], Listed]


class RobotConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]

    rate: Real = setting(
        ..., "Of our commands. An arm's is its driver's loop.", unit="Hz", ge=50, le=1000
    )
    max_acceleration: Real = setting(
        ..., "Of the velocity that changes most.", unit="rad/s² or m/s²", ge=0.1, le=40
    )
    stop_acceleration: Real = setting(..., "Of every stop.", unit="rad/s² or m/s²", ge=0.1, le=40)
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

    @abstractmethod
    def velocities(self, action: Sequence[float]) -> list[float]:
        """The command that an agent's action asks for. Nonsense asks for a stop."""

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
