"""The settings that follow from a task's step and δt: the run's length, and `tuned_at`."""

import json
from collections.abc import Mapping
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.tuning import complete_tuned_at
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_in

LENGTHS = {"env_steps", "duration"}


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under `overrides`, in which either length replaces both."""
    replaced = LENGTHS if LENGTHS & overrides.keys() else ()
    return {name: value for name, value in values.items() if name not in replaced} | dict(overrides)


def completed(settings: Settings) -> Settings:
    """With `env_steps` from `duration`, and with `tuned_at`, as far as those can be known yet."""
    fields, filled = type(settings).model_fields, dict[str, Any]()
    if not settings.waits_for_dt:
        filled["tuned_at"] = complete_tuned_at(settings)
    if settings.duration and settings.env_period:
        filled["env_steps"] = steps = steps_in(settings.duration, settings.env_period)
        if settings.env_steps not in (steps, fields["env_steps"].default):
            raise InputError("env_steps and duration both give the run's length; keep one")
    return settings.model_copy(update=filled)


def with_env_settings(settings: Settings, of_env: Mapping[str, Any]) -> Settings:
    """The whole run's settings, once the env has said its own."""
    values = settings.model_dump(exclude_unset=True) | dict(of_env)
    # The env knows the δt of its task's settings, and the agent that of its learner's.
    theirs = json.loads(of_env.get("tuned_at") or "{}")
    of_task = {name: dt for name, dt in theirs.items() if name in of_env}
    values["tuned_at"] = json.loads(settings.tuned_at or "{}") | of_task
    return completed(validate(values))
