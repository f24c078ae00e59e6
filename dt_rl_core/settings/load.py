"""Puts a run's settings together: its files, a resumed run's own values, then the overrides."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.length import overridden
from dt_rl_core.settings.params_file import NODES, Section, merge
from dt_rl_core.settings.run import RobotSettings
from dt_rl_core.settings.schema import (
    OWNERS,
    Values,
    algorithm_of,
    known_fields,
    load_plugins,
    lower_names,
    model_of,
    shipped_fields,
)
from dt_rl_core.settings.stored import resumed
from dt_rl_core.settings.validation import validate

IN_QUOTES = "put a value with spaces in quotes"


def parse_overrides(words: Iterable[str]) -> dict[str, str]:
    """Splits `name:=value` words. Of two for one name the later wins, as in ROS."""
    overrides = {}
    for word in words:
        name, separator, value = word.partition(":=")
        if not separator:
            name, separator, value = word.lstrip("-").replace(":", "=", 1).partition("=")
            way_out = f"{name}:={value}" if value else f"{name}:=VALUE, or {IN_QUOTES}"
            raise InputError(f"{word} is not an override; write {way_out}")
        if not value.strip():
            raise InputError(f"{word} has no value; write it straight after :=, with no space")
        overrides[name] = value
    return overrides


def load_settings(
    sections: list[Section],
    overrides: Values,
    loads: Collection[str] = OWNERS,
    nodes: Mapping[str, str] = NODES,
    defaults: Values | None = None,
) -> Settings:
    """The checked settings. Of the plug-ins that are named, the kinds in `loads` are imported."""
    overrides = lower_names(overrides)
    named = {k: v for section in sections for k, v in lower_names(section.values).items()}
    load_plugins(named | overrides, loads)
    values = dict(defaults or {}) | merge(sections, nodes, overrides)
    if "algorithm" in overrides and algorithm_of(overrides) != algorithm_of(values):
        values = _without_learner(values, overrides)
    if overrides.get("resume", values.get("resume")):
        return resumed(values, overrides, loads)
    return validate(overridden(values, overrides))


def _without_learner(values: Values, overrides: Values) -> dict[str, Any]:
    """A file's values, less those that were tuned for the learner that an override replaces."""
    model_of(overrides)  # a misspelt algorithm gets its error, and no note
    of_task = known_fields({"task": overrides.get("task", values.get("task"))})
    kept = RobotSettings.model_fields.keys() | (of_task.keys() - shipped_fields().keys())
    if dropped := [name for name in values if name not in kept]:
        logger.info(
            f"note: algorithm:={algorithm_of(overrides)} drops the file's settings for "
            f"{algorithm_of(values)}: {', '.join(dropped)}"
        )
    return {name: value for name, value in values.items() if name in kept}
