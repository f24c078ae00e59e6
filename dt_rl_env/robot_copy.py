"""Use a run's copy of its robot file, and report later edits to the original."""

from pathlib import Path, PurePosixPath
from shlex import quote
from typing import Any
from xml.etree.ElementTree import Element

from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.settings.robot_file import (
    ROBOT_FILE,
    differing_keys,
    harmless_keys,
    read_robot_file,
)
from dt_rl_core.settings.stages import Settings
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.urdf import Urdf

MAX_NAMED = 3  # the most changed URDF joints and links that a message lists


def with_own_robot(settings: Settings, folder: Path) -> Settings:
    """Replace `robot_file` with the run's copy of it, if the run has one."""
    copy = folder.absolute() / ROBOT_FILE
    if not copy.is_file():
        return settings
    own = settings.model_copy(update={"robot_file": str(copy)})
    report_edits(own, settings.robot_file)
    return own


def report_edits(settings: Settings, source: str) -> None:
    """Log how the robot file `source` now differs from the copy that `settings` use.

    On a real robot, raise instead if the difference matters: a limit may have been tightened for a
    reason.
    """
    if not user_path(source).is_file():
        return
    kept = read_robot(settings).as_values()
    try:
        now = _read_source(settings, user_path(source), kept.get("urdf_text", ""))
        edited = differing_keys(kept, now) + _urdf_edits(kept, now)
        change = f"{source} has another {', '.join(edited)} than the run was trained with"
        matters = bool(set(edited) - harmless_keys(kept, now))
    except InputError as error:
        edited, change, matters = [source], str(error), True
    if matters and settings.robot != "simulated":
        raise InputError(
            f"{change}; say which limits hold, with robot_file:={quote(source)} or "
            f"robot_file:={quote(settings.robot_file)}"
        )
    if edited:
        logger.info(f"note: {change}; the run keeps its own {settings.robot_file}")


def _read_source(settings: Settings, source: Path, kept_urdf: str) -> dict[str, Any]:
    """Read the source with its defaults filled in, so that a removed key shows as a change."""
    topic = read_robot_file(source).get("urdf_topic")
    if topic and settings.robot == "driver":
        raise InputError(
            f"{source} takes its URDF from {topic}, which cannot be checked for edits before "
            "the driver has started"
        )
    # A simulated robot has no stack that publishes the URDF.
    known_urdf = kept_urdf if topic and settings.robot == "simulated" else ""
    original = settings.model_copy(update={"robot_file": str(source)})
    return read_robot(original, known_urdf).as_values()


def _urdf_edits(kept: dict[str, Any], now: dict[str, Any]) -> list[str]:
    before, after = (_parts(values.get("urdf_text", "")) for values in (kept, now))
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    more = ", …" if len(changed) > MAX_NAMED else ""
    return [f"URDF ({', '.join(changed[:MAX_NAMED])}{more})"] if changed else []


def _parts(urdf: str) -> dict[str, object]:
    """Return a URDF's joints and links by name. Other tags do not affect the motion."""
    parts = [part for part in Urdf(urdf).tree if part.tag in ("joint", "link")] if urdf else []
    return {f"{part.tag} {part.get('name')}": _content(part) for part in parts}


def _content(element: Element) -> object:
    """Return an element's comparable content, ignoring formatting, visuals and mesh folders."""
    attributes = {
        name: PurePosixPath(text).name if name == "filename" else _numbers(text)
        for name, text in element.attrib.items()
    }
    children = sorted((child for child in element if child.tag != "visual"), key=lambda c: c.tag)
    return element.tag, attributes, list(map(_content, children))


def _numbers(text: str) -> object:
    try:
        return list(map(float, text.split()))
    except ValueError:
        return text
