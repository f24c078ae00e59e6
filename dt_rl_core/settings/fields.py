"""How a setting is declared, and how typed text becomes its value."""

import math
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo

Reader = Literal["env", "agent", "launcher"]


@dataclass(frozen=True)
class About:
    """What a declaration holds besides type, default, bounds and description."""

    unit: str
    readers: tuple[Reader, ...]
    resumable: bool  # may differ when a run is resumed
    modes: tuple[str, ...]  # where it has an effect; empty for all


def setting(
    default: Any,
    description: str,
    *,
    unit: str = "",
    readers: tuple[Reader, ...] = ("agent",),
    resumable: bool = False,
    modes: tuple[str, ...] = (),
    **bounds: Any,
) -> Any:
    field = Field(default, description=description, **bounds)
    field.metadata.append(About(unit, readers, resumable, modes))
    return field


def about(field: FieldInfo) -> About:
    return next(item for item in field.metadata if isinstance(item, About))


def bounds(field: FieldInfo) -> dict[str, float]:
    """The declared limits, under pydantic's names: `gt`, `ge`, `lt`, `le`."""
    return {
        kind: getattr(item, kind)
        for item in field.metadata
        for kind in ("gt", "ge", "lt", "le")
        if hasattr(item, kind)
    }


def choices(field: FieldInfo) -> tuple[str, ...]:
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else ()


def allowed(field: FieldInfo) -> str:
    """The choices or the limits, in words."""
    words = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
    limits = (f"{words[kind]} {limit:.15g}" for kind, limit in bounds(field).items())
    return ", ".join(choices(field)) or " and ".join(limits)


def as_text(value: Any) -> str:
    """A value as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)


def same_value(one: Any, other: Any) -> bool:
    """Whether two values, each typed or parsed, say the same."""
    try:
        return float(one) == float(other)
    except (TypeError, ValueError):
        return as_text(one).lower() == as_text(other).lower()


def _decimal(value: Any) -> Decimal:
    text = str(value)
    try:
        number = Decimal(text)
    except InvalidOperation:
        if "," in text and isinstance(value, str):
            raise ValueError("has a comma; write a decimal point, and no separators") from None
        raise ValueError("is not a number; write one such as 0.016 or 1e6, with no unit") from None
    if not (number.is_finite() and math.isfinite(number)):
        raise ValueError("is not a finite number")
    return number


def _count(value: Any) -> int:
    number = _decimal(value)
    if number != number.to_integral_value():
        raise ValueError("is not a whole number")
    return int(number)


def items(value: Any) -> Any:
    """The parts of a list that was typed as text, with or without its brackets."""
    if not isinstance(value, str):
        return value
    inner = value.strip().removeprefix("[").removesuffix("]").strip().removesuffix(",")
    return [item.strip() for item in inner.split(",")] if inner else []


Real = Annotated[float, BeforeValidator(lambda value: float(_decimal(value)))]
Count = Annotated[int, BeforeValidator(_count)]
PathText = Annotated[
    str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)
]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Listed = BeforeValidator(items)
