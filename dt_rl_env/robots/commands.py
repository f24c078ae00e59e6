"""The commands that a task gives a robot, in an episode and in a reset."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

Vector = Sequence[float]


class Velocity(NamedTuple):
    """A command: a speed for each joint, or a base's forward speed and turn rate.

    In every command, `gripper` is the opening to go to, from 0 (closed) to 1 (open). If it is left
    out, the gripper holds.
    """

    speeds: ArrayLike
    gripper: float | None = None


class Position(NamedTuple):
    """A command: a position for each joint, which the arm moves straight toward.

    In a reset, the gripper moves once the arm has arrived, and `angles` may be None to stay.
    """

    angles: ArrayLike | None
    gripper: float | None = None


class TipVelocity(NamedTuple):
    """A command: the velocity (x, y, z) of an arm's tip in m/s, along the axes of the root link.

    `angular` is in rad/s about those axes. Zeros hold the tip's orientation, and None leaves it
    free.
    """

    linear: ArrayLike
    angular: ArrayLike | None = None
    gripper: float | None = None


class Ask(NamedTuple):
    """A request to the operator, such as "put the cube back". The robot waits for their resume."""

    request: str


class Command(NamedTuple):
    """A task's validated command: `Velocity`, `Position` or `TipVelocity`, with finite values."""

    kind: type
    values: list[float]  # of a `TipVelocity`: the linear velocity, and then any angular one
    gripper: float | None = None


class Step(NamedTuple):
    """A validated step of a reset. The robot asks the operator, moves, and grips, in that order."""

    pose: Vector | None  # None means that the robot stays where it is
    gripper: float | None = None
    request: str = ""
