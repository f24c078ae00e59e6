"""The settings that follow from a task's step and δt: the run's length, and `base_dt`."""

from collections.abc import Mapping
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.run import RELEASED_TASKS
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_in

LENGTHS = {"env_steps", "duration"}


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under `overrides`, in which either length replaces both."""
    replaced = LENGTHS if LENGTHS & overrides.keys() else ()
    return {name: value for name, value in values.items() if name not in replaced} | dict(overrides)


def completed(settings: Settings) -> Settings:
    """With `env_steps` from `duration`, and with `base_dt`, as far as those can be known yet."""
    fields, filled = type(settings).model_fields, dict[str, Any]()
    tuned = "base_dt" in settings.model_fields_set or settings.task in RELEASED_TASKS
    tuned |= fields["base_dt"].default != Settings.model_fields["base_dt"].default
    if not (tuned or settings.waits_for_dt):
        filled["base_dt"] = settings.dt
    if settings.duration and settings.env_period:
        filled["env_steps"] = steps = steps_in(settings.duration, settings.env_period)
        if settings.env_steps not in (steps, fields["env_steps"].default):
            raise InputError("env_steps and duration both give the run's length; keep one")
    return settings.model_copy(update=filled)


def with_env_settings(settings: Settings, of_env: Mapping[str, Any]) -> Settings:
    """The whole run's settings, once the env has said its own."""
    return completed(validate(settings.model_dump(exclude_unset=True) | dict(of_env)))
