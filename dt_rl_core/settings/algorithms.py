"""The settings of each learner. Values are as given, before the δt rule."""

from math import exp, inf, sqrt
from typing import ClassVar, Literal, NamedTuple, Self

from pydantic import field_validator, model_validator

from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.fields import as_text, setting
from dt_rl_core.settings.run import RobotSettings

MAX_LAYERS = 8
MAX_WIDTH = 1024

Widths = tuple[int, ...]
WIDTHS = f"Units in each hidden layer: 1 to {MAX_LAYERS} layers of at most {MAX_WIDTH}."


class Horizon(NamedTuple):
    """The part of an episode that a learner wants, as steps counted from 0."""

    first: int  # the first step whose reward counts
    last: float  # the step after which the agent ends the episode


class Settings(RobotSettings):
    """The settings of a whole run. A subclass adds one learner's, and declares what that needs."""

    implementation: ClassVar[str] = ""  # a shipped learner's class, as MODULE:CLASS
    needs_bounded_actions: ClassVar[bool] = False
    keeps_experience: ClassVar[bool] = False  # in a replay buffer
    # The settings that decide the layout of the weights, and so must agree for `init_from`.
    network_settings: ClassVar[tuple[str, ...]] = ("algorithm", "hidden_sizes", "normalize")

    gamma: float = setting(0.99, "The discount γ of one cycle.", follows_dt="decay", ge=0, le=1)
    learning_rate: float = setting(3e-4, "Adam's step size.", resumable=True, gt=0, le=1)
    hidden_sizes: Widths = setting((64, 64), WIDTHS)
    time_limit: Literal["bootstrap", "terminal"] = setting(
        "bootstrap", "Whether the state at an episode's time limit has a value, or counts as final."
    )
    policy: Literal["gaussian", "cauchy"] = setting(
        "gaussian", "The distribution that actions are drawn from. SAC has only gaussian."
    )

    @property
    def cycle_discount(self) -> float:
        """The discount of one whole cycle."""
        return self.gamma

    def draw_horizon(self, episode: int) -> Horizon:
        """Return the part of an episode that the learner wants; by default, all of it."""
        return Horizon(0, inf)

    @field_validator("hidden_sizes")
    @classmethod
    def _within_limits(cls, widths: tuple[int, ...]) -> tuple[int, ...]:
        if not 1 <= len(widths) <= MAX_LAYERS or not 1 <= min(widths) <= max(widths) <= MAX_WIDTH:
            raise ValueError(
                f"must be 1 to {MAX_LAYERS} layers of 1 to {MAX_WIDTH} units, such as [64, 64]"
            )
        return widths


class PPOSettings(Settings):
    """A run of PPO."""

    implementation = "dt_rl_agent.learners.ppo:PPO"

    gamma: float = setting(
        0.99, "The discount γ of one cycle.", follows_dt="short_decay", ge=0, le=1
    )
    gae_lambda: float = setting(
        0.95, "The trace decay λ of one cycle.", follows_dt="short_decay", ge=0, le=1
    )
    batch_size: int = setting(
        2000, "Samples in an update.", unit="cycles", follows_dt="cycles", ge=1, le=10**6
    )
    minibatch_size: int = setting(
        50, "Samples in a gradient step.", unit="cycles", follows_dt="cycles", ge=1, le=10**5
    )
    epochs: int = setting(10, "Passes over each batch.", ge=1, le=1000)
    entropy_coef: float = setting(0.0, "The weight of a bonus for entropy.", ge=0, le=10)
    max_grad_norm: float = setting(
        0.0, "Longer gradients are cut to this; 0 cuts none.", ge=0, le=10**6
    )
    clip_range: float = setting(0.2, "ε of the clipped surrogate.", gt=0, le=1)

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        comparable = self.tuned_dt("minibatch_size") == self.tuned_dt("batch_size")
        if comparable and self.minibatch_size > self.batch_size:
            raise ValueError(
                f"minibatch_size {self.minibatch_size} is more than batch_size {self.batch_size}; "
                "lower the one or raise the other"
            )
        return self


class ReplaySettings(Settings):
    """What the learners with a replay buffer share."""

    needs_bounded_actions = keeps_experience = True

    teacher: str = setting(
        "", "MODULE:FUNCTION, from observation to action. It acts during the warm-up."
    )
    prior_data: tuple[str, ...] = setting(
        (), "Run folders or bags to learn from, from the first update on."
    )
    prior_share: float = setting(0.5, "Their share of each mini-batch.", gt=0, lt=1)

    @field_validator("policy")
    @classmethod
    def _is_gaussian(cls, policy: str) -> str:
        if policy != "gaussian":
            raise ValueError(
                "does not suit sac, which differentiates through its squashed samples: a heavy "
                "tail saturates the tanh, where the gradient vanishes; use srma, ppo or "
                "actor_critic"
            )
        return policy

    @field_validator("teacher")
    @classmethod
    def _names_a_function(cls, name: str) -> str:
        if name and ":" not in name:
            raise ValueError("must be MODULE:FUNCTION")
        return name.strip()

    @model_validator(mode="after")
    def _each_has_an_effect(self) -> Self:
        if self.teacher and not getattr(self, "warmup_time", 0):
            raise ValueError("teacher acts during the warm-up; give warmup_time:=SECONDS")
        if self.prior_share != 0.5 and not self.prior_data:
            raise ValueError("prior_share has no effect without prior_data; leave it out")
        return self


class SACSettings(ReplaySettings):
    """A run of SAC."""

    implementation = "dt_rl_agent.learners.sac:SAC"

    hidden_sizes: Widths = setting((256, 256), WIDTHS)
    minibatch_size: int = setting(256, "Samples in a gradient step.", unit="cycles", ge=1, le=10**5)
    buffer_size: int = setting(
        1_000_000,
        "The replay buffer's capacity; it must fit in memory.",
        unit="cycles",
        follows_dt="capacity",
        ge=2,
        le=10**9,
    )
    warmup_time: float = setting(
        10.0,
        "Task time at the start in which actions are uniformly random.",
        unit="s",
        ge=0,
        le=10**6,
    )
    tau: float = setting(0.005, "How far the target critics move at each update.", gt=0, le=1)

    @model_validator(mode="after")
    def _buffer_exceeds_a_minibatch(self) -> Self:
        if self.buffer_size <= self.minibatch_size:
            raise ValueError(
                f"buffer_size {self.buffer_size} must be more than minibatch_size "
                f"{self.minibatch_size}, or no update is ever made"
            )
        return self


class FastSACSettings(ReplaySettings):
    """A run of fast_sac. Its time constants are in seconds, so none of them follows δt."""

    implementation = "dt_rl_agent.learners.fast_sac:FastSAC"

    gamma: float = setting(0.99, "Not used: give horizon.", ge=0, le=1)
    learning_rate: float = setting(1e-3, "Adam's step size.", resumable=True, gt=0, le=1)
    hidden_sizes: Widths = setting((64, 64), WIDTHS)
    minibatch_size: int = setting(128, "Samples in a gradient step.", unit="cycles", ge=2, le=10**5)
    horizon: float = setting(0.3, "A reward this far ahead counts 1/e.", unit="s", gt=0, le=1000)
    n_step_time: float = setting(
        0.08,
        "Rewards are summed over this long before the critic takes over.",
        unit="s",
        ge=0,
        le=10,
    )
    noise_time: float = setting(
        0.2, "The exploration noise's correlation time; 0 is white.", unit="s", ge=0, le=100
    )
    target_time: float = setting(0.25, "The lag of the target critics.", unit="s", gt=0, le=1000)
    updates_per_second: float = setting(
        400.0,
        "Of task time. Every second one also steps the policy.",
        resumable=True,
        gt=0,
        le=10**4,
    )
    weight_decay: float = setting(0.3, "As in AdamW, for every network.", ge=0, le=10)
    imitation: float = setting(
        1.0, "The weight of copying a teacher or a person, at the start.", ge=0, le=1000
    )
    imitation_time: float = setting(
        60.0,
        "That weight falls to 1/e in this time.",
        unit="s",
        ge=0,
        le=10**6,
    )
    buffer_time: float = setting(
        3600.0, "The task time that the buffer holds.", unit="s", ge=1, le=10**7
    )
    warmup_time: float = setting(
        8.0, "Task time at the start in which actions are random.", unit="s", ge=0, le=10**6
    )

    @property
    def cycle_discount(self) -> float:
        return exp(-self.dt / self.horizon)

    @field_validator("gamma")
    @classmethod
    def _is_not_given(cls, gamma: float) -> float:
        if gamma != 0.99:
            raise ValueError("does not apply to fast_sac; give horizon:=SECONDS")
        return gamma


class ActorCriticSettings(Settings):
    """A run of one-step actor-critic."""

    implementation = "dt_rl_agent.learners.actor_critic:ActorCritic"

    learning_rate: float = setting(
        3e-4, "The policy's step size, in plain SGD.", resumable=True, gt=0, le=1
    )
    value_learning_rate: float = setting(3e-3, "The value's step size, in plain SGD.", gt=0, le=1)


class SRMASettings(Settings):
    """A run of SRMA."""

    implementation = "dt_rl_agent.learners.srma:SRMA"
    network_settings = ("algorithm", "policy_form", "hidden_sizes", "normalize")

    gamma: float = setting(
        0.97,
        "The discount γ of one cycle. A rollout lasts about 2/(1 − γ) cycles.",
        follows_dt="decay",
        tuned_at=0.1,
        gt=0,
        lt=1,
    )
    learning_rate: float = setting(0.005, "The mirror step's size η.", resumable=True, gt=0, le=1)
    time_limit: Literal["bootstrap", "terminal"] = setting(
        "terminal", "Only terminal: there is no critic to bootstrap from."
    )
    policy: Literal["gaussian", "cauchy"] = setting(
        "cauchy", "The distribution that actions are drawn from."
    )
    sigma: float = setting(
        0.5, "That distribution's fixed scale σ, in the action's units.", ge=1e-6, le=10**6
    )
    policy_form: Literal["linear", "network"] = setting(
        "linear", "The mean is linear in the features (1, observation), or a tanh network."
    )
    hidden_sizes: Widths = setting((32,), f"{WIDTHS} For policy_form network.")
    estimator: Literal["recursive", "rpg", "svrpg"] = setting(
        "recursive", "How rollouts become a gradient; see docs/heavy-tails.md."
    )
    beta: float = setting(
        0.5, "β of the recursive estimator; 1 is plain mirror ascent.", gt=0, le=1
    )
    rollouts: int = setting(1, "Rollouts in an update.", ge=1, le=1000)
    snapshot_rollouts: int = setting(10, "Rollouts in a snapshot of svrpg.", ge=1, le=1000)
    snapshot_every: int = setting(
        10, "From one snapshot of svrpg to the next.", unit="updates", ge=1, le=10**6
    )
    mirror_p: float = setting(
        2.0, "The divergence is that of ½‖θ‖² in this p-norm; 2 is Euclidean.", ge=1.1, le=2
    )
    max_step: float = setting(0.1, "η shrinks to keep ‖η × gradient‖ within this.", gt=0, le=10**9)

    def draw_horizon(self, episode: int) -> Horizon:
        """Draw a rollout's length, so that half of the discount comes from chance.

        A rollout gets t steps past `first` with probability γ^(t/2). For RPG, `first` is itself t
        or more with probability γ^t.
        """
        random = generator(self.seed, Stream.HORIZON, episode)
        first = int(random.geometric(1 - self.gamma)) - 1 if self.estimator == "rpg" else 0
        return Horizon(first, first + int(random.geometric(1 - sqrt(self.gamma))) - 1)

    @model_validator(mode="after")
    def _all_suit_the_variant(self) -> Self:
        if self.time_limit != "terminal":
            raise ValueError("time_limit bootstrap needs a critic, and srma has none; leave it out")
        for name, switch, needed in (
            ("hidden_sizes", "policy_form", "network"),
            ("beta", "estimator", "recursive"),
            ("snapshot_rollouts", "estimator", "svrpg"),
            ("snapshot_every", "estimator", "svrpg"),
        ):
            value, chosen = getattr(self, name), getattr(self, switch)
            if chosen != needed and value != type(self).model_fields[name].default:
                raise ValueError(
                    f"{name} {as_text(value)} has no effect with {switch} {chosen}; "
                    f"leave it out, or use {switch}:={needed}"
                )
        return self


ALGORITHMS: dict[str, type[Settings]] = {
    "ppo": PPOSettings,
    "sac": SACSettings,
    "fast_sac": FastSACSettings,
    "actor_critic": ActorCriticSettings,
    "srma": SRMASettings,
}
