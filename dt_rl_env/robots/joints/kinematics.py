"""Where an arm's tip is, from standard Denavit-Hartenberg parameters."""

from math import cos, hypot, sin

import numpy as np

from dt_rl_env.robots.robot import Vector

NUDGE = 1e-7  # rad


class Kinematics:
    """Forward kinematics of a chain of revolute joints."""

    def __init__(self, d: Vector, a: Vector, alpha: Vector, base_yaw: float) -> None:
        self.reach = sum(map(hypot, d, a))  # no joint is further than this from the tip
        self._links = [
            (*link, cos(twist), sin(twist)) for *link, twist in zip(d, a, alpha, strict=True)
        ][::-1]
        self._yaw = cos(base_yaw), sin(base_yaw)

    def tip(self, angles: Vector) -> tuple[float, float, float]:
        """Carries one point from the tip back to the base, which is quicker than any matrices."""
        x = y = z = 0.0
        for (d, a, cos_twist, sin_twist), angle in zip(self._links, reversed(angles), strict=True):
            x, y, z = x + a, y * cos_twist - z * sin_twist, y * sin_twist + z * cos_twist + d
            c, s = cos(angle), sin(angle)
            x, y = x * c - y * s, x * s + y * c
        c, s = self._yaw
        return x * c - y * s, x * s + y * c, z

    def jacobian(self, angles: Vector) -> np.ndarray:
        """The tip's velocity (x, y, z) for a unit speed of each joint, a column each."""
        nudged = np.add(angles, NUDGE * np.eye(len(angles))).tolist()
        return np.subtract([self.tip(each) for each in nudged], self.tip(angles)).T / NUDGE
