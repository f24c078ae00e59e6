"""What a run keeps of its real-time stretches, across resumes and kills."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from dt_rl_core.files import replacing
from dt_rl_core.timing import Timing

TIMING_FILE = "timing.json"  # the record as of the last logged episode; a checkpoint is older


@dataclass
class RealTimeRecord:
    """The counts behind a run's verdict on δt, and behind its update ratio."""

    earlier: Timing = field(default_factory=Timing)  # from env nodes before the present one
    present: Timing = field(default_factory=Timing)
    cycles: int = 0  # that reached the learner
    updates: int = 0
    age: int = 0  # summed over those cycles: the updates made since the acting weights' own

    @property
    def timing(self) -> Timing:
        """That of the whole run."""
        return self.earlier + self.present

    def figures(self, dt: float) -> dict[str, Any]:
        """For summary.json."""
        cycles = max(self.cycles, 1)
        return {
            "update_ratio": self.updates / cycles,
            "policy_age": self.age / cycles,
            "timing": self.timing.verdict(dt),
        }

    def as_data(self) -> dict[str, Any]:
        """For a checkpoint."""
        counts = {"cycles": self.cycles, "updates": self.updates, "age": self.age}
        return counts | {"timing": self.timing.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "RealTimeRecord":
        """From a checkpoint."""
        counts = (data[name] for name in ("cycles", "updates", "age"))
        return cls(Timing.from_data(data["timing"]), Timing(), *counts)


def write_record(folder: Path, record: RealTimeRecord) -> None:
    """Replaces the folder's timing.json."""
    with replacing(folder / TIMING_FILE) as file:
        file.write(json.dumps(asdict(record), separators=(",", ":")).encode())


def read_record(folder: Path) -> RealTimeRecord | None:
    """None if it is missing, as in format 1, or damaged."""
    try:
        data = json.loads((folder / TIMING_FILE).read_bytes())
        timings = {name: Timing.from_data(data[name]) for name in ("earlier", "present")}
        return RealTimeRecord(**data | timings)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def resumed_record(folder: Path, saved: RealTimeRecord, later_cycles: int) -> RealTimeRecord:
    """From the checkpoint's, and the cycles of the real-time episodes logged after that."""
    logged = read_record(folder)
    record = logged if logged and logged.timing.cycles > saved.timing.cycles else saved
    lost = later_cycles if record is saved else 0
    return replace(record, earlier=record.timing + Timing(unmeasured_cycles=lost), present=Timing())
