"""Declare settings, and parse the text that users type into their values."""

import math
import textwrap
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

Reader = Literal["env", "agent", "launcher"]
DtRule = Literal["", "cycles", "capacity", "decay", "short_decay", "per_cycle"]


@dataclass(frozen=True)
class About:
    """A setting's metadata, other than its type, default, bounds and description."""

    unit: str = ""
    readers: tuple[Reader, ...] = ("agent",)
    resumable: bool = False  # may differ when a run is resumed
    modes: tuple[str, ...] = ()  # the modes in which the setting has an effect; empty for all
    follows_dt: str = ""  # one of DtRule
    tuned_at: float | None = None  # the δt that the default was tuned at


def setting(
    default: Any,
    description: str,
    *,
    unit: str = "",
    readers: tuple[Reader, ...] = ("agent",),
    resumable: bool = False,
    modes: tuple[str, ...] = (),
    follows_dt: DtRule = "",
    tuned_at: float | None = None,
    **bounds: Any,
) -> Any:
    """Declare a setting. `bounds` are any of `gt`, `ge`, `lt` and `le`.

    `follows_dt` names the rule by which the value changes with δt. `tuned_at` is the δt that the
    default was tuned at; if omitted, it is 16 ms for a learner, and the experiment's δt for a task.
    """
    if follows_dt not in get_args(DtRule):
        raise ValueError(f"follows_dt must be one of {', '.join(get_args(DtRule)[1:])}")
    field = Field(default, description=description, **bounds)
    field.metadata.append(About(unit, readers, resumable, modes, follows_dt, tuned_at))
    return field


def about(field: FieldInfo) -> About:
    """Return the metadata that `setting` attached to a field."""
    return next((item for item in reversed(field.metadata) if isinstance(item, About)), About())


def bounds(field: FieldInfo) -> dict[str, float]:
    """Return a field's limits, under pydantic's names: `gt`, `ge`, `lt`, `le`."""
    return {
        kind: getattr(item, kind)
        for item in field.metadata
        for kind in ("gt", "ge", "lt", "le")
        if hasattr(item, kind)
    }


def choices(field: FieldInfo) -> tuple[str, ...]:
    """Return a field's `Literal` choices, or an empty tuple if it has none."""
    kinds = (field.annotation, *get_args(field.annotation))  # the Literal may be inside an Optional
    return next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())


def allowed(field: FieldInfo) -> str:
    """Describe a field's choices or limits in words."""
    words = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
    limits = (f"{words[kind]} {limit:.15g}" for kind, limit in bounds(field).items())
    return ", ".join(choices(field)) or " and ".join(limits)


def as_text(value: Any) -> str:
    """Format a value as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)


def shortened(typed: str) -> str:
    """Shorten user input to a length that fits in a message."""
    return textwrap.shorten(typed, 200, placeholder="…") or '""'


def same_value(one: Any, other: Any) -> bool:
    """Return whether two values are equal, ignoring case. Each may be text or already parsed."""
    if isinstance(one, list | tuple) or isinstance(other, list | tuple):
        one, other = items(one), items(other)
        if isinstance(one, list | tuple) and isinstance(other, list | tuple):
            return len(one) == len(other) and all(map(same_value, one, other))
    try:
        return float(one) == float(other)
    except (TypeError, ValueError):
        return as_text(one).lower() == as_text(other).lower()


def _decimal(value: Any) -> Decimal:
    text = str(value)
    try:
        above, _, below = text.partition("/")
        number = Decimal(above) / Decimal(below) if "/" in text else Decimal(text)
    except ArithmeticError:
        if "," in text and isinstance(value, str):
            raise ValueError("has a comma; write a decimal point, and no separators") from None
        raise ValueError(
            "is not a number; write one such as 0.016, 1/60 or 1e6, with no unit"
        ) from None
    if not (number.is_finite() and math.isfinite(number)):
        raise ValueError("is not a finite number")
    return number


def _count(value: Any) -> int:
    number = _decimal(value)
    if number != number.to_integral_value():
        raise ValueError("is not a whole number")
    return int(number)


def items(value: Any) -> Any:
    """Split a list that was typed as text, with or without brackets. Return other values as is."""
    if not isinstance(value, str):
        return value
    inner = value.strip().removeprefix("[").removesuffix("]").strip().removesuffix(",")
    return [item.strip() for item in inner.split(",")] if inner else []


def _parse(kind: Any, value: Any) -> Any:
    """Convert a typed or stored value for a field of type `kind`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union) and len(parts) == 2 and parts[1] is NoneType:
        return None if value is None else _parse(parts[0], value)
    if origin is UnionType and get_origin(parts[-1]) is tuple:  # one value, or a list of them
        return _parse(parts[-1] if isinstance(value, list | tuple) else parts[0], value)
    if origin in (tuple, list) and parts and isinstance(listed := items(value), list | tuple):
        return [_parse(parts[0], item) for item in listed]
    if origin is Literal and isinstance(value, str | bool):
        return {str(part).lower(): part for part in parts}.get(str(value).strip().lower(), value)
    if kind is float:
        return float(_decimal(value))
    if kind is int:
        return _count(value)
    return str(value) if isinstance(value, Path) else value


class SettingsModel(BaseModel):
    """An immutable group of settings. Each field's type decides how text input is parsed."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        return _parse(cls.model_fields[str(info.field_name)].annotation, value)


class TaskSettings(SettingsModel):
    """The base class of a task's settings. Each is passed to the task as a keyword argument."""
