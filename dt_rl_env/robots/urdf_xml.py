"""Parses a URDF's XML as ROS does, and rejects content that would be misread."""

import re
import warnings
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.parsers import expat

import numpy as np

from dt_rl_core.errors import InputError

XACRO = "it is a xacro file; expand it first, as in `xacro arm.urdf.xacro > arm.urdf`"
VERSIONS = ("1.0", "1.1")  # Version 1.2 adds limits on acceleration, which we do not read.
# The attributes that each shape needs, and how many numbers each holds.
SHAPES = {
    "box": {"size": 3},
    "sphere": {"radius": 1},
    "cylinder": {"radius": 1, "length": 1},
    "capsule": {"radius": 1, "length": 1},
    "mesh": {},
}


def parse(text: str | bytes) -> Element:
    """Return the <robot> element, with URDF 1.1's quaternions converted to `rpy`.

    Like ROS's parser, this gives XML namespaces no meaning.
    """
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"it is not XML: {error}") from None
    robot = builder.close()
    if robot.tag != "robot":
        raise InputError(f"it is no URDF: it starts with <{robot.tag}>, not <robot>")
    values = (value for part in robot.findall("joint/*") for value in part.attrib.values())
    if any(part.tag.startswith("xacro:") for part in robot) or any("${" in v for v in values):
        raise InputError(XACRO)
    used = {name.rpartition(":")[0] for part in robot.iter() for name in (part.tag, *part.attrib)}
    for key in [key for key in robot.attrib if key.partition(":")[0] == "xmlns"]:
        if key == "xmlns" or key.partition(":")[2] not in used:
            del robot.attrib[key]
    if robot.get("version") == "1.1":
        for part in _links_and_joints(robot):
            for origin in part.iterfind(".//origin[@quat_xyzw]"):
                _replace_quaternion(origin, _title(part))
    return robot


def require_readable(robot: Element) -> None:
    """Raise `InputError` if dt_rl or the simulator would misread a link or a joint."""
    if (version := robot.get("version", "1.0")) not in VERSIONS:
        raise InputError(
            f'it has version="{version}", and dt_rl reads URDF {" and ".join(VERSIONS)}; '
            "write it in one of those, and put any further limits into the robot file"
        )
    for part in _links_and_joints(robot):
        owner = _title(part)
        for element in part.iter():
            if element.tag.startswith("xacro:"):
                raise InputError(f"{owner} has <{element.tag}>, so {XACRO}")
            for key, value in element.attrib.items():
                if re.search(r"\$[{(]", value):
                    raise InputError(f'{owner} has {key}="{value}", so {XACRO}')
        if part.find(".//origin[@quat_xyzw]") is not None:
            raise InputError(
                f"{owner} has quat_xyzw, which ROS ignores in a URDF of version 1.0; "
                'write rpy, or add version="1.1" to <robot>'
            )
        for body in (*part.findall("collision"), *part.findall("visual")):
            _require_shape(body, owner)


def numbers(element: Element | None, key: str, default: str, owner: str) -> np.ndarray:
    """Read an attribute that holds as many numbers as `default`. Only a limit may be infinite."""
    if element is None:
        return np.array(default.split(), float)
    given, count = element.get(key, default), len(default.split())
    is_limit = element.tag in ("limit", "safety_controller")
    with suppress(ValueError):
        values = np.array(given.split(), float).reshape(count)
        if (~np.isnan(values) if is_limit else np.isfinite(values)).all():
            return values
    raise InputError(f'{owner} has {element.tag} {key}="{given}", which is not {count} number(s)')


def as_bullet_text(robot: Element) -> bytes:
    """Return a URDF's text in a form that PyBullet reads correctly. This changes `robot`."""
    for element in robot.iter():  # PyBullet splits numbers only at plain spaces.
        for key in element.attrib.keys() & {"xyz", "rpy", "size", "scale"}:
            element.set(key, " ".join(element.attrib[key].split()))
    indent(robot)  # PyBullet breaks a line after 8 KiB, even inside a name or a number.
    return tostring(robot)


def _links_and_joints(robot: Element) -> list[Element]:
    return [part for part in robot if part.tag in ("link", "joint")]


def _title(part: Element) -> str:
    return f"{part.tag} {part.get('name', '')}"


def _replace_quaternion(origin: Element, owner: str) -> None:
    from scipy.spatial.transform import Rotation  # slow to import, and rarely needed

    quaternion = numbers(origin, "quat_xyzw", "0 0 0 1", owner)
    if "rpy" in origin.attrib:
        raise InputError(f"{owner} has an origin with both rpy and quat_xyzw; keep one")
    if not np.linalg.norm(quaternion):
        raise InputError(f'{owner} has a quat_xyzw of zeros; write "0 0 0 1" for no rotation')
    # At a pitch of 90° scipy warns that the angles are not unique. They are still right.
    with warnings.catch_warnings(action="ignore"):
        angles = Rotation.from_quat(quaternion).as_euler("xyz")
    del origin.attrib["quat_xyzw"]
    origin.set("rpy", " ".join(map(repr, angles.tolist())))


def _require_shape(body: Element, owner: str) -> None:
    shape = body.find("geometry/*")
    if shape is None or shape.tag not in SHAPES:
        found = "no shape" if shape is None else f"the unknown shape <{shape.tag}>"
        raise InputError(
            f"{owner} has a <{body.tag}> with {found}; "
            f"put one of {', '.join(SHAPES)} into its <geometry>, or remove it"
        )
    for key, count in SHAPES[shape.tag].items():
        if key not in shape.attrib:
            raise InputError(f"{owner} has a <{shape.tag}> with no {key}; add it")
        numbers(shape, key, "0 " * count, owner)
    if len(shape.get("scale", "").split()) > 1:  # PyBullet also takes one number for all axes.
        numbers(shape, "scale", "1 1 1", owner)
    for key in ("xyz", "rpy"):
        numbers(body.find("origin"), key, "0 0 0", owner)
