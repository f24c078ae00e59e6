"""Time in integer nanoseconds, and the statistics that show whether a run held its δt.

Users see seconds. Internally, floats would give wrong counts: 0.12 // 0.04 is 2.
"""

from dataclasses import asdict, dataclass, field, replace
from math import ceil, log10
from typing import Any

import numpy as np

from dt_rl_core.errors import InputError

NS_PER_S = 1_000_000_000
MAX_DT = 1.0
ROUNDING = 1e-5  # relative tolerance, for a time that was typed with six digits
BINS_PER_DECADE = 50
EDGES = 1e-6 * 10 ** (np.arange(8 * BINS_PER_DECADE + 1) / BINS_PER_DECADE)  # 1 µs to 100 s
MAX_LATE_FRACTION = 0.01
COUNTS = ("cycles", "late_cycles", "skipped_cycles", "skipped_ticks", "dropped_actions")
TIMES = ("latency", "period_error", "sensor_age", "frame_age")


def to_ns(seconds: float) -> int:
    """Convert seconds to whole nanoseconds."""
    return round(seconds * NS_PER_S)


def to_seconds(nanoseconds: int) -> float:
    """Convert nanoseconds to seconds."""
    return nanoseconds / NS_PER_S


def whole_steps(seconds: float, period: float) -> int:
    """Return `seconds / period` if that is a whole number, or else 0.

    A small error is tolerated, because a period such as 1/240 s has no exact decimal form.
    """
    steps = round(seconds / period)
    return steps if abs(seconds / period - steps) <= min(ROUNDING * steps, 0.01) else 0


def steps_in(seconds: float, period: float) -> int:
    """Return the fewest steps of `period` that last at least `seconds`."""
    return whole_steps(seconds, period) or ceil(seconds / period)


def step_dividing(dt: float, longest: float) -> float:
    """Return the longest env step that divides δt and is no longer than `longest`."""
    return longest if whole_steps(dt, longest) else float(f"{dt / steps_in(dt, longest):.12g}")


def steps_per_cycle(dt: float, env_period: float, task: str, way_out: str = "") -> int:
    """Return the env steps in one action cycle; raise an InputError if they do not divide δt."""
    if not 0 < dt <= MAX_DT:
        raise InputError(f"dt {dt} is not a time in seconds above 0 and at most {MAX_DT:g}")
    if steps := whole_steps(dt, env_period):
        return steps
    fewer = int(dt / env_period)
    nearest = " or ".join(f"{count * env_period:g}" for count in (fewer, fewer + 1) if count)
    raise InputError(
        f"dt {dt:g} s is not a multiple of {task}'s {env_period:g} s step; try {nearest}{way_out}"
    )


@dataclass
class Histogram:
    """A histogram of times in seconds, with logarithmic bins.

    A percentile is its bin's upper edge, so it is up to 5% too high, and never too low.
    """

    counts: list[int] = field(default_factory=lambda: [0] * len(EDGES))
    maximum: float = 0.0

    def add(self, seconds: float) -> None:
        """Add one time to the histogram."""
        index = ceil(BINS_PER_DECADE * log10(max(seconds, 1e-6) / 1e-6))
        self.counts[min(index, len(EDGES) - 1)] += 1
        self.maximum = max(self.maximum, seconds)

    def percentile(self, percent: float) -> float:
        """Return the time that `percent` percent of the samples do not exceed."""
        so_far = np.cumsum(self.counts)
        index = np.searchsorted(100 * so_far, percent * so_far[-1])
        return self.maximum if index == len(EDGES) - 1 else min(float(EDGES[index]), self.maximum)

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        return Histogram(counts, max(self.maximum, other.maximum))


@dataclass
class Timing:
    """The timing statistics of a real-time run. See Timing.msg."""

    cycles: int = 0
    late_cycles: int = 0
    skipped_cycles: int = 0
    skipped_ticks: int = 0
    dropped_actions: int = 0
    latency: Histogram = field(default_factory=Histogram)
    period_error: Histogram = field(default_factory=Histogram)
    sensor_age: Histogram = field(default_factory=Histogram)  # age of the robot's observed state
    unmeasured_cycles: int = 0  # cycles of logged episodes whose timing was lost
    prioritized_cycles: int = 0  # cycles in which both nodes had real-time priority
    slow_steps: int = 0  # env steps in which the task used up most of its period
    # The age of the observed camera frames. It is reported, but is no part of the verdict.
    frame_age: Histogram = field(default_factory=Histogram)

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(*(value + getattr(other, name) for name, value in vars(self).items()))

    def as_data(self) -> dict[str, Any]:
        """Return the statistics as plain data, for a checkpoint."""
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Timing":
        """Rebuild the statistics from `as_data`. Format 1 lacks some fields; they get defaults."""
        times: dict[str, Any] = {name: Histogram(**data[name]) for name in TIMES if name in data}
        return cls(**data | times)

    @property
    def late_fraction(self) -> float:
        """The share of cycles whose action came too late."""
        return self.late_cycles / max(self.cycles, 1)

    def held(self, dt: float) -> bool:
        """Return whether δt was held: few late cycles, a steady period and fresh sensor data.

        With no cycles the result is False. Unmeasured cycles count as late.
        """
        steady = self.period_error.percentile(99) < dt / 2
        fresh = self.sensor_age.percentile(99) < dt
        unproved, lost = self.late_cycles + self.unmeasured_cycles, self.unmeasured_cycles
        in_time = unproved / max(self.cycles + lost, 1) < MAX_LATE_FRACTION
        return self.cycles > 0 and in_time and steady and fresh

    def failed_test(self, dt: float) -> str:
        """Describe each test of `held` that failed, or return "" if none did."""
        failed = [
            f"the {name} was {1000 * time:.2f} ms (p99), and must be under {1000 * limit:g} ms"
            for name, time, limit in (
                ("period error", self.period_error.percentile(99), dt / 2),
                ("sensor age", self.sensor_age.percentile(99), dt),
            )
            if time >= limit
        ]
        if not (failed or self.held(dt)) or self.late_fraction >= MAX_LATE_FRACTION:
            late = f"{self.late_fraction:.2%} of {self.cycles:,} cycles were late"
            lost = self.unmeasured_cycles
            failed.insert(0, late + (f", and {lost:,} more are unmeasured" if lost else ""))
        return "; ".join(failed)

    def likely_cause(self, dt: float) -> str:
        """Return the likely reason that δt was not held, or "" if it was held."""
        if self.held(dt):
            return ""
        if replace(self, unmeasured_cycles=0).held(dt) or self.unmeasured_cycles > self.cycles == 0:
            return f"the timing of {self.unmeasured_cycles:,} logged cycles was lost in a kill"
        if not self.cycles:
            return "no cycle has run"
        if (age := self.sensor_age.percentile(99)) >= dt:
            return (
                f"the robot's sensor data were up to {1000 * age:.0f} ms old (p99), which is over "
                "δt: its joint states, odometry or other sensors come too seldom, or late"
            )
        if (
            self.slow_steps > MAX_LATE_FRACTION * self.cycles
            and 2 * self.slow_steps > self.late_cycles
        ):
            return (
                f"the task's step took most of env_period, or more, {self.slow_steps:,} times; "
                "it must not wait or sleep, since the env node's timer paces it"
            )
        unanswered = self.late_cycles - self.skipped_cycles
        if self.late_fraction >= MAX_LATE_FRACTION and unanswered > 2 * self.skipped_cycles:
            return (
                f"{unanswered:,} actions did not come within their cycle: "
                "the agent was paused or short of processor time, or its link is slow"
            )
        return (
            f"the env node's timer woke late, and skipped {self.skipped_ticks:,} ticks: "
            "the machine is busy, or the task's step takes longer than env_period"
        )

    def verdict(self, dt: float) -> dict[str, Any]:
        """Return the figures for summary.json and `/diagnostics`.

        `held_dt` is None if no cycle has run.
        """
        held = self.held(dt) if self.cycles or self.unmeasured_cycles else None
        figures: dict[str, Any] = {"held_dt": held, "late_fraction": self.late_fraction}
        for name in (*TIMES[:2], *(age for age in TIMES[2:] if any(getattr(self, age).counts))):
            times = getattr(self, name)
            figures |= {f"{name}_p{percent}": times.percentile(percent) for percent in (50, 99)}
            figures[f"{name}_max"] = times.maximum
        figures |= {name: getattr(self, name) for name in COUNTS}
        figures["realtime_priority"] = self.prioritized_cycles == self.cycles > 0
        if self.unmeasured_cycles:
            figures["unmeasured_cycles"] = self.unmeasured_cycles
        return figures | {
            "failed_test": self.failed_test(dt),
            "likely_cause": self.likely_cause(dt),
        }


def verdict_in_words(verdict: dict[str, Any]) -> str:
    """Format the result of `Timing.verdict` for the terminal."""
    if verdict["held_dt"] is None:
        return "no cycle has run, so there is no verdict on δt"
    late = f"{verdict['late_fraction']:.2%} of {verdict['cycles']:,} cycles were late"
    if "unmeasured_cycles" in verdict:
        late += f", and {verdict['unmeasured_cycles']:,} more are unmeasured"
    lines = [f"δt was held: {late}"]
    if not verdict["held_dt"]:
        lines = [
            f"WARNING: δt WAS NOT HELD: {verdict['failed_test']}",
            f"likely cause: {verdict['likely_cause']}",
            "`dt-rl check` finds the smallest δt that this machine can hold",
        ]
    for name in (name for name in TIMES if f"{name}_max" in verdict):
        times = (f"{of} {1000 * verdict[f'{name}_{of}']:.2f}" for of in ("p50", "p99", "max"))
        lines.append(f"{name.replace('_', ' ')} (ms): {', '.join(times)}")
    return "\n".join(lines)
