"""Parse `task_args`, whose types are not declared, into a JSON object with sorted keys."""

import json
import re
from math import isfinite
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.yaml_text import Quoted, parse_yaml

MAX_LENGTH = 4000
WORDS = {"true": True, "false": False, "null": None, "none": None}
LAYOUT = "must be names and values, as in {g: 9.81, terrain: flat}"


def as_json(given: Any) -> str:
    """Convert a mapping, or its YAML text, to JSON. An empty mapping gives an empty string."""
    if isinstance(given, str):
        try:
            given = parse_yaml(given[: MAX_LENGTH + 1], "") or {}
        except InputError:
            raise ValueError(
                f"{LAYOUT}, with decimal points, in up to {MAX_LENGTH} characters"
            ) from None
    if not isinstance(given, dict) or not all(str(name).isidentifier() for name in given):
        raise ValueError(f"{LAYOUT}, with a space after each colon, and decimal points")
    try:
        text = json.dumps(_typed(given), sort_keys=True, ensure_ascii=False, allow_nan=False)
    except TypeError:
        raise ValueError("may hold only numbers, text, booleans, lists and mappings") from None
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is over the limit of {MAX_LENGTH} characters")
    return text if given else ""


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _typed(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_typed, value))
    if not isinstance(value, str) or isinstance(value, Quoted):
        return value
    if not value or re.fullmatch(r"[-+]?\d+,\d+", value):
        raise ValueError("has a name with no value, or a decimal comma; put text in quotes")
    if re.fullmatch(r"[-+]?\d+", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value) and isfinite(float(value)):
        return float(value)
    return WORDS.get(value.lower(), value)
