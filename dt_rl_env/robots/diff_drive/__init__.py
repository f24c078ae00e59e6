"""The little that a task needs of a mobile base, simulated or real."""

from math import cos, pi, sin
from typing import NamedTuple, Protocol

import numpy as np

BEAMS, LASER_RANGE = 24, 2.0  # that a policy sees; m


class Pose(NamedTuple):
    x: float
    y: float
    roll: float
    pitch: float
    yaw: float


class Base(Protocol):
    def drive(self, speed: float, turn_rate: float) -> None:
        """In m/s and rad/s. A real base has been following the action since it came."""

    def step(self) -> None:
        """Lets an env step pass."""

    def pose(self) -> Pose:
        """From where the episode began: there it stood at the origin, and faced +x."""

    def scan(self) -> list[float]:
        """Each beam's range in metres, counter-clockwise from straight ahead."""

    def touches(self, bodies: list[int]) -> bool: ...


def draw_goal(random: np.random.Generator, nearest: float, furthest: float) -> np.ndarray:
    distance, bearing = random.uniform(nearest, furthest), random.uniform(-pi, pi)
    return distance * np.array([cos(bearing), sin(bearing)])
