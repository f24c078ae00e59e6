"""Reads a URDF, finds the chain of joints to its tip, and generates a URDF from DH parameters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import atan2, cos, hypot, inf, sin
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pybullet_data
from ament_index_python.packages import PackageNotFoundError, get_package_share_directory

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.robot_file import URDF_FILE
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.urdf_xml import numbers, parse, require_readable

MAX_BYTES = 4 * 2**20
MAX_LINKS = 1000
MOVABLE = ("revolute", "continuous", "prismatic")
ROD_RADIUS = 0.03  # m; a link without geometry is modelled as a rod of this radius
BUNDLED = "pybullet_data/"
DH_ROOT, DH_TIP = "base_link", "tip"


class Joint(NamedTuple):
    """One joint of a URDF."""

    name: str
    kind: str
    parent: str
    child: str
    origin: np.ndarray  # 4 × 4, in the parent link's frame
    axis: np.ndarray
    lower: float
    upper: float
    velocity: float
    soft_lower: float  # the narrower of <limit> and <safety_controller>
    soft_upper: float
    leader: str  # the joint that this one mimics, or ""
    mimicry: tuple[float, float]  # the multiplier and the offset on the leader's position


class Urdf:
    """A parsed URDF. Positions are given in the frame of its root link."""

    def __init__(self, text: str | bytes) -> None:
        self.tree = tree = parse(text)
        self.name = tree.get("name", "arm")
        self.joints = {joint.name: joint for joint in map(_joint, tree.findall("joint"))}
        self._above = {joint.child: joint for joint in self.joints.values()}
        self.links = [link.get("name", "") for link in tree.findall("link")]
        if max(len(self.links), len(self.joints)) > MAX_LINKS:
            raise InputError(f"it is over the limit of {MAX_LINKS} links")
        if len(self._above) < len(tree.findall("joint")):
            raise InputError("two of its joints have one name, or one child link")

    def require_whole(self) -> None:
        """Raise `InputError` unless the links have unique names, all exist, and have one root."""
        known = set(self.links)
        for link, count in Counter(self.links).items():
            if count > 1:
                raise InputError(f"{count} of its links are named {link}; rename or remove one")
        for joint in self.joints.values():
            for link in {joint.parent, joint.child} - known:
                raise InputError(f"its joint {joint.name} names the link {link}, which is missing")
        if len(roots := [link for link in self.links if link not in self._above]) != 1:
            raise InputError(f"it needs one root link, and has {', '.join(roots) or 'none'}")

    def chain(self, tip_link: str) -> list[Joint]:
        """Return every joint from the root to `tip_link`, including fixed joints."""
        if tip_link not in self._above:
            raise InputError(f"the URDF has no link {tip_link}; {suggest(tip_link, self._above)}")
        chain = [self._above[tip_link]]
        while chain[-1].parent in self._above:
            chain.append(self._above[chain[-1].parent])
            if len(chain) > len(self.joints):
                raise InputError("the URDF's joints form a loop")
        return chain[::-1]

    def children(self, link: str) -> list[Joint]:
        """Return the joints whose parent is `link`."""
        return [joint for joint in self.joints.values() if joint.parent == link]


def require_no_mimic(joints: Iterable[Joint]) -> None:
    """Raise `InputError` if any of these joints, which move the tip, is a mimic joint."""
    for joint in joints:
        if joint.leader:
            raise InputError(
                f"{joint.name} moves the tip and mimics {joint.leader}, and dt_rl takes no mimic "
                f"joint there; as tip_link, name a link before it, such as {joint.parent}"
            )


def read_urdf(path: Path) -> str:
    """Read and check a URDF file, and return its text with absolute paths for the meshes found."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the URDF {path}: {error.strerror}") from None
    of_a_run = path.name == URDF_FILE and path.with_name(PARAMS_FILE).is_file()
    return checked_urdf(data, path, path.absolute().parent, of_a_run)


def checked_urdf(data: str | bytes, source: object, folder: Path, of_a_run: bool = False) -> str:
    """Check a URDF, and return its text with absolute paths for the meshes found from `folder`.

    `source` names the URDF in error messages. `of_a_run` marks the copy in a run folder, which
    skips `require_readable`: a URDF that has been trained on must keep loading.
    """
    try:
        if len(data) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES // 2**20} MiB")
        urdf = Urdf(data)
        if not of_a_run:
            require_readable(urdf.tree)
        urdf.require_whole()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    for mesh in urdf.tree.iter("mesh"):
        if found := find_mesh(mesh.get("filename", ""), folder):
            mesh.set("filename", f"file://{found}")
    return ElementTree.tostring(urdf.tree, "unicode")


def find_mesh(name: str, folder: Path = Path("/")) -> Path | None:
    """Find a mesh file in its installed ROS package, or else in `folder` or a parent of it."""
    rest = name.rpartition("://")[2]
    places = [directory / rest for directory in (folder, *folder.parents)]
    if BUNDLED in rest:  # a run's copy names the place that PyBullet had on its own machine
        places.append(bundled_file(rest))
    if name.startswith("package://"):
        package, _, inside = rest.partition("/")
        places += [directory / inside for directory in (folder, folder.parent)]
        with suppress(PackageNotFoundError, ValueError, OSError):
            places.insert(0, Path(get_package_share_directory(package), inside))
    with suppress(OSError):
        return next((place for place in places if place.is_file()), None)
    return None


def bundled_file(name: str) -> Path:
    """Return the installed file for a path that leads through PyBullet's data folder."""
    return Path(pybullet_data.getDataPath(), name.rpartition(BUNDLED)[2])


def dh_urdf(names: Sequence[str], d: Vector, a: Vector, alpha: Vector, base_yaw: float) -> str:
    """Return the URDF of an arm of rods with these standard DH parameters.

    Link i turns about the z axis of the frame in which DH step i − 1 ends.
    """
    robot = ElementTree.Element("robot", name="arm")
    links = [DH_ROOT, *(f"link_{index}" for index in range(1, len(names) + 1)), DH_TIP]
    offsets = [(0.0, 0.0, 0.0), *((length, 0.0, up) for length, up in zip(a, d, strict=True))]
    turns = [(0.0, 0.0, base_yaw), *((twist, 0.0, 0.0) for twist in alpha)]
    for index, name in enumerate(links):
        link = ElementTree.SubElement(robot, "link", name=name)
        if 0 < index <= len(names) and any(offsets[index]):
            add_rod(link, "visual", offsets[index], "cylinder")
    for index, name in enumerate([*names, f"{DH_TIP}_frame"]):
        kind = "continuous" if index < len(names) else "fixed"
        joint = ElementTree.SubElement(robot, "joint", name=name, type=kind)
        ElementTree.SubElement(joint, "parent", link=links[index])
        ElementTree.SubElement(joint, "child", link=links[index + 1])
        ElementTree.SubElement(joint, "origin", xyz=_text(offsets[index]), rpy=_text(turns[index]))
        ElementTree.SubElement(joint, "axis", xyz="0 0 1")
    return ElementTree.tostring(robot, "unicode")


def add_rod(link: ElementTree.Element, tag: str, end: Vector, shape: str = "capsule") -> None:
    """Add a `visual` or `collision` rod to a link, from the link's origin to `end`."""
    add_capsule(link, tag, (0.0, 0.0, 0.0, *end, ROD_RADIUS), shape)


def add_capsule(
    link: ElementTree.Element, tag: str, capsule: Vector, shape: str = "capsule"
) -> None:
    """Add a `visual` or `collision` capsule to a link. It is given as two ends and a radius."""
    start, end, part = (
        np.array(capsule[:3]),
        np.array(capsule[3:6]),
        ElementTree.SubElement(link, tag),
    )
    x, y, z = end - start
    turn = (0.0, atan2(hypot(x, y), z), atan2(y, x))
    ElementTree.SubElement(part, "origin", xyz=_text((start + end) / 2), rpy=_text(turn))
    size = {"radius": str(capsule[6]), "length": str(max(hypot(x, y, z), 1e-3))}
    ElementTree.SubElement(ElementTree.SubElement(part, "geometry"), shape, size)
    if tag == "visual":
        material = ElementTree.SubElement(part, "material", name="rod")
        ElementTree.SubElement(material, "color", rgba="0.1 0.4 0.8 1")


def _text(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)


def _joint(element: ElementTree.Element) -> Joint:
    name, kind = element.get("name", ""), element.get("type", "").lower()

    def text(tag: str, key: str) -> str:
        return next((part.get(key, "") for part in element.findall(tag)), "")

    def read(tag: str, key: str, default: str) -> np.ndarray:
        return numbers(element.find(tag), key, default, f"joint {name}")

    origin, axis = origin_of(element, f"joint {name}"), read("axis", "xyz", "1 0 0")
    if kind in MOVABLE and not axis.any():
        raise InputError(f"joint {name} has no axis")
    lower, upper, velocity = (
        read("limit", key, "0").item() for key in ("lower", "upper", "velocity")
    )
    if kind == "continuous":
        lower, upper = -inf, inf
    soft = (
        max(lower, read("safety_controller", "soft_lower_limit", "-inf").item()),
        min(upper, read("safety_controller", "soft_upper_limit", "inf").item()),
    )
    if soft[0] >= soft[1]:  # Exporters write two zeros for "no soft limits".
        soft = lower, upper
    links = text("parent", "link"), text("child", "link")
    unit = axis / (np.linalg.norm(axis) or 1)
    leader = text("mimic", "joint") if kind in MOVABLE else ""
    mimicry = read("mimic", "multiplier", "1").item(), read("mimic", "offset", "0").item()
    limits = lower, upper, velocity or inf, *soft
    return Joint(name, kind, *links, origin, unit, *limits, leader, mimicry)


def origin_of(element: ElementTree.Element, owner: str) -> np.ndarray:
    """Return the <origin> of a joint or a shape as a 4 × 4 matrix. `owner` is for messages."""
    origin, given = np.eye(4), element.find("origin")
    origin[:3, :3] = _rotation(*numbers(given, "rpy", "0 0 0", owner))
    origin[:3, 3] = numbers(given, "xyz", "0 0 0", owner)
    return origin


def _rotation(roll: float, pitch: float, yaw: float) -> np.ndarray:
    (a, b), (c, d), (e, f) = ((cos(angle), sin(angle)) for angle in (roll, pitch, yaw))
    about_z = np.array([[e, -f, 0], [f, e, 0], [0, 0, 1]])
    return (
        about_z
        @ np.array([[c, 0, d], [0, 1, 0], [-d, 0, c]])
        @ np.array([[1, 0, 0], [0, a, -b], [0, b, a]])
    )
