"""Expand a study file into checked conditions, each of which is run with every seed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from dt_rl.experiments import read_experiment, settings_from, with_stated_step
from dt_rl.studies.study_file import StudyFile
from dt_rl_core.errors import InputError, SettingError
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.params_file import Section, merge
from dt_rl_core.settings.run import task_name
from dt_rl_core.settings.schema import OWNERS, shipped_fields
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import validate
from dt_rl_env.loading import is_own_env

VARIANT = "variant"
MAX_FOLDER_NAME = 150

Point = dict[str, Any]  # a condition's value on each of the study's axes


class Condition(NamedTuple):
    """One point of a study's grid, with its checked settings."""

    point: Point
    settings: RunConfig
    seeds: tuple[int, ...] = ()  # its own, instead of the study's

    @property
    def name(self) -> str:
        """The condition's folder name, which does not depend on the other conditions."""
        words = (f"{axis}={as_text(value)}" for axis, value in sorted(self.point.items()))
        name = quote(",".join(words).replace(" ", "_"), safe="=,") or "all"
        if len(name) <= MAX_FOLDER_NAME:
            return name
        return f"{name[:MAX_FOLDER_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


class Study(NamedTuple):
    """A study's conditions, and the seeds that each is run with."""

    name: str
    conditions: list[Condition]
    seeds: list[int]
    own_mode: str  # the mode that the experiment uses outside a study


def label(point: Point) -> str:
    """Return a readable label for a condition."""
    words = (
        value if axis == VARIANT else f"{axis} {as_text(value)}" for axis, value in point.items()
    )
    return ", ".join(words) or "all runs"


def run_folder(output: Path, condition: str, seed: int) -> Path:
    """Return the folder of one run of a study."""
    return output / condition / f"seed_{seed}"


def expand(file: StudyFile, sections: list[Section] | None = None) -> Study:
    """Build and check every condition, so that any mistake shows before the first run starts.

    `sections` are those of the experiment, if it has been read already.
    """
    sections = read_experiment(file.experiment) if sections is None else sections
    first = next(iter(file.variants.values()), {}) | {k: v[0] for k, v in file.grid.items()}
    named = {name: first[name] for name in OWNERS if name in first}  # they may be plug-ins
    own = merge(sections, overrides=named | file.settings | file.overrides)
    if replaced := sorted(own.keys() & {"seed", "output", "resume"}):
        logger.info(f"note: the study replaces the experiment's {' and '.join(replaced)}")
    conditions: list[Condition] = []
    point_of: dict[object, Point] = {}
    with _each_note_once():
        for variant, values in product(file.variants or [""], product(*file.grid.values())):
            typed = dict(zip(file.grid, values, strict=True))
            point: Point = {VARIANT: variant} if variant else {}
            parts = [file.settings, file.variants.get(variant, {}), typed, file.overrides]
            given = {name: value for part in parts for name, value in part.items()}
            if "mode" not in given and _is_simulated(own | given):
                given["mode"] = "direct"
                if as_text(own.get("mode")).lower() == "realtime":
                    logger.info(
                        "note: runs are in mode direct; mode:=realtime keeps the experiment's own"
                    )
            try:
                of_a_run = given | {"seed": 0, "output": "", "resume": ""}
                adaptable, tuned_at = _origins(parts, typed)
                of_a_run = ({"tuned_at": tuned_at} if tuned_at else {}) | of_a_run
                settings = with_stated_step(settings_from(sections, of_a_run, adaptable))
            except InputError as error:
                problem = f"{error}{_comma_hint(file.grid, error)}"
                raise InputError(f"{file.path}, {label(point | typed)}: {problem}") from None
            dumped = settings.model_dump(mode="json")
            condition = Condition(point | {name: dumped[name] for name in typed}, settings)
            for identity in (condition.name.lower(), settings):
                if identity in point_of:
                    raise InputError(
                        f"{file.path}: {label(point_of[identity])} and {label(condition.point)} "
                        "are the same; keep one"
                    )
                point_of[identity] = condition.point
            conditions.append(condition)
    mode = as_text((own | file.settings | file.overrides).get("mode", "lockstep")).lower()
    return Study(file.path.stem, conditions, file.seeds, mode)


def _origins(
    parts: list[dict[str, Any]], grid: dict[str, Any]
) -> tuple[set[str], dict[str, float]]:
    """Return the settings that may be adapted to δt, and the δt that some of them were tuned at.

    A later part overrides an earlier one. A value that stands beside a `dt` suits that δt, so it is
    adapted only if a later part gives another. The grid's values suit the experiment's δt.
    """
    source = {name: part for part in parts for name in part}
    beside_dt = {name: part for name, part in source.items() if "dt" in part and part is not grid}
    fixed = {name for name, part in beside_dt.items() if part is source["dt"]}
    tuned_at = {
        name: validate({"dt": part["dt"]}).dt
        for name, part in beside_dt.items()
        if name not in fixed
        and (name not in shipped_fields() or about(shipped_fields()[name]).follows_dt)
    }
    return source.keys() - fixed - {"dt", "env_period", "safety_filter"} | {"env_steps"}, tuned_at


def _comma_hint(grid: dict[str, list[Any]], error: InputError) -> str:
    """Return a hint if a decimal comma may have split a grid value, as in [0,9] for 0.9."""
    name = error.setting if isinstance(error, SettingError) else ""
    axis = grid.get(name, [])
    whole = len(axis) > 1 and all(as_text(value).isdigit() for value in axis)
    if whole and getattr(shipped_fields().get(name), "annotation", int) is not int:
        return "; a comma separates values, so write decimal points"
    return ""


def _is_simulated(values: dict[str, Any]) -> bool:
    """Return whether a run is surely simulated. A user's real-time env may drive a robot."""
    task = task_name(as_text(values.get("task")))
    if same_value(values.get("mode"), "realtime") and is_own_env(task):
        return False
    return as_text(values.get("robot", "simulated")).strip().lower() == "simulated"


@contextmanager
def _each_note_once() -> Iterator[None]:
    with redirect_stderr(StringIO()) as notes:
        yield
    for note in dict.fromkeys(notes.getvalue().splitlines()):
        logger.info(note)
