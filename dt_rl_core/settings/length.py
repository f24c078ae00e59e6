"""Fill in the settings that depend on the env: the run's length, `tuned_at`, and some defaults."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from dt_rl_core.errors import InputError
from dt_rl_core.records import Spec
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_core.settings.tuning import complete_tuned_at
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_in

Stage = TypeVar("Stage", bound=Settings)
LENGTHS = {"env_steps", "duration"}


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `overrides` to `values`. Overriding `env_steps` or `duration` drops the other too."""
    replaced = LENGTHS if LENGTHS & overrides.keys() else ()
    return {name: value for name, value in values.items() if name not in replaced} | dict(overrides)


def completed(settings: Stage) -> Stage:
    """Fill in `env_steps` from `duration`, and `tuned_at`, where their inputs are known."""
    fields, filled = type(settings).model_fields, dict[str, Any]()
    filled["tuned_at"] = complete_tuned_at(settings)
    if settings.duration and settings.env_period:
        filled["env_steps"] = steps = steps_in(settings.duration, settings.env_period)
        if settings.env_steps not in (steps, fields["env_steps"].default):
            raise InputError("env_steps and duration both give the run's length; keep one")
    return settings.model_copy(update=filled)


def with_env_settings(settings: Settings, of_env: Mapping[str, Any]) -> RunConfig:
    """Return the whole run's settings, by merging the env's settings into the agent's."""
    values = settings.model_dump(exclude_unset=True) | dict(of_env)
    # Take the tuned δt of the task's settings from the env, and the learner's from the agent.
    env_tuned_at = json.loads(of_env.get("tuned_at") or "{}")
    of_task = {name: dt for name, dt in env_tuned_at.items() if name in of_env}
    values["tuned_at"] = json.loads(settings.tuned_at or "{}") | of_task
    return RunConfig(completed(validate(values)))


def for_spec(settings: Settings, spec: Spec) -> RunConfig:
    """Return the whole run's settings, with the learner's defaults for this env filled in."""
    whole = with_env_settings(settings, spec.settings)
    return whole.with_defaults_for(spec.facts)
