"""What a run keeps of its real-time stretches, across resumes."""

from dataclasses import dataclass, field
from typing import Any

from dt_rl_core.timing import Timing


@dataclass
class RealTimeRecord:
    earlier: Timing = field(default_factory=Timing)  # from env nodes before the present one
    present: Timing = field(default_factory=Timing)
    cycles: int = 0  # that reached the learner
    updates: int = 0
    age: int = 0  # summed over those cycles: the updates made since the acting weights' own

    @property
    def timing(self) -> Timing:
        return self.earlier + self.present

    def figures(self, dt: float) -> dict[str, Any]:
        cycles = max(self.cycles, 1)
        return {
            "update_ratio": self.updates / cycles,
            "policy_age": self.age / cycles,
            "timing": self.timing.verdict(dt),
        }

    def as_data(self) -> dict[str, Any]:
        counts = {"cycles": self.cycles, "updates": self.updates, "age": self.age}
        return counts | {"timing": self.timing.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "RealTimeRecord":
        counts = (data[name] for name in ("cycles", "updates", "age"))
        return cls(Timing.from_data(data["timing"]), Timing(), *counts)
