"""Find, read, copy and compare robot files, as plain values."""

from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from typing import Any

import yaml

from dt_rl_core.errors import InputError
from dt_rl_core.files import find_file, replacing, shipped
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.yaml_text import Quoted, read_yaml

ROBOT_FILE, URDF_FILE = "robot.yaml", "robot.urdf"  # in a run folder
URDF_KEYS = ("urdf", "urdf_topic", "urdf_text")  # a run's copy stores the URDF separately
SPEED_KEYS = ("max_speed", "reset_speed")

Values = Mapping[str, Any]


def find_robot_file(name: str) -> Path:
    """Return the path of a robot file, given a path or a shipped robot's name."""
    try:
        return find_file(name, "robot", "robots")
    except InputError:  # do not suggest the closest name, which would be a different robot
        raise InputError(
            f"there is no shipped robot or file {name}. A shipped file suits only its own model "
            f"({', '.join(shipped('robots'))}); write your robot's, and give it as robot_file:=PATH"
        ) from None


def read_robot_file(path: Path) -> dict[str, Any]:
    """Return a robot file's values as text, with the keys in lower case."""
    if path.suffix.lower() in (".urdf", ".xacro", ".xml", ".sdf"):
        raise InputError(
            f"{path} is a description, not a robot file; "
            f"`dt-rl robot {quote(str(path))}` writes one for a URDF"
        )
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{path}: a robot file is lines of `key: value`; copy a shipped one")
    for name, value in values.items():
        if value == "" and not isinstance(value, Quoted):
            raise InputError(f'{path}: {name} has no value; give one, or write "" for none')
    return {name.strip().lower(): value for name, value in values.items()}


def write_copy(folder: Path, values: Values) -> None:
    """Write a copy of the robot file, and of any URDF, into a run folder."""
    kept = {name: value for name, value in values.items() if name not in URDF_KEYS}
    if values.get("urdf_text"):
        with replacing(folder / URDF_FILE) as file:
            file.write(values["urdf_text"].encode())
        kept = {"urdf": URDF_FILE} | kept
    text = yaml.safe_dump(kept, sort_keys=False, default_flow_style=None, width=200)
    with replacing(folder / ROBOT_FILE) as file:
        file.write(
            b"# This run's robot. To change a limit, give another file as robot_file:=PATH.\n"
        )
        file.write(text.encode())


def differing_keys(one: Values, other: Values) -> list[str]:
    """Return the keys whose values differ, the URDF aside. Values may be text or parsed.

    A key that one side lacks counts as false or empty there.
    """
    names = [name for name in {**one, **other} if name not in URDF_KEYS]
    return [name for name in names if not _same(one.get(name), other.get(name))]


def _same(one: Any, other: Any) -> bool:
    """Compare two values of a key. A single number equals a list that repeats that number."""
    if one is None or other is None:
        return as_text(other if one is None else one).lower() in ("", "false", "[]", "{}")
    if isinstance(one, dict) and isinstance(other, dict):
        return not differing_keys(lower_names(one), lower_names(other))
    pairs = _pairs(one, other)
    is_list = isinstance(one, list | tuple) or isinstance(other, list | tuple)
    return all(_same(*pair) for pair in pairs) if is_list and pairs else same_value(one, other)


def _pairs(one: Any, other: Any) -> list[tuple[Any, Any]]:
    """Pair two lists, repeating a single value to match. Lists of unequal length give no pairs."""
    lists = [side for side in (one, other) if isinstance(side, list | tuple)]
    count = len(lists[0]) if lists else 1
    left, right = (s if isinstance(s, list | tuple) else [s] * count for s in (one, other))
    return list(zip(left, right, strict=True)) if len(left) == len(right) else []


def harmless_keys(kept: Values, now: Values) -> set[str]:
    """Return the keys whose edits a real robot may ignore: speeds not lowered for any joint."""
    speeds = {key: _pairs(kept[key], now[key]) for key in SPEED_KEYS if key in kept and key in now}
    return {
        key
        for key, pairs in speeds.items()
        if pairs and all(float(old) <= float(new) for old, new in pairs)
    }


def changed_meaning(trained: Values, now: Values) -> str:
    """Describe how an action would move the arm differently than in training, or return "".

    A mobile base's actions are always in m/s and rad/s, so its robot file does not affect them.
    """
    if "joints" not in trained or "joints" not in now:
        return ""
    key = "moving_joints" if trained.get("moving_joints") and now.get("moving_joints") else "joints"
    before, after = trained[key], now[key]
    places = [[robot["joints"].index(joint) for joint in robot[key]] for robot in (trained, now)]
    renamed = not set(before) & set(now["joints"])  # another make of arm
    reordered = set(trained["joints"]) == set(now["joints"]) and trained["joints"] != now["joints"]
    if places[0] != places[1] or reordered or not (renamed or before == after):
        return (
            f"its actions drive the {key} {as_text(before)} of {as_text(trained['joints'])}"
            f", not {as_text(after)} of {as_text(now['joints'])}"
        )
    if not _same(trained["max_speed"], now["max_speed"]):
        speeds = (as_text(robot["max_speed"]) for robot in (trained, now))
        return "an action of 1 means max_speed {}, not {}".format(*speeds)
    return ""


def require_same_meaning(trained: Values, now: Values, policy: object) -> None:
    """Raise an InputError if the policy's actions would move this robot differently."""
    if change := changed_meaning(trained, now):
        raise InputError(
            f"{policy} was trained with another robot: {change}. Give a robot_file that agrees, "
            "or start a new run with init_from:=RUN"
        )
    if "joints" in now and not trained:
        logger.info(
            f"note: {policy} is of format 1, and has no copy of its robot file; "
            "max_speed and moving_joints must be as they were in training"
        )
