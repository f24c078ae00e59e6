"""Validate given values against their declarations, and explain what is wrong."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dt_rl_core.errors import InputError, SettingError, suggest
from dt_rl_core.settings.algorithms import ALGORITHMS
from dt_rl_core.settings.fields import about, allowed, as_text, bounds, choices, shortened
from dt_rl_core.settings.schema import algorithm_of, lower_names, model_of, shipped_fields
from dt_rl_core.settings.stages import Settings

Model = TypeVar("Model", bound=BaseModel)


def known_name(typed: str, known: Collection[str]) -> str:
    """Return the setting's name in lower case, or raise an InputError if it is unknown."""
    name = typed.strip().lower()
    if name not in known:
        raise InputError(f"there is no setting {shortened(typed)}; {suggest(name, known)}")
    return name


def validate(values: Mapping[str, Any]) -> Settings:
    """Build validated settings from `values`, which may be text or Python values.

    Missing values get their defaults. No plug-in is imported here: see `load_plugins`.
    """
    values = lower_names(values)
    algorithm, model = algorithm_of(values), model_of(values)
    for name in values:
        if name not in model.model_fields:
            known_name(name, shipped_fields() | model.model_fields)
            owners = " or ".join(key for key, cls in ALGORITHMS.items() if name in cls.model_fields)
            raise InputError(
                f"{name} is a setting of {owners}, not of {algorithm}; "
                "leave it out, or change algorithm"
            )
    return build(model, {**values, "algorithm": algorithm})


def build(model: type[Model], typed: Mapping[str, Any]) -> Model:
    """Build any settings model from user input, or raise an InputError that says what to fix."""
    values = {known_name(name, model.model_fields): value for name, value in typed.items()}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _explain(error.errors()[0], model, values) from None


def _explain(error: ErrorDetails, model: type[BaseModel], values: Mapping[str, Any]) -> InputError:
    if not error["loc"]:
        cause = error["ctx"]["error"]
        return cause if isinstance(cause, InputError) else InputError(str(cause))
    name = str(error["loc"][0])
    if error["type"] == "missing":
        return SettingError(
            name, f"is missing: {model.model_fields[name].description or 'give it a value'}"
        )
    field, typed = model.model_fields[name], as_text(values[name])
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif choices(field):
        problem = f"is unknown; {suggest(typed, choices(field))}"
    elif limits := bounds(field):
        problem = f"must be {allowed(field)} {about(field).unit}".rstrip()
        if about(field).unit == "s" and (top := limits.get("le", 0)) < float(typed) <= 1000 * top:
            problem += f"; times are in seconds, so for {typed} ms write {float(typed) / 1000:g}"
    elif field.annotation in (bool, bool | None):
        problem = "must be true or false"
    else:
        problem = "must be text, or a list where it takes one"
    return SettingError(name, f"{shortened(typed)} {problem}")
