"""The commands that a task gives a robot."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

Vector = Sequence[float]


class Velocity(NamedTuple):
    """A command: a speed for each joint, or a base's forward speed and turn rate."""

    speeds: ArrayLike


class Position(NamedTuple):
    """A command: a position for each joint, which the arm moves straight toward."""

    angles: ArrayLike


class TipVelocity(NamedTuple):
    """A command: the velocity (x, y, z) of an arm's tip, in m/s."""

    linear: ArrayLike


class Command(NamedTuple):
    """A task's validated command: `Velocity`, `Position` or `TipVelocity`, with finite values."""

    kind: type
    values: list[float]
