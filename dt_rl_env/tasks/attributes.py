"""Encode a task's attributes as plain data, so that they can be stored without pickle."""

from typing import Any

import numpy as np

MAX_ITEMS = 256  # per array or collection; kept small, since every env step stores attributes
SCALARS = {bool, int, float, str, type(None)}
OPAQUE = ("opaque",)  # stands for a value that cannot be stored, such as a device's handle
# Attributes of every task that are not plain data, but cannot move hardware.
HARMLESS = ("robot", "action_space", "observation_space")
COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}


def encode(value: Any) -> Any:
    """Return a JSON-serializable copy of the value, or OPAQUE if it cannot be stored."""
    kind = type(value)
    if kind in SCALARS:
        return value
    if kind is np.float64:  # the usual case of the numpy branch below, which is slow
        return "number", "d", float(value)
    if kind is complex:
        return "complex", value.real, value.imag
    if kind is np.ndarray or isinstance(value, np.generic):
        if value.dtype.kind not in "biuf" or value.size > MAX_ITEMS:
            return OPAQUE
        return "array" if kind is np.ndarray else "number", value.dtype.char, value.tolist()
    if kind not in (list, tuple, dict) or len(value) > MAX_ITEMS:
        return OPAQUE
    items = list(value.items() if kind is dict else value)
    if not SCALARS.issuperset(map(type, items)):
        items = list(map(encode, items))
        if OPAQUE in items:
            return OPAQUE
    return kind.__name__, items


def is_opaque(encoded: Any) -> bool:
    """Return whether an encoded value is OPAQUE, before or after a JSON round trip."""
    return encoded in (OPAQUE, list(OPAQUE))


def decode(encoded: Any) -> Any:
    """Rebuild a value that is not opaque."""
    if type(encoded) in SCALARS:
        return encoded
    kind, *parts = encoded
    if kind == "complex":
        return complex(*parts)
    if kind in COLLECTIONS:
        return COLLECTIONS[kind](map(decode, parts[0]))
    array = np.array(parts[1], parts[0])
    return array if kind == "array" else array[()]
