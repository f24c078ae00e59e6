"""Read the results in a folder of runs, and average them over seeds, without any checkpoint.

The statistics treat each run as one sample, not each episode.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dt_rl.studies.manifest import MANIFEST_FILE, NO_EFFECT, OF_ONE_RUN, read_manifest
from dt_rl.studies.runs import (
    DAMAGED,
    FINISHED,
    MEASURES,
    NOT_STARTED,
    run_status_of,
    scores_of,
)
from dt_rl.studies.study import Point, run_folder
from dt_rl_agent.run.logs import logged_env_steps, read_returns
from dt_rl_agent.run.summary import read_summary
from dt_rl_core.errors import InputError
from dt_rl_core.intervals import mean_margin, standard_error
from dt_rl_core.migrate import LAST_KEY_OF_A_PLUGIN, LAST_KEYS
from dt_rl_core.settings import dt_rules
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.stored import read_stored
from dt_rl_core.settings.validation import validate

BINS = 50
SMOOTHING = (1, 2, 3, 2, 1)  # the weights of neighbouring bins
TARGET_SHARE = 0.8  # of the way from the lowest first return to the best final one


class SeedResult(NamedTuple):
    """The results of one run."""

    folder: Path
    seed: int | None  # None if it cannot be read
    status: str
    cause: str
    env_steps: int
    measures: dict[str, float]  # empty unless the run finished
    late_fraction: float | None  # only for a real-time run
    late: bool  # δt was not held
    curve: np.ndarray  # the mean return in each of BINS intervals of task time, or NaN


class ConditionResult(NamedTuple):
    """The runs that differ only in their seed."""

    point: Point
    settings: dict[str, Any]
    runs: list[SeedResult]

    @property
    def finished(self) -> list[SeedResult]:
        """The finished runs, which are the only ones in the statistics."""
        return [run for run in self.runs if run.status == FINISHED]


class Results(NamedTuple):
    """Every run of a study, by condition."""

    name: str
    conditions: list[ConditionResult]
    left_out: int  # the number of run folders that the study no longer lists
    unplaced: tuple[SeedResult, ...] = ()  # runs too damaged to tell their condition


def task_time(settings: dict[str, Any]) -> float:
    """Return the seconds that a run's episodes last in total: `env_steps` × `env_period`."""
    return settings["env_steps"] * settings["env_period"]


def read_results(folder: Path) -> Results:
    """Read the results in a study's folder, or in any folder with runs in or below it."""
    if not (folder / MANIFEST_FILE).is_file():
        return _loose_runs(folder)
    manifest = read_manifest(folder)
    conditions = [
        ConditionResult(
            entry.point,
            entry.settings,
            [_read(run_folder(folder, name, seed), seed, entry.settings) for seed in entry.seeds],
        )
        for name, entry in manifest.conditions.items()
        if entry.seeds
    ]
    listed = {run.folder for condition in conditions for run in condition.runs}
    present = {path.parent for path in folder.glob(f"*/seed_*/{PARAMS_FILE}")}
    return Results(manifest.name, conditions, len(present - listed))


def _loose_runs(folder: Path) -> Results:
    """Read runs that have no manifest. The settings in which they differ become the axes."""
    groups: dict[str, ConditionResult] = {}
    damaged: list[SeedResult] = []
    for run in sorted(path.parent for path in folder.rglob("episodes.csv")):
        if not (run / PARAMS_FILE).is_file():
            continue
        try:
            _require_whole_params(run)
            stored = read_stored(run)
        except InputError as error:
            damaged.append(_damaged(run, None, str(error)))
            continue
        settings = stored.model_dump(mode="json", exclude=OF_ONE_RUN | NO_EFFECT)
        group = groups.setdefault(repr(settings), ConditionResult({}, settings, []))
        group.runs.append(_read(run, stored.seed, settings))
    if not groups:
        cause = damaged[0].cause if damaged else "name a sweep's output"
        raise InputError(f"{folder} holds no study and no runs that can be read; {cause}")
    every = [group.settings for group in groups.values()]
    names = dict.fromkeys(name for settings in every for name in settings)
    names.pop("tuned_at", None)  # it follows from the other settings
    axes = [name for name in names if len({as_text(s[name]) for s in every if name in s}) > 1]
    conditions = [
        group._replace(point={axis: group.settings.get(axis) for axis in axes})
        for group in groups.values()
    ]
    return Results(folder.resolve().name, conditions, 0, tuple(damaged))


def _require_whole_params(folder: Path) -> None:
    """Raise if params.yaml is missing or truncated, since a truncated one is often valid YAML.

    Only the keys are scanned, for speed: a study may have thousands of runs.
    """
    path = folder / PARAMS_FILE
    text = path.read_text(errors="replace") if path.is_file() else ""
    keys = dict(re.findall(r"^ {4}(\w+):(.*)\n", text, re.MULTILINE))
    if LAST_KEYS.get(keys.get("algorithm", "").strip(), LAST_KEY_OF_A_PLUGIN) not in keys:
        raise InputError(f"{path} is missing or cut short; restore it")


def _damaged(folder: Path, seed: int | None, cause: str) -> SeedResult:
    curve = np.full(BINS, np.nan)
    return SeedResult(
        folder, seed, DAMAGED, cause, logged_env_steps(folder), {}, None, False, curve
    )


def _read(folder: Path, seed: int, settings: dict[str, Any]) -> SeedResult:
    (status, cause), summary = run_status_of(folder), read_summary(folder)
    curve, measures = np.full(BINS, np.nan), {}
    if status == DAMAGED:
        return _damaged(folder, seed, cause)
    try:
        # A resume needs both files.
        if status != NOT_STARTED and (folder / "checkpoint.pt").exists():
            _require_whole_params(folder)
        if status == FINISHED or (status != NOT_STARTED and logged_env_steps(folder)):
            curve = _curve(*read_returns(folder), task_time(settings))
    except InputError as error:
        return _damaged(folder, seed, str(error))
    if status == FINISHED:
        measures = {name: summary[name] for name in MEASURES}
        measures |= scores_of(folder)
        if isinstance(success := summary.get("final_success"), float):
            measures["final_success"] = success
    timing = summary["timing"] if isinstance(summary.get("timing"), dict) else {}
    return SeedResult(
        folder,
        seed,
        status,
        cause,
        logged_env_steps(folder),
        measures,
        timing.get("late_fraction"),
        timing.get("held_dt") is False,
        curve,
    )


def _curve(times: np.ndarray, returns: np.ndarray, length: float) -> np.ndarray:
    """Return the mean return in each time bin, interpolating bins where no episode ended."""
    bins = np.clip(np.ceil((times / length * BINS).round(9)).astype(int) - 1, 0, BINS - 1)
    counts = np.bincount(bins, minlength=BINS)
    filled = np.flatnonzero(counts)
    means = np.bincount(bins, returns)[filled] / counts[filled]
    return np.interp(np.arange(BINS), filled, means, left=np.nan, right=np.nan)


class Estimate(NamedTuple):
    """A mean over runs, and its uncertainty. A field is None if there are too few runs."""

    mean: float | None = None
    se: float | None = None  # the standard error
    low: float | None = None  # with `high`, the 95% interval from Student's t
    high: float | None = None


def estimate(condition: ConditionResult, measure: str) -> Estimate:
    """Return the mean of a measure over the finished runs, with its uncertainty."""
    values = [run.measures[measure] for run in condition.finished if measure in run.measures]
    if len(values) < 2:
        return Estimate(*values)
    mean, margin = float(np.mean(values)), mean_margin(values)
    return Estimate(mean, standard_error(values), mean - margin, mean + margin)


def values_in_force(condition: ConditionResult) -> dict[str, Any]:
    """Return the settings that depend on δt, after the δt rule.

    Plug-ins are not loaded, so their own settings are left out.
    """
    try:
        settings = validate(condition.settings)
        in_force = dt_rules.values_in_force(settings)
    except InputError:  # its plug-in is not installed here
        return {}
    return {name: in_force[name] for name in dt_rules.formulas(settings)}


def bin_times(condition: ConditionResult) -> np.ndarray:
    """Return the task time at the middle of each bin of a curve."""
    return (np.arange(BINS) + 0.5) / BINS * task_time(condition.settings)


def smoothed(curve: np.ndarray) -> np.ndarray:
    """Return the curve's moving average, with a triangular window of 5 of its 50 bins."""
    known = np.isfinite(curve)
    sums, weights = (
        np.convolve(series, SMOOTHING, "same") for series in (np.nan_to_num(curve), known)
    )
    return np.where(known, sums / np.maximum(weights, 1), np.nan)


def default_target(conditions: list[ConditionResult]) -> float | None:
    """Return a target return that separates fast and slow learners; None if no run finished."""
    done = [condition for condition in conditions if condition.finished]
    if not done:
        return None
    first = min(
        np.mean([run.curve[np.isfinite(run.curve)][0] for run in condition.finished])
        for condition in done
    )
    best = max(estimate(condition, "final_return").mean or 0 for condition in done)
    return float(f"{first + TARGET_SHARE * (best - first):.3g}")


def time_to_target(condition: ConditionResult, target: float | None) -> tuple[float | None, int]:
    """Return the median task time to reach `target`, and how many finished runs reach it.

    The smoothed curves are used. The median is None unless most of the runs reach the target.
    """
    if target is None or not condition.finished:
        return None, 0
    above = (smoothed(run.curve) >= target for run in condition.finished)
    times = [bin_times(condition)[reached].min(initial=np.inf) for reached in above]
    middle = float(np.median(times))
    return (middle if middle < np.inf else None), int(np.isfinite(times).sum())


def mean_curve(curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard error in each time bin, over the runs with data there."""
    known = np.ma.masked_invalid(curves)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))
    return known.mean(axis=0).filled(np.nan), error.filled(np.nan)


def in_words(value: Estimate) -> str:
    """Format a mean and its interval for a table."""
    if value.mean is None:
        return ""
    digits = 0 if abs(value.mean) >= 1000 else 2 if abs(value.mean) >= 0.1 else 5
    interval = (
        f" ({value.low:.{digits}f} to {value.high:.{digits}f})" if value.se is not None else ""
    )
    return f"{value.mean:.{digits}f}{interval}"
