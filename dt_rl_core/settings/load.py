"""Assemble a run's settings from its files, a resumed run's stored values and the overrides."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.plugins import require_consent
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.inherit import inherited_values
from dt_rl_core.settings.length import overridden
from dt_rl_core.settings.params_file import NODES, Section, is_of_a_run, merge
from dt_rl_core.settings.robot import RobotSettings
from dt_rl_core.settings.run import HOST_SETTINGS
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
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.stored import resumed
from dt_rl_core.settings.task_arguments import as_json
from dt_rl_core.settings.tuning import with_tuned_dts
from dt_rl_core.settings.validation import validate

IN_QUOTES = "put a value with spaces in quotes"


def parse_overrides(words: Iterable[str]) -> dict[str, str]:
    """Parse `name:=value` arguments. If a name is repeated, the last value wins, as in ROS."""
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
    adaptable: Collection[str] = (),
    inherits: bool = False,
) -> Settings:
    """Return the validated settings, importing the named plug-ins of the kinds in `loads`.

    The overrides in `adaptable` are adapted to δt like values from a file. With `inherits`, the run
    that `init_from` names supplies the values that are not given.
    """
    overrides = lower_names(overrides)
    load_named_plugins(sections, overrides, loads)
    values = dict(defaults or {}) | merge(sections, nodes, overrides)
    if "algorithm" in overrides and algorithm_of(overrides) != algorithm_of(values):
        model_of(overrides)  # raise for a misspelt algorithm before logging the note
        kept = without_learner(values, overrides)
        if dropped := [name for name in values if name not in kept]:
            logger.info(
                f"note: algorithm:={algorithm_of(overrides)} drops the file's settings for "
                f"{algorithm_of(values)}: {', '.join(dropped)}"
            )
        values = kept
    if overrides.get("resume", values.get("resume")):
        return resumed(values, overrides, loads)
    inherited = inherited_values(values | overrides) if inherits else {}
    settings = validate(overridden(inherited | values, overrides))
    typed = {name: value for name, value in overrides.items() if name not in adaptable}
    adapted = {name: value for name, value in overrides.items() if name in adaptable}
    return with_tuned_dts(settings, [inherited, values, adapted, typed])


def load_named_plugins(
    sections: list[Section], overrides: Values, loads: Collection[str] = OWNERS
) -> None:
    """Import the plug-ins that the files and overrides name.

    Code that a run's own params.yaml names is rejected unless an override names the plug-in.
    """
    overrides, named = lower_names(overrides), dict[str, Any]()
    kinds = [*loads, *["teacher"] * ("algorithm" in loads)]
    for section in sections:
        values = lower_names(section.values)
        for kind in kinds if is_of_a_run(section.path) else ():
            if kind not in overrides:
                require_consent(kind, as_text(values.get(kind)), None, section.path)
        if is_of_a_run(section.path) and any(map(values.get, HOST_SETTINGS)):
            raise InputError(
                f"{section.path} is of a run, so it may not name a learner's host; delete that line"
            )
        named |= values
    load_plugins(named | overrides, loads)


def without_learner(values: Values, overrides: Values) -> dict[str, Any]:
    """Return a file's values without those that were tuned for the file's learner."""
    of_task = known_fields({"task": overrides.get("task", values.get("task"))})
    kept = RobotSettings.model_fields.keys() | (of_task.keys() - shipped_fields().keys())
    kept -= {"normalize"}
    left = {name: value for name, value in values.items() if name in kept}
    if tuned := json.loads(as_json(left.get("tuned_at", "")) or "{}"):
        left["tuned_at"] = {name: dt for name, dt in tuned.items() if name in kept}
    return left
