"""Reads the collision shapes of an arm's URDF, and covers each link with capsules."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from itertools import product
from math import ceil, isfinite, pi
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from dt_rl_env.robots.arm.collision.exact import ExactShapes
from dt_rl_env.robots.arm.collision.fit import fit_capsules
from dt_rl_env.robots.arm.kinematics import with_z_along
from dt_rl_env.robots.arm.meshes import use_readable_meshes
from dt_rl_env.robots.urdf import MOVABLE, Joint, Urdf, origin_of
from dt_rl_env.robots.urdf_xml import numbers

OPENINGS = np.linspace(0, 1, 7)  # a gripper is covered at these shares of its joints' ranges
MAX_SHAPES = 8  # the shapes of a link that has more are covered as one
FURNITURE = 0.5  # m; a shape on the root that is longer, such as a table, is covered by a box
PIECE = 0.15  # m; a longer capsule is cut into pieces, so that one end of it can be ignored
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
SIDES = 24  # of the prism around a cylinder


class Link(NamedTuple):
    """A link's geometry, in the frame of the last joint of the chain that moves it."""

    name: str
    body: int  # the number of joints that move it
    capsules: np.ndarray
    is_guessed: bool = False  # its capsules are rods, since the URDF has no shape for it
    # The link's <collision> elements, if the capsules cover those.
    parts: Sequence[ElementTree.Element] = ()
    frame: np.ndarray = np.eye(4)  # its URDF frame, in which the `parts` are given


class Box(NamedTuple):
    """A box that stands still."""

    name: str
    frame: np.ndarray  # 4 × 4, at the box's centre
    size: np.ndarray

    @property
    def corners(self) -> np.ndarray:
        """The box's eight corners, in the root's frame."""
        return _carried(CORNERS * self.size, self.frame)


class _Placed(NamedTuple):
    """A URDF link, and where it is in its body's frame."""

    name: str
    body: int
    frames: np.ndarray  # one 4 × 4 matrix, or for a finger one at each opening
    finger: str  # the first gripper joint above it, or ""


def arm_shapes(urdf: Urdf, chain: Sequence[Joint], radius: float) -> tuple[list[Link], list[Box]]:
    """Return the arm's links, and the large shapes that are fixed to its root.

    Where a mesh is missing, or nothing has a shape between two joints, links are rods with this
    `radius`. A gripper's finger is covered wherever it can be, from open to closed.
    """
    elements = {link.get("name"): link for link in urdf.tree.findall("link")}
    placed = list(_walk(urdf, chain, _Placed(chain[0].parent, 0, np.eye(4)[None], "")))
    links, boxes, unshaped = list[Link](), list[Box](), set[str]()
    fingers: dict[str, tuple[_Placed, list[np.ndarray]]] = {}
    for link in placed:
        parts = list(map(_with_readable_mesh, elements[link.name].findall("collision")))
        if None in parts:
            unshaped.add(link.name)
        rounds, hulls, covered = [], [], []
        for part in (part for part in parts if part is not None):
            shape, frames = part.findall("geometry/*")[0], link.frames @ origin_of(part, link.name)
            vertices = _vertices(shape)
            size = np.ptp(vertices, axis=0)
            if shape.tag in ("sphere", "capsule") and not link.finger:
                half, girth = float(shape.get("length", 0)) / 2, float(shape.attrib["radius"])
                rounds.append(_moved(np.array([[0, 0, -half, 0, 0, half, girth]]), frames[0]))
            elif not link.body and size.max() > FURNITURE:
                frames[0, :3, 3] = _carried(vertices.min(0) + size / 2, frames[0])
                boxes.append(Box(link.name, frames[0], size))
                continue
            elif size.any():
                hulls.append(np.vstack([_carried(vertices, frame) for frame in frames]))
            covered.append(part)
        if link.finger and hulls:  # a finger takes the name of its outermost link
            fingers[link.finger] = link, [*fingers.get(link.finger, (link, []))[1], *hulls]
        elif rounds or hulls:
            hulls = [np.vstack(hulls)] if len(hulls) > MAX_SHAPES else hulls
            capsules = np.vstack([*rounds, *map(fit_capsules, hulls)])
            links.append(Link(link.name, link.body, capsules, False, covered, link.frames[0]))
    for link, hulls in fingers.values():
        links.append(Link(link.name, link.body, fit_capsules(np.vstack(hulls))))
    shaped = {link.body for link in links}
    for link in placed:
        if link.name in unshaped or (link.body and link.body not in shaped):
            links += _rods(urdf, link, elements[link.name], radius)
    return [link._replace(capsules=cut_up(link.capsules)) for link in links], boxes


def cut_up(capsules: np.ndarray) -> np.ndarray:
    """Return the same shape, made of capsules that are at most `PIECE` long."""
    pieces = []
    for start, end, radius in ((row[:3], row[3:6], row[6]) for row in capsules):
        ends = np.linspace(start, end, 1 + max(1, ceil(np.linalg.norm(end - start) / PIECE)))
        pieces.append(np.column_stack([ends[:-1], ends[1:], np.full(len(ends) - 1, radius)]))
    return np.vstack(pieces)


def _walk(urdf: Urdf, chain: Sequence[Joint], root: _Placed) -> Iterator[_Placed]:
    """Yield the links whose place is known from the chain's joints, and the gripper's links.

    Links behind any other joint, such as those of a second arm, are left out.
    """
    moving = [joint.name for joint in chain if joint.kind != "fixed"]
    waiting = [root]
    while waiting:
        yield (link := waiting.pop())
        for joint in urdf.children(link.name):
            child = link._replace(name=joint.child, frames=link.frames @ joint.origin)
            if joint.name in moving:
                frames = with_z_along(joint.axis).T[None]
                waiting.append(child._replace(body=link.body + 1, frames=frames))
            elif joint.kind == "fixed":
                waiting.append(child)
            elif link.body == len(moving) and joint.kind in MOVABLE:
                frames = child.frames @ _sweep(urdf, joint)
                waiting.append(child._replace(frames=frames, finger=link.finger or joint.name))


def _sweep(urdf: Urdf, joint: Joint) -> np.ndarray:
    """Return a gripper joint's motion at each of the `OPENINGS`, and at zero, as 4 × 4 matrices."""
    leader = urdf.joints.get(joint.leader, joint)
    lower, upper = (
        (leader.lower, leader.upper) if isfinite(leader.upper - leader.lower) else (-pi, pi)
    )
    positions = np.append(
        joint.mimicry[0] * (lower + OPENINGS * (upper - lower)) + joint.mimicry[1], 0
    )
    along_z = np.tile(np.eye(4), (len(positions), 1, 1))
    if joint.kind == "prismatic":
        along_z[:, 2, 3] = positions
    else:
        along_z[:, 0, 0] = along_z[:, 1, 1] = np.cos(positions)
        along_z[:, 1, 0], along_z[:, 0, 1] = np.sin(positions), -np.sin(positions)
    return with_z_along(joint.axis) @ along_z @ with_z_along(joint.axis).T


def _rods(urdf: Urdf, link: _Placed, element: ElementTree.Element, radius: float) -> list[Link]:
    """Return rods from a link's origin to its joints and shapes. A bare frame gets none."""
    ends = [joint.origin[:3, 3] for joint in urdf.children(link.name)]
    ends = [end for end in ends if end.any()]
    ends += [origin_of(part, link.name)[:3, 3] for part in element.findall("collision")]
    rods = np.array([[0, 0, 0, *end, radius] for end in ends])
    if not len(rods):
        return []
    capsules = np.vstack([_moved(rods, frame) for frame in link.frames[::3]])
    return [Link(link.name, link.body, capsules, is_guessed=True)]


def _with_readable_mesh(part: ElementTree.Element) -> ElementTree.Element | None:
    """Return a copy of a <collision> that names a readable mesh file, or None if there is none."""
    part = deepcopy(part)
    return part if use_readable_meshes(part) and part.find("geometry/*") is not None else None


def _vertices(shape: ElementTree.Element) -> np.ndarray:
    """Return points whose convex hull contains a URDF shape."""
    if shape.tag == "mesh":
        with closing(ExactShapes()) as exact:
            vertices = exact.vertices(shape.attrib["filename"])
        return vertices * np.array(shape.get("scale", "1").split(), float)
    if shape.tag == "box":
        return CORNERS * numbers(shape, "size", "0 0 0", "a box")
    radius, length = float(shape.get("radius", 0)), float(shape.get("length", 0))
    half = length / 2 + (0 if shape.tag == "cylinder" else radius)
    rim = radius / np.cos(pi / SIDES) * np.exp(2j * pi * np.arange(SIDES) / SIDES)
    return np.array([(point.real, point.imag, z) for point in rim for z in (-half, half)])


def _carried(points: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return points @ frame[:3, :3].T + frame[:3, 3]


def _moved(capsules: np.ndarray, frame: np.ndarray) -> np.ndarray:
    ends = (_carried(capsules[:, at : at + 3], frame) for at in (0, 3))
    return np.column_stack([*ends, capsules[:, 6]])
