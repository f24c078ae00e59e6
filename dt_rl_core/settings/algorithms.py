"""The settings of each learner. Values are those tuned at `base_dt`, before the δt rule."""

from typing import Annotated, Literal, Self

from pydantic import field_validator, model_validator

from dt_rl_core.settings.fields import AnyCase, Count, Listed, Real, setting
from dt_rl_core.settings.robot import RobotSettings

MAX_LAYERS = 8
MAX_WIDTH = 1024

Widths = Annotated[tuple[Count, ...], Listed]
WIDTHS = f"Units in each hidden layer: 1 to {MAX_LAYERS} layers of at most {MAX_WIDTH}."


class Settings(RobotSettings):
    """A whole run: what every learner has, and in a subclass what one adds."""

    gamma: Real = setting(0.99, "The discount γ of one cycle.", ge=0, le=1)
    learning_rate: Real = setting(3e-4, "Adam's step size.", gt=0, le=1)
    hidden_sizes: Widths = setting((64, 64), WIDTHS)
    time_limit: Annotated[Literal["bootstrap", "terminal"], AnyCase] = setting(
        "bootstrap", "Whether the state at an episode's time limit has a value, or counts as final."
    )
    policy: Annotated[Literal["gaussian"], AnyCase] = setting(
        "gaussian", "The distribution that actions are drawn from."
    )

    @field_validator("hidden_sizes")
    @classmethod
    def _within_limits(cls, widths: tuple[int, ...]) -> tuple[int, ...]:
        if not 1 <= len(widths) <= MAX_LAYERS or not 1 <= min(widths) <= max(widths) <= MAX_WIDTH:
            raise ValueError(
                f"must be 1 to {MAX_LAYERS} layers of 1 to {MAX_WIDTH} units, such as [64, 64]"
            )
        return widths


class PpoSettings(Settings):
    gae_lambda: Real = setting(0.95, "The trace decay λ of one cycle.", ge=0, le=1)
    batch_size: Count = setting(2000, "Samples in an update.", unit="cycles", ge=1, le=10**6)
    minibatch_size: Count = setting(
        50, "Samples in a gradient step.", unit="cycles", ge=1, le=10**5
    )
    epochs: Count = setting(10, "Passes over each batch.", ge=1, le=1000)
    clip_range: Real = setting(0.2, "ε of the clipped surrogate.", gt=0, le=1)

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch_size > self.batch_size:
            raise ValueError(
                f"minibatch_size {self.minibatch_size} is more than batch_size {self.batch_size}; "
                "lower the one or raise the other"
            )
        return self


class SacSettings(Settings):
    hidden_sizes: Widths = setting((256, 256), WIDTHS)
    minibatch_size: Count = setting(
        256, "Samples in a gradient step.", unit="cycles", ge=1, le=10**5
    )
    buffer_size: Count = setting(
        1_000_000,
        "The replay buffer's capacity; it must fit in memory.",
        unit="cycles",
        ge=2,
        le=10**9,
    )
    warmup_time: Real = setting(
        160.0,
        "Task time at the start in which actions are uniformly random.",
        unit="s",
        ge=0,
        le=10**6,
    )
    tau: Real = setting(0.005, "How far the target critics move at each update.", gt=0, le=1)

    @model_validator(mode="after")
    def _buffer_exceeds_a_minibatch(self) -> Self:
        if self.buffer_size <= self.minibatch_size:
            raise ValueError(
                f"buffer_size {self.buffer_size} must be more than minibatch_size "
                f"{self.minibatch_size}, or no update is ever made"
            )
        return self


class ActorCriticSettings(Settings):
    learning_rate: Real = setting(3e-4, "The policy's step size, in plain SGD.", gt=0, le=1)
    value_learning_rate: Real = setting(3e-3, "The value's step size, in plain SGD.", gt=0, le=1)


ALGORITHMS: dict[str, type[Settings]] = {
    "ppo": PpoSettings,
    "sac": SacSettings,
    "actor_critic": ActorCriticSettings,
}

# Every name that some algorithm knows, with its first declaration.
FIELDS = {
    name: next(cls.model_fields[name] for cls in ALGORITHMS.values() if name in cls.model_fields)
    for model in ALGORITHMS.values()
    for name in model.model_fields
}
