"""Give a robot file another `model`, and keep its other lines and its comments."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dt_rl_core.files import user_path
from dt_rl_env.robots.urdf import BUNDLED


def with_model(source: Path, place: Path, model: Mapping[str, Any]) -> str:
    """Return the text of the valid robot file `source` with this `model`, to save at `place`."""
    data = source.read_bytes()
    text = data.decode(yaml.reader.Reader(data).encoding or "utf-8").removeprefix("\ufeff")
    root: Any = yaml.compose(text, yaml.BaseLoader)
    entries = {key.value.strip().lower(): (key, value) for key, value in root.value}
    indent = " " * root.value[0][0].start_mark.column
    layout: dict[str, Any] = {
        "default_flow_style": root.flow_style or None,
        "sort_keys": False,
        "width": 200,
    }
    entry = yaml.safe_dump({"model": dict(model)}, **layout).strip().replace("\n", f"\n{indent}")
    entry = entry[1:-1] if root.flow_style else entry
    if "model" in entries:
        key, value = entries["model"]
        edits = [(key.start_mark.index, _end_of(value), entry)]
    elif root.flow_style:
        edits = [(root.start_mark.index + 1, root.start_mark.index + 1, f"{entry}, ")]
    else:
        end = root.end_mark.index
        edits = [(end, end, f"\n\n{indent}# From `dt-rl identify`.\n{indent}{entry}\n")]
    if urdf := _moved_urdf(entries.get("urdf", (None, None))[1], source, place):
        value = entries["urdf"][1]
        edits.append(
            (value.start_mark.index, value.end_mark.index, json.dumps(urdf, ensure_ascii=False))
        )
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text.replace("\r\n", "\n").replace("\n\n\n", "\n\n")


def _end_of(node: Any) -> int:
    """Return where a value ends. The mark of a block would include the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return node.end_mark.index
    return _end_of(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _moved_urdf(node: Any, source: Path, place: Path) -> str:
    """Return the path by which a file at `place` finds the URDF, or "" if that stays the same."""
    if not (node and node.value) or source.parent.resolve() == place.parent.resolve():
        return ""
    typed = user_path(node.value)
    urdf = source.parent / typed
    if typed.is_absolute() or (node.value.startswith(BUNDLED) and not urdf.exists()):
        return ""
    return os.path.relpath(urdf.resolve(), place.parent.resolve())
