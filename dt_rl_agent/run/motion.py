"""A run's records of its robot: events.csv, its recent motion, and the safety filter's counts."""

import csv
from collections import Counter, deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dt_rl_agent.run.plots import new_figure, save
from dt_rl_core.errors import InputError
from dt_rl_core.files import replacing, spreadsheet_text
from dt_rl_core.records import Axes, RobotReport, Spec, pack_arrays, split_motion, unpack_arrays

EVENTS_FILE, MOTION_FILE, TICKS_FILE = "events.csv", "motion.png", "motion.npz"
SHOWN, KEPT = 20.0, 60.0  # seconds of motion in the picture, and in TICKS_FILE


class Motion(NamedTuple):
    """A robot's commands and positions. Each array has a row for each control tick."""

    times: np.ndarray
    positions: np.ndarray
    commands: np.ndarray  # velocities, after the safety filter and any speed slider
    setpoints: np.ndarray  # has no columns unless the driver takes positions

    @classmethod
    def of_rows(cls, rows: np.ndarray, axes: Axes) -> "Motion":
        """Return the motion in the rows of robot reports."""
        times, positions, _, commands, setpoints = split_motion(rows, axes)
        return cls(times, positions, commands, setpoints)


def write_motion(path: Path, motion: Motion) -> None:
    """Write a motion to a file."""
    with replacing(path) as file:
        file.write(pack_arrays(motion._asdict()))


def read_motion(path: Path) -> Motion:
    """Read the file that `write_motion` wrote."""
    if (arrays := unpack_arrays(path.read_bytes())).keys() != set(Motion._fields):
        raise InputError(f"{path} is damaged")
    return Motion(**arrays)


class MotionRecord:
    """A collector of the control loop's reports."""

    def __init__(self, folder: Path, spec: Spec, counts: dict[str, Any]) -> None:
        # Counts of the control ticks that followed the task, and that the safety filter limited or
        # overrode. `by_limit` splits the last count by the limit that was in the way.
        self.counts: dict[str, Any] = {"ticks": 0, "limited": 0, "overridden": 0, "by_limit": {}}
        self.counts |= counts
        self._forces = np.empty((0, 2))  # the recent times and forces
        self._peak_force = 0.0
        self._folder, self._axes = folder, spec.axes
        self._speed_limit = spec.settings.get("speed_limit", 1.0)
        self._recent: deque[np.ndarray] = deque()
        self._extremes: np.ndarray | None = None  # the minimum and the maximum of each column
        if not (folder / EVENTS_FILE).exists():
            self._append(["utc", "time", "episode", "event", "cause"])

    def add(self, report: RobotReport, episode: int) -> None:
        """Append a report's events to events.csv, and update the counts and the recent motion."""
        for stamp, time, kind, cause in report.events:
            when = datetime.fromtimestamp(stamp, UTC).isoformat(timespec="milliseconds")
            self._append([when, f"{time:.3f}", episode, kind, spreadsheet_text(cause)])
        counts = self.counts
        self.counts = {
            "ticks": counts["ticks"] + report.followed,
            "limited": counts["limited"] + report.limited,
            "overridden": counts["overridden"] + report.overridden,
            "by_limit": dict(Counter(counts["by_limit"]) + Counter(report.overrides)),
        }
        if len(report.forces):
            forces = np.vstack([self._forces, report.forces])
            self._forces = forces[forces[:, 0] >= forces[-1, 0] - SHOWN]
            self._peak_force = max(self._peak_force, report.forces[:, 1].max().item())
        if len(motion := report.motion):
            self._recent.append(motion)
            while self._recent[0][-1, 0] < motion[-1, 0] - KEPT:
                self._recent.popleft()
            every = motion if self._extremes is None else np.vstack([motion, self._extremes])
            self._extremes = np.array([every.min(0), every.max(0)])

    def figures(self) -> dict[str, Any]:
        """Return the shares of ticks that the filter limited and overrode, for summary.json."""
        counts, ticks = self.counts, max(self.counts["ticks"], 1)
        figures = {name: counts[name] / ticks for name in ("limited", "overridden")}
        by_limit = Counter(counts["by_limit"]).most_common()
        figures["overridden_by"] = {name: count / ticks for name, count in by_limit}
        return {"filter": {"ticks": counts["ticks"]} | figures}

    def save_ticks(self) -> None:
        """Write the recent motion, which `dt-rl identify` can fit a model to."""
        if self._recent and self._axes:
            motion = Motion.of_rows(np.vstack(self._recent), self._axes)
            write_motion(self._folder / TICKS_FILE, motion)

    def plot(self) -> None:
        """Write motion.png: recent positions, velocities and force, with limits and ranges."""
        if self._extremes is None or not self._axes:
            return
        robot, motion = self._axes, np.vstack(self._recent)
        motion = motion[motion[:, 0] >= motion[-1, 0] - SHOWN]
        times, positions, speeds, commands, setpoints = split_motion(motion, robot)
        _, position_range, speed_range, *_ = split_motion(self._extremes, robot)
        names, speed_names = robot.positions, robot.velocities
        rows = len(names) + bool(robot.max_force)
        height = 1.2 + 1.3 * rows
        figure = new_figure(11, height, None)  # automatic layout would double the drawing time
        figure.subplots_adjust(0.07, 0.55 / height, 0.99, 1 - 0.65 / height, 0.16, 0.12)
        axes = figure.subplots(rows, 2, sharex=True, squeeze=False)
        for index, (left, right) in enumerate(axes[: len(names)]):
            commanded = setpoints[:, index] if setpoints.size else None
            _draw(
                left,
                names[index],
                times,
                positions[:, index],
                commanded,
                position_range[:, index],
                robot.limits[index],
            )
            if index < len(speed_names):
                top = self._speed_limit * robot.max_speeds[index]
                shown = speeds[:, index], commands[:, index], speed_range[:, index]
                _draw(right, speed_names[index], times, *shown, [-top, top])
            else:
                right.set_visible(False)
        if robot.max_force:
            times, forces = self._forces.T
            peak = np.array([0, self._peak_force])
            _draw(
                axes[-1, 0], "force on the tool (N)", times, forces, None, peak, [robot.max_force]
            )
            axes[-1, 1].set_visible(False)
        for column, title in zip(axes.T, ("position", "velocity"), strict=True):
            column[0].set_title(title)
            lowest = [plot for plot in column if plot.get_visible()][-1]
            lowest.set_xlabel("time on the control loop (s)")
            lowest.tick_params(labelbottom=True)
        figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="upper center", ncols=4)
        save(figure, self._folder / MOTION_FILE)

    def _append(self, row: list) -> None:
        with (self._folder / EVENTS_FILE).open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(row)


def _draw(
    axes: Any,
    name: str,
    times: np.ndarray,
    measured: np.ndarray,
    commanded: np.ndarray | None,
    extremes: np.ndarray,
    limits: list[float],
) -> None:
    axes.axhspan(*extremes, color="C0", alpha=0.12, lw=0, label="range since the last start")
    axes.plot(times, measured, lw=1.4, label="measured")
    if commanded is not None:
        axes.plot(times, commanded, lw=0.7, color="C1", label="commanded")
    for index, limit in enumerate(limits):
        axes.axhline(limit, color="C3", ls="--", lw=1, label=None if index else "limit")
    axes.set_ylabel(name, fontsize=8, parse_math=False)
