"""The proof that a run held its δt: counts and histograms, of a size that stays fixed."""

from dataclasses import asdict, dataclass, field
from math import ceil, log10
from typing import Any

import numpy as np

BINS_PER_DECADE = 50
EDGES = 1e-6 * 10 ** (np.arange(8 * BINS_PER_DECADE + 1) / BINS_PER_DECADE)  # 1 µs to 100 s
MAX_LATE_FRACTION = 0.01
COUNTS = ("cycles", "late_cycles", "skipped_cycles", "skipped_ticks", "dropped_actions")


@dataclass
class Histogram:
    """Of times in seconds. A percentile is its bin's upper edge: up to 5% high, and never low."""

    counts: list[int] = field(default_factory=lambda: [0] * len(EDGES))
    maximum: float = 0.0

    def add(self, seconds: float) -> None:
        index = ceil(BINS_PER_DECADE * log10(max(seconds, 1e-6) / 1e-6))
        self.counts[min(index, len(EDGES) - 1)] += 1
        self.maximum = max(self.maximum, seconds)

    def percentile(self, percent: float) -> float:
        so_far = np.cumsum(self.counts)
        index = np.searchsorted(100 * so_far, percent * so_far[-1])
        return self.maximum if index == len(EDGES) - 1 else min(float(EDGES[index]), self.maximum)

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        return Histogram(counts, max(self.maximum, other.maximum))


@dataclass
class Timing:
    """See Timing.msg."""

    cycles: int = 0
    late_cycles: int = 0
    skipped_cycles: int = 0
    skipped_ticks: int = 0
    dropped_actions: int = 0
    latency: Histogram = field(default_factory=Histogram)
    period_error: Histogram = field(default_factory=Histogram)

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(*(value + getattr(other, name) for name, value in vars(self).items()))

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Timing":
        times = (Histogram(**data[name]) for name in ("latency", "period_error"))
        return cls(*(data[name] for name in COUNTS), *times)

    @property
    def late_fraction(self) -> float:
        return self.late_cycles / max(self.cycles, 1)

    def held(self, dt: float) -> bool:
        """A run with no cycles has proved nothing."""
        steady = self.period_error.percentile(99) < dt / 2
        return self.cycles > 0 and self.late_fraction < MAX_LATE_FRACTION and steady

    def likely_cause(self, dt: float) -> str:
        """Why δt was not held; empty if it was."""
        if self.held(dt):
            return ""
        if not self.cycles:
            return "no cycle has run"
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
        """As in summary.json and `/diagnostics`."""
        figures: dict[str, Any] = {"held_dt": self.held(dt), "late_fraction": self.late_fraction}
        for name, times in (("latency", self.latency), ("period_error", self.period_error)):
            figures |= {f"{name}_p{percent}": times.percentile(percent) for percent in (50, 99)}
            figures[f"{name}_max"] = times.maximum
        counts = {name: getattr(self, name) for name in COUNTS}
        return figures | counts | {"likely_cause": self.likely_cause(dt)}


def verdict_in_words(verdict: dict[str, Any]) -> str:
    late = f"{verdict['late_fraction']:.2%} of {verdict['cycles']:,} cycles were late"
    lines = [f"δt was held: {late}"]
    if not verdict["held_dt"]:
        lines = [
            f"WARNING: δt WAS NOT HELD: {late}",
            f"likely cause: {verdict['likely_cause']}",
            "`dt-rl check` finds the smallest δt that this machine can hold",
        ]
    for name in ("latency", "period_error"):
        times = (f"{of} {1000 * verdict[f'{name}_{of}']:.2f}" for of in ("p50", "p99", "max"))
        lines.append(f"{name.replace('_', ' ')} (ms): {', '.join(times)}")
    return "\n".join(lines)
