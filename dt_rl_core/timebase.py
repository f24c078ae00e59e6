"""Seconds outside, integer nanoseconds inside: in floats, 0.12 // 0.04 is 2."""

from dt_rl_core.errors import InputError

NS_PER_S = 1_000_000_000
MAX_DT = 1.0


def to_ns(seconds: float) -> int:
    return round(seconds * NS_PER_S)


def to_seconds(nanoseconds: int) -> float:
    return nanoseconds / NS_PER_S


def steps_in(seconds: float, period: float) -> int:
    """The fewest steps that last that long."""
    return -(-to_ns(seconds) // to_ns(period))


def steps_per_cycle(dt: float, env_period: float, task: str) -> int:
    """How many env steps one action is held for."""
    if not 0 < dt <= MAX_DT:
        raise InputError(f"dt {dt} is not a time in seconds above 0 and at most {MAX_DT:g}")
    period = to_ns(env_period)
    steps, rest = divmod(to_ns(dt), period)
    if rest or not steps:
        nearest = " or ".join(f"{to_seconds(n * period):g}" for n in (steps, steps + 1) if n)
        raise InputError(
            f"dt {dt} s is not a multiple of {task}'s {env_period:g} s step; try {nearest}"
        )
    return steps
