"""Read a study file and apply the overrides. The settings' values remain unchecked text."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.files import find_file
from dt_rl_core.log import logger
from dt_rl_core.settings.commands import NOT_IN_A_STUDY, SweepSettings
from dt_rl_core.settings.fields import SettingsModel, as_text, items, setting
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.validation import build
from dt_rl_core.settings.yaml_text import read_yaml

MAX_RUNS = 10_000
MAX_NAME = 60
KEYS = ("experiment", "seeds", "settings", "grid", "variants")


class StudyFile(NamedTuple):
    """The parts of a study file."""

    path: Path
    experiment: str
    seeds: list[int]
    settings: dict[str, Any]
    grid: dict[str, list[Any]]
    variants: dict[str, dict[str, Any]]
    overrides: dict[str, Any]  # from the command line, except those that replace a grid's axis


class _Seeds(SettingsModel):
    """Validates the number of seeds."""

    seeds: int = setting(1, "The number of seeds to run each condition with.", ge=1, le=MAX_RUNS)


class _Seed(SettingsModel):
    """Validates one seed."""

    seed: int = setting(0, "One seed in the study's list of seeds.", ge=0, le=2**32 - 1)


def read_study(name: str, overrides: Mapping[str, Any], options: SweepSettings) -> StudyFile:
    """Read a study, given by name or path, and apply the overrides."""
    path = find_file(name, "study", "studies")
    tree = read_yaml(path)
    try:
        study = _parse(path, tree)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    study = _overridden(study, _values(overrides, "overrides"))
    if options.variants:
        study = study._replace(variants=_chosen(study.variants, options.variants))
    if seeds := options.seeds:
        study = study._replace(seeds=_seeds(items(seeds) if {"[", ","} & set(seeds) else seeds))
    runs = len(study.seeds) * prod(map(len, study.grid.values())) * (len(study.variants) or 1)
    if runs > MAX_RUNS:
        raise InputError(
            f"{path} makes {runs:,} runs, over the limit of {MAX_RUNS:,}; "
            "use fewer seeds or values, or split it"
        )
    return study


def _parse(path: Path, tree: Any) -> StudyFile:
    parts = {key.lower(): part for key, part in _mapping(tree, "a study").items()}
    if "/**" in parts:
        raise InputError("this is an experiment; a study names one, under `experiment:`")
    for key in parts:
        if key not in KEYS:
            raise InputError(f"a study has no key {key}; {suggest(key, KEYS)}")
    experiment = parts.get("experiment")
    if not experiment or not isinstance(experiment, str):
        raise InputError("a study needs one experiment, as in `experiment: reacher_ppo`")
    beside = path.parent / experiment
    settings = _values(parts.get("settings"), "settings")
    grid = {name: _axis(name, axis) for name, axis in _values(parts.get("grid"), "grid").items()}
    variants = {
        name: _values(values, f"variant {name}")
        for name, values in _mapping(parts.get("variants"), "variants").items()
    }
    for name in variants:
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise InputError(f"a variant's name is one line of 1 to {MAX_NAME} characters")
    for place, values in [("settings", settings), *(("a variant", v) for v in variants.values())]:
        if twice := sorted(values.keys() & grid.keys()):
            raise InputError(f"{twice[0]} is both in grid and in {place}; keep one")
    return StudyFile(
        path,
        str(beside) if len(experiment) < 200 and beside.is_file() else experiment,
        _seeds(parts.get("seeds", 1)),
        settings,
        grid,
        variants,
        {},
    )


def _overridden(study: StudyFile, overrides: dict[str, Any]) -> StudyFile:
    """Apply the overrides. Overriding a grid setting replaces its axis with a value or list."""
    grid = dict(study.grid)
    for name, value in overrides.items():
        if name in grid:
            grid[name] = _axis(
                name, value if name in ("hidden_sizes", "task_args") else items(value)
            )
        if any(name in values for values in study.variants.values()):
            logger.info(f"note: {name}:={as_text(value)} replaces the variants' own {name}")
    others = {name: value for name, value in overrides.items() if name not in grid}
    return study._replace(grid=grid, overrides=others)


def _chosen(variants: dict[str, Any], typed: str) -> dict[str, Any]:
    if not variants:
        raise InputError("the study has no variants to choose from; leave variants out")
    known = {name.lower(): name for name in variants}
    names = [typed.lower()] if typed.lower() in known else items(typed.lower()) or [typed]
    for name in names:
        if name not in known:
            raise InputError(f"the study has no variant {name}; {suggest(name, variants)}")
    return {name: values for name, values in variants.items() if name.lower() in names}


def _mapping(tree: Any, what: str) -> Mapping[str, Any]:
    if tree and not isinstance(tree, Mapping):
        raise InputError(f"{what} must be lines of `name: value`, with a space after the colon")
    return tree or {}


def _values(tree: Any, what: str) -> dict[str, Any]:
    values = lower_names(_mapping(tree, what))  # `expand` checks them, once it knows the plug-ins
    for name, value in values.items():
        if name in NOT_IN_A_STUDY:
            raise InputError(NOT_IN_A_STUDY[name])
        if value == "":
            raise InputError(f"{name} has no value; give one, or delete it")
    return values


def _axis(name: str, axis: Any) -> list[Any]:
    if axis == [] or (isinstance(axis, list) and "" in axis):
        raise InputError(f"the grid's {name} has no value; list some, or delete it")
    if name == "hidden_sizes" and isinstance(axis, list) and all(map(_is_number, axis)):
        raise InputError(
            f"the grid's hidden_sizes {as_text(axis)} could be one network or several; "
            "write a list of lists, such as [[32, 32], [64, 64]]"
        )
    return axis if isinstance(axis, list) else [axis]


def _is_number(value: Any) -> bool:
    return isinstance(value, str) and value.isdigit()


def _seeds(given: Any) -> list[int]:
    if not isinstance(given, list):
        return list(range(build(_Seeds, {"seeds": given}).seeds))
    seeds = [build(_Seed, {"seed": seed}).seed for seed in given]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds {as_text(given)} must list at least one seed, and none twice")
    return sorted(seeds)
