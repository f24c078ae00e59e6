"""The settings of each learner."""

from math import exp, inf, sqrt
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import field_validator, model_validator

from dt_rl_core.records import TaskFacts
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.fields import as_text, setting
from dt_rl_core.settings.run import RunSettings

MAX_LAYERS = 8
MAX_WIDTH = 1024
# The shipped teachers. Each is in its task's file, so that the two can be copied together.
TEACHERS = {name: f"dt_rl_env.tasks.{name}:teacher" for name in ("push", "lift", "insert")}

Widths = tuple[int, ...]
WIDTHS = f"Units in each hidden layer: 1 to {MAX_LAYERS} layers of at most {MAX_WIDTH}."
UPDATES_PER_CYCLE = 10  # the cap on fast_sac's default; more updates would overfit
# What fast_sac adds to its defaults for each second of an arm's response time. An action takes
# effect that much later, and the critics cannot observe the motion that is still to come.
PER_RESPONSE_TIME = {"horizon": 1.0, "n_step_time": 1.5, "noise_time": 1.0, "weight_decay": 3.5}
HORIZONS = 0.5, 2.0  # seconds; the least and the most that fast_sac derives from an episode


class Horizon(NamedTuple):
    """The part of an episode that a learner uses, as steps counted from 0."""

    first: int  # the first step whose reward counts
    last: float  # the step after which the agent ends the episode


class LearnerSettings(RunSettings):
    """The settings that every learner reads. A subclass adds its own, and its requirements."""

    implementation: ClassVar[str] = ""  # a shipped learner's class, as MODULE:CLASS
    needs_bounded_actions: ClassVar[bool] = False
    keeps_experience: ClassVar[bool] = False  # whether the learner has a replay buffer
    takes_images: ClassVar[bool] = False
    # The settings that decide the layout of the weights, and so must agree for `init_from`.
    network_settings: ClassVar[tuple[str, ...]] = ("algorithm", "hidden_sizes", "normalize")

    gamma: float = setting(
        0.99, "The discount factor γ per action cycle.", follows_dt="decay", ge=0, le=1
    )
    learning_rate: float = setting(
        3e-4, "The learning rate of the Adam optimiser.", resumable=True, gt=0, le=1
    )
    hidden_sizes: Widths = setting((64, 64), WIDTHS)
    time_limit: Literal["bootstrap", "terminal"] = setting(
        "bootstrap",
        "How an episode's time limit is treated. bootstrap: the critic estimates the remaining "
        "return. terminal: the last state has no value.",
    )
    policy: Literal["gaussian", "cauchy"] = setting(
        "gaussian", "The distribution that actions are sampled from. SAC supports only gaussian."
    )

    @property
    def cycle_discount(self) -> float:
        """The discount factor over one whole action cycle."""
        return self.gamma

    def in_miniature(self) -> dict[str, Any]:
        """Return tiny settings for a warm-up update that compiles the learner; {} if not needed."""
        return {}

    def draw_horizon(self, episode: int) -> Horizon:
        """Return the part of an episode that the learner uses; by default, all of it."""
        return Horizon(0, inf)

    @field_validator("hidden_sizes")
    @classmethod
    def _within_limits(cls, widths: tuple[int, ...]) -> tuple[int, ...]:
        if not 1 <= len(widths) <= MAX_LAYERS or not 1 <= min(widths) <= max(widths) <= MAX_WIDTH:
            raise ValueError(
                f"must be 1 to {MAX_LAYERS} layers of 1 to {MAX_WIDTH} units, such as [64, 64]"
            )
        return widths


class PPOSettings(LearnerSettings):
    """The settings of PPO."""

    implementation = "dt_rl_agent.learners.ppo:PPO"

    gamma: float = setting(
        0.99, "The discount factor γ per action cycle.", follows_dt="short_decay", ge=0, le=1
    )
    gae_lambda: float = setting(
        0.95,
        "The decay λ of generalised advantage estimation, per action cycle.",
        follows_dt="short_decay",
        ge=0,
        le=1,
    )
    batch_size: int = setting(
        2000,
        "The number of samples in each update.",
        unit="cycles",
        follows_dt="cycles",
        ge=1,
        le=10**6,
    )
    minibatch_size: int = setting(
        50,
        "The number of samples in each gradient step.",
        unit="cycles",
        follows_dt="cycles",
        ge=1,
        le=10**5,
    )
    epochs: int = setting(10, "The number of passes over each batch.", ge=1, le=1000)
    entropy_coef: float = setting(0.0, "The weight of the entropy bonus in the loss.", ge=0, le=10)
    max_grad_norm: float = setting(
        0.0, "The gradient's norm is clipped to this value. 0 disables clipping.", ge=0, le=10**6
    )
    clip_range: float = setting(0.2, "The clip range ε of PPO's surrogate objective.", gt=0, le=1)

    def in_miniature(self) -> dict[str, Any]:
        return {"batch_size": 4, "minibatch_size": 2, "epochs": 1}

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        comparable = self.tuned_dt("minibatch_size") == self.tuned_dt("batch_size")
        if comparable and self.minibatch_size > self.batch_size:
            raise ValueError(
                f"minibatch_size {self.minibatch_size} is more than batch_size {self.batch_size}; "
                "lower the one or raise the other"
            )
        return self


class ReplaySettings(LearnerSettings):
    """The settings that all learners with a replay buffer share."""

    needs_bounded_actions = keeps_experience = True

    teacher: str = setting(
        "",
        "A function from observation to action, as MODULE:FUNCTION, or the name of a shipped "
        f"task that has one ({', '.join(TEACHERS)}). It chooses the actions during the warm-up.",
    )
    teacher_noise: float = setting(
        0.1,
        "The standard deviation of the noise on a teacher's actions, as a share of half of each "
        "action's range. Above a δt of 0.1 s it is scaled by √(0.1 s/δt), so that it moves the "
        "robot no further.",
        ge=0,
        le=2,
    )
    prior_data: tuple[str, ...] = setting(
        (), "Run folders or bags whose episodes are learned from, starting with the first update."
    )
    prior_share: float = setting(
        0.5, "The share of each mini-batch that is sampled from prior_data.", gt=0, lt=1
    )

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
        if name.strip().lower() in TEACHERS:
            return name.strip().lower()
        if name and ":" not in name:
            raise ValueError(f"must be MODULE:FUNCTION, or one of {', '.join(TEACHERS)}")
        return name.strip()

    @model_validator(mode="after")
    def _each_has_an_effect(self) -> Self:
        if self.teacher and not getattr(self, "warmup_time", 0):
            raise ValueError("teacher acts during the warm-up; give warmup_time:=SECONDS")
        if self.prior_share != 0.5 and not self.prior_data:
            raise ValueError("prior_share has no effect without prior_data; leave it out")
        return self


class SACSettings(ReplaySettings):
    """The settings of SAC."""

    implementation = "dt_rl_agent.learners.sac:SAC"

    hidden_sizes: Widths = setting((256, 256), WIDTHS)
    minibatch_size: int = setting(
        256, "The number of samples in each gradient step.", unit="cycles", ge=1, le=10**5
    )
    buffer_size: int = setting(
        1_000_000,
        "The replay buffer's capacity. The buffer must fit in memory.",
        unit="cycles",
        follows_dt="capacity",
        ge=2,
        le=10**9,
    )
    warmup_time: float = setting(
        10.0,
        "The task time at the start of a run during which actions are uniformly random.",
        unit="s",
        ge=0,
        le=10**6,
    )
    tau: float = setting(
        0.005,
        "The fraction by which the target critics move toward the critics at each update.",
        gt=0,
        le=1,
    )

    def in_miniature(self) -> dict[str, Any]:
        return {"buffer_size": 4, "minibatch_size": 2}

    @model_validator(mode="after")
    def _buffer_exceeds_a_minibatch(self) -> Self:
        if self.buffer_size <= self.minibatch_size:
            raise ValueError(
                f"buffer_size {self.buffer_size} must be more than minibatch_size "
                f"{self.minibatch_size}, or no update is ever made"
            )
        return self


class FastSACSettings(ReplaySettings):
    """The settings of fast_sac. Its times are in seconds, and some defaults follow the task."""

    implementation = "dt_rl_agent.learners.sac:SAC"
    takes_images = True
    network_settings = (*LearnerSettings.network_settings, "extrapolate")
    derived = frozenset(
        (*PER_RESPONSE_TIME, "updates_per_second", "minibatch_size", "imitation", "warmup_time")
    )

    gamma: float = setting(0.99, "fast_sac does not use gamma; set horizon instead.", ge=0, le=1)
    learning_rate: float = setting(
        1e-3, "The learning rate of the Adam optimiser.", resumable=True, gt=0, le=1
    )
    hidden_sizes: Widths = setting((64, 64), WIDTHS)
    minibatch_size: int = setting(
        128,
        "The number of samples in each gradient step. If unset, it is 32 with images.",
        unit="cycles",
        ge=2,
        le=10**5,
    )
    horizon: float = setting(
        0.5,
        "The discount's time constant: a reward this far ahead is weighted by 1/e. If unset, it is "
        "an eighth of an episode, or half with demonstrations, within 0.5 to 2 s.",
        unit="s",
        gt=0,
        le=1000,
    )
    n_step_time: float = setting(
        0.08,
        "The length of an n-step return: rewards are summed over this time before bootstrapping "
        "from the critic. If unset, it is 0.25 s with demonstrations.",
        unit="s",
        ge=0,
        le=10,
    )
    noise_time: float = setting(
        0.1,
        "The correlation time of the exploration noise. 0 gives white noise. If unset, it grows "
        "with an arm's delay and lag, as horizon, n_step_time and weight_decay do.",
        unit="s",
        ge=0,
        le=100,
    )
    target_time: float = setting(
        0.25,
        "The time constant with which the target critics follow the critics.",
        unit="s",
        gt=0,
        le=1000,
    )
    updates_per_second: float = setting(
        400.0,
        "Critic updates per second of task time. The policy is updated half as often. If unset, "
        "it is at most 10 a cycle, but 150 with demonstrations, and 40 with images.",
        resumable=True,
        gt=0,
        le=10**4,
    )
    weight_decay: float = setting(
        0.3, "The decoupled weight decay, as in AdamW, of the policy and the critics.", ge=0, le=10
    )
    extrapolate: bool = setting(
        True,
        "Add to the critics' output the return that would follow if the last reward continued, so "
        "that they learn only the difference.",
    )
    imitation: float = setting(
        10.0,
        "The initial weight of the loss for imitating a teacher's or a person's actions. If unset, "
        "it is 100 with images.",
        ge=0,
        le=1000,
    )
    imitation_time: float = setting(
        300.0,
        "The task time in which the imitation weight decays to 1/e. 0 disables imitation.",
        unit="s",
        ge=0,
        le=10**6,
    )
    buffer_time: float = setting(
        3600.0, "The replay buffer's capacity, in task time.", unit="s", ge=1, le=10**7
    )
    warmup_time: float = setting(
        4.0,
        "The task time at the start of a run during which actions are random, or a teacher's. If "
        "unset, it is 8 s with demonstrations.",
        unit="s",
        ge=0,
        le=10**6,
    )

    @property
    def cycle_discount(self) -> float:
        return exp(-self.dt / self.horizon)

    def defaults_for(self, task: TaskFacts) -> dict[str, Any]:
        values = {name: type(self).model_fields[name].default for name in self.derived}
        has_demonstrations = self.teacher or self.prior_data
        if task.episode_time:
            share = task.episode_time / (2 if has_demonstrations else 8)
            values["horizon"] = min(max(share, HORIZONS[0]), HORIZONS[1])
        values["updates_per_second"] = min(
            values["updates_per_second"], UPDATES_PER_CYCLE / self.dt
        )
        if has_demonstrations:
            # The reward may be far ahead, and imitation does much of the early learning.
            values |= {"n_step_time": 0.25, "updates_per_second": 150.0, "warmup_time": 8.0}
        if task.has_images:  # an update takes twenty times as long
            values |= {"updates_per_second": 40.0, "minibatch_size": 32, "imitation": 100.0}
        for name, slope in PER_RESPONSE_TIME.items():
            values[name] = round(values[name] + slope * task.response_time, 3)
        return values

    def in_miniature(self) -> dict[str, Any]:
        return {"buffer_time": 4 * self.dt, "minibatch_size": 2, "updates_per_second": 1 / self.dt}

    @field_validator("gamma")
    @classmethod
    def _is_not_given(cls, gamma: float) -> float:
        if gamma != 0.99:
            raise ValueError("does not apply to fast_sac; give horizon:=SECONDS")
        return gamma


class ActorCriticSettings(LearnerSettings):
    """The settings of the one-step actor-critic."""

    implementation = "dt_rl_agent.learners.actor_critic:ActorCritic"

    learning_rate: float = setting(
        3e-4, "The policy's learning rate, for plain SGD.", resumable=True, gt=0, le=1
    )
    value_learning_rate: float = setting(
        3e-3, "The value network's learning rate, for plain SGD.", gt=0, le=1
    )


class SRMASettings(LearnerSettings):
    """The settings of SRMA."""

    implementation = "dt_rl_agent.learners.srma:SRMA"
    network_settings = ("algorithm", "policy_form", "hidden_sizes", "normalize")

    gamma: float = setting(
        0.97,
        "The discount factor γ per action cycle. A rollout lasts about 2/(1 − γ) cycles.",
        follows_dt="decay",
        tuned_at=0.1,
        gt=0,
        lt=1,
    )
    learning_rate: float = setting(
        0.005, "The step size η of mirror ascent.", resumable=True, gt=0, le=1
    )
    time_limit: Literal["bootstrap", "terminal"] = setting(
        "terminal",
        "How an episode's time limit is treated. SRMA supports only terminal, because it has no "
        "critic to bootstrap from.",
    )
    policy: Literal["gaussian", "cauchy"] = setting(
        "cauchy", "The distribution that actions are sampled from."
    )
    sigma: float = setting(
        0.5,
        "The fixed scale σ of the action distribution, in the action's units.",
        ge=1e-6,
        le=10**6,
    )
    policy_form: Literal["linear", "network"] = setting(
        "linear",
        "The form of the policy's mean. linear: linear in the observation, with a bias. network: "
        "a tanh network.",
    )
    hidden_sizes: Widths = setting((32,), f"{WIDTHS} It applies only to policy_form network.")
    estimator: Literal["recursive", "rpg", "svrpg"] = setting(
        "recursive", "The policy gradient estimator; see docs/learners.md."
    )
    beta: float = setting(
        0.5, "The weight β of the recursive estimator. 1 gives plain mirror ascent.", gt=0, le=1
    )
    rollouts: int = setting(1, "The number of rollouts in each update.", ge=1, le=1000)
    snapshot_rollouts: int = setting(
        10, "The number of rollouts in each snapshot of the svrpg estimator.", ge=1, le=1000
    )
    snapshot_every: int = setting(
        10, "The interval between snapshots of the svrpg estimator.", unit="updates", ge=1, le=10**6
    )
    mirror_p: float = setting(
        2.0,
        "The p of the norm whose ½‖θ‖² defines the Bregman divergence. 2 is Euclidean.",
        ge=1.1,
        le=2,
    )
    max_step: float = setting(
        0.1,
        "The upper limit of ‖η × gradient‖. The step size η is reduced to stay within it.",
        gt=0,
        le=10**9,
    )

    def draw_horizon(self, episode: int) -> Horizon:
        """Sample a rollout's length, so that random truncation supplies √γ of the discount γ.

        A rollout reaches t steps past `first` with probability γ^(t/2). For RPG, `first` is itself
        t or more with probability γ^t.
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


ALGORITHMS: dict[str, type[LearnerSettings]] = {
    "ppo": PPOSettings,
    "sac": SACSettings,
    "fast_sac": FastSACSettings,
    "actor_critic": ActorCriticSettings,
    "srma": SRMASettings,
}
