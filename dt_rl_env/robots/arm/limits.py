"""The limits on an arm's pose: joint ranges, boxes, and collisions.

Each limit answers the same question: may the arm keep this velocity for so many seconds?
An arm that is already within a margin, or past a limit, may always move back, but not further out.

The margins grow with how far each joint may be from its measured position. A reset has smaller
margins, so that it reaches every start pose that a task may choose.
"""

from abc import ABC, abstractmethod
from math import ceil
from operator import mul
from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.arm.collision.entries import RESET_LEEWAY
from dt_rl_env.robots.arm.collision.model import Breach, CollisionModel
from dt_rl_env.robots.arm.compiled import first_outside
from dt_rl_env.robots.arm.config import JOINT_MARGIN, ArmConfig
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.setpoint import advanced

BOX_MARGIN = 0.02  # m. It allows for undetected creep, and for BULGE.
BULGE = 0.004  # m by which the tip's curved path may deviate between two checked points


class RateBound(NamedTuple):
    """A bound on how fast a distance may shrink, which lets the arm slide along a limit."""

    slopes: Vector  # the distance's change with each joint
    least_rate: float  # m/s

    def shortfall(self, velocity: Vector) -> float:
        """Return the m/s by which these joint speeds violate the bound; at most 0 if they obey."""
        return self.least_rate - sum(map(mul, self.slopes, velocity))


class Limit(ABC):
    """One kind of limit."""

    def __init__(self) -> None:
        self._pose: Vector = ()
        self._resetting = False

    def start_from(self, pose: Vector, resetting: bool) -> None:
        """Set the pose from which this control tick's velocities start."""
        self._pose, self._resetting = pose, resetting

    @abstractmethod
    def objection(self, velocity: Vector, seconds: float) -> str:
        """Return the name of the limit that keeping `velocity` would cross, or ""."""


class JointRanges(Limit):
    """Keeps each joint between `lower` and `upper`."""

    def __init__(self, robot: ArmConfig, uncertainty: Vector) -> None:
        super().__init__()
        joints = list(zip(robot.lower, robot.upper, robot.margin_shares, strict=True))
        self._ranges = [
            [
                (low + (JOINT_MARGIN * share + extra), high - (JOINT_MARGIN * share + extra))
                for (low, high, share), extra in zip(joints, extras, strict=True)
            ]
            for extras in (uncertainty, robot.zeros)
        ]

    def objection(self, velocity: Vector, seconds: float) -> str:
        ranges = self._ranges[self._resetting]
        for angle, speed, (low, high) in zip(self._pose, velocity, ranges, strict=True):
            end = angle + speed * seconds
            if speed and (end < low if speed < 0 else end > high):
                return "joint limits"
        return ""


class Boxes(Limit):
    """Keeps the tip in its box, and the joints in theirs if the robot file has one."""

    def __init__(self, robot: ArmConfig, uncertainty: Vector) -> None:
        super().__init__()
        kinematics, self._tick = robot.kinematics, 1 / robot.rate
        self._joints = kinematics.joint_table
        self._points = kinematics.point_table[: None if robot.links_low else 1]
        levers = (1.0 if kind == "prismatic" else kinematics.reach for kind in robot.joint_kinds)
        margins = BOX_MARGIN + max(map(mul, uncertainty, levers)), BOX_MARGIN
        self._bounds = [np.add(robot.boxes(), [[margin], [-margin]]) for margin in margins]
        # The distance between checked poses, in rad summed over the joints. A box is convex, so
        # only the path's curvature matters.
        self._stride = (8 * BULGE / max(kinematics.reach, BULGE)) ** 0.5

    def start_from(self, pose: Vector, resetting: bool) -> None:
        self._start = self._joints, self._points, self._bounds[resetting], np.array(pose, float)

    def objection(self, velocity: Vector, seconds: float) -> str:
        count = ceil(sum(map(abs, velocity)) * seconds / self._stride)
        speeds = np.array(velocity, float)
        point = first_outside(*self._start, speeds, seconds, count, self._tick, BULGE)
        return "" if point < 0 else "the links' box" if point else "the tip's box"


class Collisions(Limit):
    """Keeps the links clear of each other, of the obstacles and of the floor."""

    def __init__(self, robot: ArmConfig, model: CollisionModel, uncertainty: Vector) -> None:
        super().__init__()
        self._model, self._tick = model, 1 / robot.rate
        # A larger margin would lock a pair that is always near.
        extras = (model.geometry.levers * uncertainty).max(1)
        extras *= [not pair.is_always_near for pair in model.pairs]
        self._margins = model.margins + extras, model.margins - RESET_LEEWAY
        self._breach, self._velocity = Breach(-1, 0.0, 0.0), robot.zeros  # of the last objection

    def objection(self, velocity: Vector, seconds: float) -> str:
        margins, suspect = self._margins[self._resetting], self._breach.pair
        breach = self._model.first_breach(
            self._pose, velocity, seconds, self._tick, margins, suspect
        )
        if not breach:
            return ""
        self._breach, self._velocity = breach, list(velocity)
        return self._model.limit_name(breach.pair)

    def sliding_bound(self, seconds: float) -> RateBound:
        """Return the bound under which a velocity lasting `seconds` avoids the last collision.

        This is a linear model of the pair's distance, at the pose where it was too close.
        """
        pair, time, depth = self._breach
        slopes = self._model.gradient(advanced(self._pose, self._velocity, time), pair).tolist()
        # At this rate the pair just keeps its margin at `time`. If the pair closes, a longer path
        # must spread the same distance over all of its `seconds`.
        rate = sum(map(mul, slopes, self._velocity)) + depth / time
        return RateBound(slopes, max(rate, rate * time / seconds))
