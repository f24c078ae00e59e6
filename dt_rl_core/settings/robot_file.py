"""A robot file as plain values: finding and reading one, a run's copy, and what must not change."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

import yaml

from dt_rl_core.errors import InputError
from dt_rl_core.files import find_file, replacing, shipped, user_path
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.yaml_text import Quoted, read_yaml

ROBOT_FILE, URDF_FILE = "robot.yaml", "robot.urdf"  # in a run folder
URDF_KEYS = ("urdf", "urdf_topic", "urdf_text")  # a copy has its URDF in another place

Values = Mapping[str, Any]


def find_robot_file(name: str) -> Path:
    """A robot file, by its path or a shipped one's name."""
    try:
        return find_file(name, "robot", "robots")
    except InputError:  # the nearest name would be another robot's
        raise InputError(
            f"there is no shipped robot or file {name}. A shipped file suits only its own model "
            f"({', '.join(shipped('robots'))}); write your robot's, and give it as robot_file:=PATH"
        ) from None


def read_robot_file(path: Path) -> dict[str, Any]:
    """Its values as text, by their keys in lower case."""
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
    """Writes a run's copy of its robot file, and of the URDF."""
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
    """Of those that `one` has. Either may hold text."""
    return [name for name in one if name not in URDF_KEYS and not _same(one[name], other.get(name))]


def _same(one: Any, other: Any) -> bool:
    if not isinstance(one, dict):
        return same_value(one, other)
    return isinstance(other, dict) and not differing_keys(lower_names(one), lower_names(other))


def changed_meaning(trained: Values, now: Values) -> str:
    """How an action would move the arm otherwise than in training; empty if it would not.

    A base's actions are in m/s and rad/s, whatever its file says.
    """
    if "joints" not in trained or "joints" not in now:
        return ""
    key = "moving_joints" if trained.get("moving_joints") and now.get("moving_joints") else "joints"
    before, after = trained[key], now[key]
    places = [[each["joints"].index(joint) for joint in each[key]] for each in (trained, now)]
    renamed = not set(before) & set(now["joints"])  # another make of arm
    reordered = set(trained["joints"]) == set(now["joints"]) and trained["joints"] != now["joints"]
    if places[0] != places[1] or reordered or not (renamed or before == after):
        return (
            f"its actions drive the {key} {as_text(before)} of {as_text(trained['joints'])}"
            f", not {as_text(after)} of {as_text(now['joints'])}"
        )
    if not same_value(trained["max_speed"], now["max_speed"]):
        speeds = (as_text(each["max_speed"]) for each in (trained, now))
        return "an action of 1 means max_speed {}, not {}".format(*speeds)
    return ""


def require_same_meaning(trained: Values, now: Values, policy: object) -> None:
    """Refuses a robot on which the policy's actions would mean something else."""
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


def robot_of_format_1(settings: Values) -> dict[str, Any]:
    """Format 1 holds no robot. An arm's is known all the same if it was a shipped one."""
    if settings["task"] != "ur5_reacher" or settings["robot_file"]:
        return {}
    known = shipped("robots").get(settings["ur_type"])
    return read_robot_file(known) if known else {}


def own_robot_file(folder: Path, source: str, moves: bool = False) -> str:
    """The path of a run's copy of its robot file, or `source` if it has none.

    `source` is the file that it was trained with, and `moves` whether a real robot is to move.
    """
    copy, original = folder.absolute() / ROBOT_FILE, user_path(source)
    if not copy.is_file():
        return source
    kept = read_robot_file(copy)
    try:
        now = read_robot_file(original) if original.is_file() else {}
        edited = differing_keys(now, kept)
        change = f"{source} has another {', '.join(edited)} than the run was trained with"
    except InputError as error:
        now, edited, change = {}, ["limits"], str(error)
    if moves and set(edited) - _harmless(kept, now):  # it may have been tightened for a reason
        raise InputError(
            f"{change}; say which limits hold, with robot_file:={quote(source)} or "
            f"robot_file:={quote(str(copy))}"
        )
    if edited:
        logger.info(f"note: {change}; the run keeps its own {copy}")
    return str(copy)


def _harmless(kept: Values, now: Values) -> set[str]:
    """The edit that can be passed over even on a real robot: a higher speed than the run's."""
    with suppress(KeyError, TypeError, ValueError):
        if float(now["max_speed"]) > float(kept["max_speed"]):
            return {"max_speed"}
    return set()
