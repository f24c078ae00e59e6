"""The δt rules, which adapt values that were tuned at one δt to the run's δt (Farrahi 2021)."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import LearnerSettings
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.schema import learner_model
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import to_ns


class Formula(NamedTuple):
    """How a tuned value changes with δt, in words and as a function."""

    text: str
    apply: Callable[[Any, int, int], Any]  # (value, dt, base_dt), with the times in nanoseconds


AS_GIVEN = Formula("as given", lambda value, dt, base: value)
# Scale a count of cycles so that it covers the same task time.
SAME_TIME = Formula(
    "× base_dt/dt",
    lambda size, dt, base: max(1, size * base // dt) if isinstance(size, int) else size * base / dt,
)
# Scale a decay factor so that it has the same horizon in seconds.
SAME_HORIZON = Formula("x^(dt/base_dt)", lambda decay, dt, base: decay ** (dt / base))
# Eq. 5.1. Shorter cycles keep the tuned value: a longer horizon in steps adds variance.
NO_LONGER_HORIZON = Formula(
    "min(x, x^(dt/base_dt))", lambda decay, dt, base: min(decay, decay ** (dt / base))
)

# Scale a per-cycle amount so that the amount per second stays the same.
SAME_RATE = Formula("× dt/base_dt", lambda amount, dt, base: type(amount)(amount * dt / base))

# The formulas, by a field's `follows_dt` and then the run's `dt_rule`. With no entry, the value is
# not changed.
RULES = {
    "cycles": dict.fromkeys(("aware", "scaled", "batch_only"), SAME_TIME),
    "capacity": dict.fromkeys(("aware", "scaled", "batch_only", "baseline"), SAME_TIME),
    "decay": dict.fromkeys(("aware", "scaled"), SAME_HORIZON),  # eq. 8.1; AS_GIVEN is eq. 8.2
    "short_decay": {"aware": NO_LONGER_HORIZON, "scaled": SAME_HORIZON},
    "per_cycle": dict.fromkeys(("aware", "scaled"), SAME_RATE),
}


def formulas(settings: Settings) -> dict[str, Formula]:
    """Return the formula of the run's `dt_rule` for each setting that depends on δt."""
    return {
        name: RULES[rule].get(settings.dt_rule, AS_GIVEN)
        for name, field in type(settings).model_fields.items()
        if (rule := about(field).follows_dt)
    }


def scale_to_dt(settings: Settings) -> LearnerSettings:
    """Return the learner's settings, with each tuned value adapted to the run's δt."""
    model, values = learner_model(settings.algorithm), values_in_force(settings)
    return model(**{name: values[name] for name in model.model_fields})


def values_in_force(settings: Settings, mode: str = "python") -> dict[str, Any]:
    """Return every setting's value after the δt rule. `mode` is that of pydantic's `model_dump`."""
    changed = {
        name: formula.apply(
            getattr(settings, name), to_ns(settings.dt), to_ns(settings.tuned_dt(name))
        )
        for name, formula in formulas(settings).items()
    }
    changed |= {"base_dt": settings.base_dt or _main_tuned_dt(settings), "tuned_at": ""}
    try:
        return validate(settings.model_dump() | changed).model_dump(mode=mode)
    except InputError as error:
        raise InputError(
            f"after dt_rule {settings.dt_rule} at dt {settings.dt:g} s, {error}; "
            "change the given value, or dt"
        ) from None


def _main_tuned_dt(settings: Settings) -> float:
    """Return the δt at which the first non-default value was tuned, or else the defaults' δt."""
    fields, names = type(settings).model_fields, list(formulas(settings))
    chosen = [name for name in names if getattr(settings, name) != fields[name].default]
    return next(map(settings.tuned_dt, chosen + names), settings.dt)
