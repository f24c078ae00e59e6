"""Puts a run's settings together: its files, a resumed run's own values, then the overrides."""

from collections.abc import Iterable, Mapping
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.process import say
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.run import RobotSettings
from dt_rl_core.settings.stored import resumed
from dt_rl_core.settings.validation import algorithm_of, known_name, validate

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


def combine(from_files: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    overrides = {known_name(name): value for name, value in overrides.items()}
    values = dict(from_files)
    if "algorithm" in overrides and algorithm_of(overrides) != algorithm_of(values):
        dropped = [name for name in values if name not in RobotSettings.model_fields]
        if dropped:
            say(
                f"note: algorithm:={algorithm_of(overrides)} drops the file's settings for "
                f"{algorithm_of(values)}: {', '.join(dropped)}"
            )
        values = {name: value for name, value in values.items() if name not in dropped}
    if overrides.get("resume", values.get("resume")):
        return resumed(values, overrides)
    return validate(values | overrides)
