"""A run's real-time statistics, which are kept across resumes and kills."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from dt_rl_core.files import replacing
from dt_rl_core.timing import Timing

TIMING_FILE = "timing.json"  # written after every episode, so it can be newer than the checkpoint


@dataclass
class RealTimeRecord:
    """The counts from which a run's verdict on δt and its update ratio are computed."""

    earlier: Timing = field(default_factory=Timing)  # from before the last resume
    present: Timing = field(default_factory=Timing)
    cycles: int = 0  # the cycles that reached the learner
    updates: int = 0
    age: int = 0  # the sum over cycles of how many updates the acting policy was behind the learner

    @property
    def timing(self) -> Timing:
        """The timing statistics of the whole run."""
        return self.earlier + self.present

    def figures(self, dt: float) -> dict[str, Any]:
        """Return the update ratio, the mean policy age and the verdict, for summary.json."""
        cycles = max(self.cycles, 1)
        return {
            "update_ratio": self.updates / cycles,
            "policy_age": self.age / cycles,
            "timing": self.timing.verdict(dt),
        }

    def as_data(self) -> dict[str, Any]:
        """Return the record as plain data, for a checkpoint."""
        counts = {"cycles": self.cycles, "updates": self.updates, "age": self.age}
        return counts | {"timing": self.timing.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "RealTimeRecord":
        """Rebuild a record from the output of `as_data`."""
        counts = (data[name] for name in ("cycles", "updates", "age"))
        return cls(Timing.from_data(data["timing"]), Timing(), *counts)


def write_record(folder: Path, record: RealTimeRecord) -> None:
    """Replace the folder's timing.json."""
    with replacing(folder / TIMING_FILE) as file:
        file.write(json.dumps(asdict(record), separators=(",", ":")).encode())


def read_record(folder: Path) -> RealTimeRecord | None:
    """Return the record in timing.json, or None if it is damaged or missing, as in format 1."""
    try:
        data = json.loads((folder / TIMING_FILE).read_bytes())
        timings = {name: Timing.from_data(data[name]) for name in ("earlier", "present")}
        return RealTimeRecord(**data | timings)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def resumed_record(folder: Path, saved: RealTimeRecord, later_cycles: int) -> RealTimeRecord:
    """Return the record to resume with: timing.json if it is newer, or else the checkpoint's.

    `later_cycles` counts the real-time cycles that were logged after the checkpoint. If the
    checkpoint's record is used, they count as unmeasured.
    """
    logged = read_record(folder)
    record = logged if logged and logged.timing.cycles > saved.timing.cycles else saved
    lost = later_cycles if record is saved else 0
    return replace(record, earlier=record.timing + Timing(unmeasured_cycles=lost), present=Timing())
