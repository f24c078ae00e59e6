"""Checks given values against their declarations, and words what is wrong."""

import textwrap
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.algorithms import ALGORITHMS, FIELDS, Settings
from dt_rl_core.settings.fields import about, allowed, as_text, bounds, choices

Model = TypeVar("Model", bound=BaseModel)


def known_name(typed: str, known: Collection[str] = FIELDS) -> str:
    """The setting that `typed` names, in any letter case."""
    name = typed.strip().lower()
    if name not in known:
        raise InputError(f"there is no setting {_short(typed)}; {suggest(name, known)}")
    return name


def algorithm_of(values: Mapping[str, Any]) -> str:
    name = as_text(values.get("algorithm", FIELDS["algorithm"].default)).strip().lower()
    if name not in ALGORITHMS:
        raise InputError(f"there is no algorithm {_short(name)}; {suggest(name, ALGORITHMS)}")
    return name


def validate(values: Mapping[str, Any]) -> Settings:
    """The settings that `values` give, as text or as Python values, over the defaults."""
    algorithm = algorithm_of(values)
    model = ALGORITHMS[algorithm]
    for name in map(known_name, values):
        if name not in model.model_fields:
            owners = " or ".join(key for key, cls in ALGORITHMS.items() if name in cls.model_fields)
            raise InputError(
                f"{name} is a setting of {owners}, not of {algorithm}; "
                "leave it out, or change algorithm"
            )
    return build(model, {**values, "algorithm": algorithm})


def build(model: type[Model], typed: Mapping[str, Any]) -> Model:
    values = {known_name(name, model.model_fields): value for name, value in typed.items()}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0], model, values)) from None


def _explain(error: ErrorDetails, model: type[BaseModel], values: Mapping[str, Any]) -> str:
    if not error["loc"]:
        return str(error["ctx"]["error"])
    name = str(error["loc"][0])
    if error["type"] == "missing":
        return f"{name} is missing: {model.model_fields[name].description}"
    field, typed = model.model_fields[name], as_text(values[name])
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif choices(field):
        problem = f"is unknown; {suggest(typed, choices(field))}"
    elif limits := bounds(field):
        problem = f"must be {allowed(field)} {about(field).unit}".rstrip()
        if about(field).unit == "s" and limits["le"] < float(typed) <= 1000 * limits["le"]:
            problem += f"; times are in seconds, so for {typed} ms write {float(typed) / 1000:g}"
    elif field.annotation is bool:
        problem = "must be true or false"
    else:
        problem = "must be text, or a list where it takes one"
    return f"{name} {_short(typed)} {problem}"


def _short(typed: str) -> str:
    return textwrap.shorten(typed, 200, placeholder="…") or '""'
