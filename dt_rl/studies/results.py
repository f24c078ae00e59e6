"""What a folder of runs holds, read from text files alone: no checkpoint is opened."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dt_rl.studies.manifest import MANIFEST_FILE, NO_EFFECT, OF_ONE_RUN, read_manifest
from dt_rl.studies.runs import FAILED, FINISHED, NOT_STARTED, standing
from dt_rl.studies.study import Point, run_folder
from dt_rl_agent.run.episodes import logged_env_steps, read_returns
from dt_rl_agent.run.summary import read_summary
from dt_rl_core.errors import InputError
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.stored import PARAMS_FILE, read_stored

MEASURES = ("average_return", "final_return")
BINS = 50


class RunResult(NamedTuple):
    folder: Path
    seed: int
    status: str
    cause: str
    env_steps: int
    measures: dict[str, float]  # of a finished run
    late_fraction: float | None  # in real time
    late: bool  # δt was not held
    curve: np.ndarray  # the mean return in each of BINS stretches of task time, or NaN


class ConditionResult(NamedTuple):
    point: Point
    settings: dict[str, Any]
    runs: list[RunResult]

    @property
    def finished(self) -> list[RunResult]:
        return [run for run in self.runs if run.status == FINISHED]


class Results(NamedTuple):
    name: str
    conditions: list[ConditionResult]
    left_out: int  # run folders that the study no longer lists


def task_time(settings: dict[str, Any]) -> float:
    return settings["env_steps"] * settings["env_period"]


def read_results(folder: Path) -> Results:
    """Of a study's folder, or of any folder with runs in or below it."""
    if not (folder / MANIFEST_FILE).is_file():
        return Results(folder.resolve().name, list(_loose_runs(folder)), 0)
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


def _loose_runs(folder: Path) -> Iterator[ConditionResult]:
    """Groups runs by their settings. The axes are the settings in which they differ."""
    groups: dict[str, ConditionResult] = {}
    for run in sorted(path.parent for path in folder.rglob("episodes.csv")):
        if not (run / PARAMS_FILE).is_file():
            continue
        stored = read_stored(run)
        settings = stored.model_dump(mode="json", exclude=OF_ONE_RUN | NO_EFFECT)
        group = groups.setdefault(repr(settings), ConditionResult({}, settings, []))
        group.runs.append(_read(run, stored.seed, settings))
    if not groups:
        raise InputError(f"{folder} holds no study and no runs; name a sweep's output")
    every = [group.settings for group in groups.values()]
    names = dict.fromkeys(name for settings in every for name in settings)
    axes = [name for name in names if len({as_text(s[name]) for s in every if name in s}) > 1]
    for group in groups.values():
        yield group._replace(point={axis: group.settings.get(axis) for axis in axes})


def _read(folder: Path, seed: int, settings: dict[str, Any]) -> RunResult:
    (status, cause), summary = standing(folder), read_summary(folder)
    curve, measures = np.full(BINS, np.nan), {}
    try:
        if status == FINISHED or (status != NOT_STARTED and logged_env_steps(folder)):
            curve = _curve(*read_returns(folder), task_time(settings))
    except InputError as error:
        status, cause = FAILED, str(error)
    if status == FINISHED:
        measures = {name: summary[name] for name in MEASURES}
    timing = summary.get("timing", {})
    return RunResult(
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
    """A stretch in which no episode ended lies on the line between its neighbours."""
    bins = np.clip(np.ceil((times / length * BINS).round(9)).astype(int) - 1, 0, BINS - 1)
    counts = np.bincount(bins, minlength=BINS)
    filled = np.flatnonzero(counts)
    means = np.bincount(bins, returns)[filled] / counts[filled]
    return np.interp(np.arange(BINS), filled, means, left=np.nan, right=np.nan)
