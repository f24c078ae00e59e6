"""The δt rules: from values tuned at `base_dt` to those in force at `dt` (Farrahi 2021)."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import to_ns


class Formula(NamedTuple):
    text: str
    apply: Callable[[Any, int, int], Any]  # (value, dt, base_dt), with the times in nanoseconds


AS_GIVEN = Formula("as given", lambda value, dt, base: value)
# A batch keeps the same stretch of task time.
SAME_TIME = Formula("× base_dt/dt", lambda size, dt, base: max(1, size * base // dt))
# A decay keeps the same horizon in seconds.
SAME_HORIZON = Formula("x^(dt/base_dt)", lambda decay, dt, base: decay ** (dt / base))
# Eq. 5.1. Shorter cycles keep the tuned value: a longer horizon in steps adds variance.
NO_LONGER_HORIZON = Formula(
    "min(x, x^(dt/base_dt))", lambda decay, dt, base: min(decay, decay ** (dt / base))
)

PPO_SIZE = {"aware": SAME_TIME, "scaled": SAME_TIME, "batch_only": SAME_TIME}
PPO_DECAY = {"aware": NO_LONGER_HORIZON, "scaled": SAME_HORIZON}
SAC_DECAY = {"aware": SAME_HORIZON, "scaled": SAME_HORIZON}  # eq. 8.1; as given is eq. 8.2
ALWAYS_SAME_TIME = PPO_SIZE | {"baseline": SAME_TIME}

# algorithm → setting → dt_rule → formula. What is missing stays as given.
RULES = {
    "ppo": {
        "batch_size": PPO_SIZE,
        "minibatch_size": PPO_SIZE,
        "gamma": PPO_DECAY,
        "gae_lambda": PPO_DECAY,
    },
    "sac": {"gamma": SAC_DECAY, "buffer_size": ALWAYS_SAME_TIME},
    "actor_critic": {"gamma": SAC_DECAY},
    "srma": {"gamma": SAC_DECAY},
}


def formulas(settings: Settings) -> dict[str, Formula]:
    """For each setting that can follow δt, the formula of the chosen rule."""
    rules = RULES.get(settings.algorithm, {})
    return {name: rule.get(settings.dt_rule, AS_GIVEN) for name, rule in rules.items()}


def scale_to_dt(settings: Settings) -> Settings:
    dt, base = to_ns(settings.dt), to_ns(settings.base_dt)
    changed = {
        name: formula.apply(getattr(settings, name), dt, base)
        for name, formula in formulas(settings).items()
    }
    try:
        return validate(settings.model_dump() | changed)
    except InputError as error:
        raise InputError(
            f"after dt_rule {settings.dt_rule} at dt {settings.dt:g} s, {error}; "
            "change the given value, or dt"
        ) from None
