"""Measures the distances between the shapes that an arm must keep apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.arm.collision import kernels
from dt_rl_env.robots.arm.collision.entries import CLEARANCE, FLOOR, RESET_LEEWAY, SELF
from dt_rl_env.robots.arm.collision.fit import bounding_capsule
from dt_rl_env.robots.arm.collision.shapes import Box, Link
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.commands import Vector


class Pair(NamedTuple):
    """A link, and something that it must not touch."""

    link: int
    kind: int  # kernels.LINK, BOX or FLOOR
    other: int  # the index of the other link, which is nearer to the root, or of the box
    margin: float = CLEARANCE  # the least distance that the safety filter allows
    is_always_near: bool = False  # as two links at one joint are


class Breach(NamedTuple):
    """Where a motion first brings a pair too close."""

    pair: int
    time: float
    depth: float  # how far the pair is then within its margin


class Shapes(NamedTuple):
    """An arm and its surroundings."""

    kinematics: Kinematics
    joint_count: int
    links: Sequence[Link]
    boxes: Sequence[Box]
    floor: float | None

    def names(self, pair: Pair) -> tuple[str, str]:
        """Return the names of a pair's two members."""
        others = self.links if pair.kind == kernels.LINK else self.boxes
        other = FLOOR if pair.kind == kernels.FLOOR else others[pair.other].name
        return self.links[pair.link].name, other


class CollisionModel:
    """An arm's links as capsules, among boxes and above a floor. Distances are in metres."""

    def __init__(
        self, shapes: Shapes, pairs: Sequence[Pair], ignored: np.ndarray | None = None
    ) -> None:
        """Build the model. `ignored` marks the capsules that a pair skips; see `Geometry`."""
        self.shapes, self.pairs = shapes, pairs
        self.margins = np.array([pair.margin for pair in pairs], float)
        # A negative margin is where the links' own shapes are about to touch.
        self._touching = self.margins.clip(max=0)
        self.geometry = _as_arrays(shapes, pairs, ignored)

    def distances(self, pose: Vector, enough: np.ndarray) -> np.ndarray:
        """Return each pair's distance. Above its entry in `enough`, a lower bound may stand in."""
        return kernels.distances(self.geometry, np.array(pose, float), enough)

    def first_breach(
        self,
        pose: Vector,
        velocity: Vector,
        seconds: float,
        tick: float,
        margins: np.ndarray,
        suspect: int = -1,
    ) -> Breach | None:
        """Return where keeping `velocity` takes a pair into its margin, or further into it.

        `tick` is the time of the first check. `suspect` is a pair to try first, or −1.
        """
        motion = np.array(pose, float), np.array(velocity, float), seconds, tick
        found = kernels.first_breach(self.geometry, *motion, margins, suspect)
        return Breach(*found) if found[0] >= 0 else None

    def gradient(self, pose: Vector, pair: int) -> np.ndarray:
        """Return how a pair's distance changes with each joint."""
        return kernels.gradient(self.geometry, np.array(pose, float), pair)

    def overlap(self, pose: Vector) -> float:
        """Return the depth of the deepest overlap in this pose, or 0."""
        return kernels.overlap(self.geometry, np.array(pose, float), self._touching)

    def too_close(self, pose: Vector, gap: float = 0.0) -> int | None:
        """Return the pair that is furthest short of the distance `gap`, or None if none is.

        A negative gap allows an overlap. The gap is capped at each pair's margin.
        """
        lacks = np.minimum(self._touching + gap, self.margins) - self.distances(pose, self.margins)
        return int(lacks.argmax()) if lacks.max(initial=0.0) > 0 else None

    def in_the_way(self, pose: Vector, goal: Vector) -> int | None:
        """Return the first pair that a reset would bring too close on a straight way, or None."""
        margins = np.minimum(self.margins - RESET_LEEWAY, self.distances(goal, self.margins))
        breach = self.first_breach(pose, np.subtract(goal, pose).tolist(), 1.0, 0.002, margins)
        return breach.pair if breach else None

    def limit_name(self, pair: int) -> str:
        """Return the name under which a run's summary counts this pair."""
        is_self = self.pairs[pair].kind == kernels.LINK
        return SELF if is_self else self.shapes.names(self.pairs[pair])[1]

    def describe(self, pair: int, verb: str) -> str:
        """Return a clause such as "forearm touches the floor"."""
        link, other = self.shapes.names(self.pairs[pair])
        return f"{link} {verb} {'the ' * (other == FLOOR)}{other}"

    def is_guessed(self, pair: int) -> bool:
        """Return whether a member of the pair is a rod that stands in for a missing shape."""
        link, kind, other = self.pairs[pair][:3]
        links = self.shapes.links
        return links[link].is_guessed or (kind == kernels.LINK and links[other].is_guessed)

    def capsules(self, pose: Vector) -> np.ndarray:
        """Return every capsule in the root's frame: two ends and a radius in each row."""
        placed = kernels.place(self.geometry, np.array(pose, float))
        return placed[len(self.shapes.links) :]

    def far_end(self) -> np.ndarray:
        """Return the end of the tool that is furthest from the last joint, as in `point_table`."""
        last = len(self.shapes.kinematics.order)
        capsules = np.vstack([link.capsules for link in self.shapes.links if link.body == last])
        ends = capsules[:, :6].reshape(-1, 3)
        return np.array([[last, *ends[np.linalg.norm(ends, axis=1).argmax()]]])

    def guessed_links(self) -> list[str]:
        """Return the names of the links that are rods, since they have no readable shape."""
        return sorted({link.name for link in self.shapes.links if link.is_guessed})

    def warm_up(self, pose: Vector) -> None:
        """Compile or load every kernel that a control tick calls."""
        self.first_breach(pose, pose, 0.0, 0.0, self.margins)
        self.overlap(pose)
        if self.pairs:
            self.gradient(pose, 0)


def _as_arrays(
    shapes: Shapes, pairs: Sequence[Pair], ignored: np.ndarray | None
) -> kernels.Geometry:
    links, boxes = shapes.links, shapes.boxes
    bounds = [bounding_capsule(link.capsules) for link in links]
    capsules = np.vstack([*bounds, *(link.capsules for link in links)])
    rows = len(links) + np.cumsum([0, *(len(link.capsules) for link in links)])
    sides = [[*box.frame[:3, 3], *box.size / 2, *box.frame[:3, :3].T.ravel()] for box in boxes]
    if ignored is None:
        ignored = np.zeros((len(capsules), len(capsules) + len(boxes) + 1), bool)
    return kernels.Geometry(
        shapes.kinematics.joint_table,
        capsules,
        np.column_stack([[link.body for link in links], rows[:-1], rows[1:]]),
        np.array(sides, float).reshape(-1, 15),
        float(shapes.floor or 0),
        np.array([pair[:3] for pair in pairs], int).reshape(-1, 3),
        np.array([_levers(shapes, pair) for pair in pairs]).reshape(-1, shapes.joint_count),
        ignored,
    )


def _levers(shapes: Shapes, pair: Pair) -> np.ndarray:
    """Return the most that a pair can close for one rad or m of each joint, in any pose."""
    link, kinematics = shapes.links[pair.link], shapes.kinematics
    inner = shapes.links[pair.other].body if pair.kind == kernels.LINK else 0
    ends, levers = link.capsules[:, :6].reshape(-1, 3), np.zeros(shapes.joint_count)
    reach = np.linalg.norm(ends, axis=1).max()
    for body in range(link.body, inner, -1):
        index, slides, *frame = kinematics.joint_table[body - 1]
        from_axis = np.hypot(*ends.T[:2]).max() if body == link.body else reach
        levers[int(index)] = 1.0 if slides else from_axis
        reach += np.linalg.norm(frame[3::4]) + kinematics.travels[body - 1]
    return levers
