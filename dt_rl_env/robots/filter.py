"""The safety filter's interface, and the ramps that every robot moves and stops on."""

from abc import ABC, abstractmethod
from itertools import combinations, product
from operator import ne, sub

import numpy as np
from numpy.typing import ArrayLike

from dt_rl_env.robots.commands import Command, Vector
from dt_rl_env.robots.config import RobotConfig

SILENCE = 0.12  # seconds without a word, after which a driver, env node or guard counts as gone
REACTION = 0.2  # seconds from a fault to the start of braking, at the most


def max_abs_difference(one: Vector, other: Vector) -> float:
    """The largest difference in any entry."""
    return max(map(abs, map(sub, one, other)))


def ramp(current: Vector, desired: Vector, step: float) -> list[float]:
    """Straight toward `desired`, with no entry changing by more than `step`."""
    distance = max_abs_difference(current, desired)
    if distance <= step:
        return list(desired)
    return [now + (to - now) * step / distance for now, to in zip(current, desired, strict=True)]


def brake(current: Vector, robot: RobotConfig, seconds: float) -> list[float]:
    """The velocities after braking for that long."""
    return ramp(current, [0.0] * len(current), robot.stop_acceleration * seconds)


def braking_time(elapsed: float) -> float:
    """After our own stall the other process has been braking, and we join its ramp where it is."""
    return elapsed - SILENCE if elapsed > SILENCE else elapsed


def approach(
    position: Vector, goal: Vector, gain: float, speed: float, acceleration: float
) -> list[float]:
    """The velocity straight toward `goal`, slow enough near it to stop there."""
    distance = max_abs_difference(position, goal)
    speed = min(speed, gain * distance, (acceleration * distance) ** 0.5)
    return [speed * (to - at) / (distance or 1) for at, to in zip(position, goal, strict=True)]


def box_edges(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """The two ends of each of a box's twelve edges, for a picture."""
    pairs = combinations(product((False, True), repeat=3), 2)
    return np.where([pair for pair in pairs if sum(map(ne, *pair)) == 1], high, low)


class SafetyFilter(ABC):
    """Turns a desired velocity into a safe one. Every command to a robot comes from here."""

    def __init__(self, config: RobotConfig) -> None:
        self.command = config.zeros  # the last that went out
        self.speed_limit = 1.0  # the share of the robot's speeds that it allows
        self.overrode = False  # whether `limit` last had to brake or swerve before a bound
        self.resetting = False  # whether the robot is on its way to a start pose
        self._config = config

    def desired_velocity(self, command: Command, position: Vector, setpoint: Vector = ()) -> Vector:
        """Return the velocity that a task's command asks for, before any limit.

        `setpoint` is the pose that a position controller holds, where there is one.
        """
        return command.values

    @abstractmethod
    def limit(self, desired: Vector, position: Vector, seconds: float) -> list[float]:
        """The next command, `seconds` after the last: as near to `desired` as is safe."""

    def stop(self, seconds: float) -> list[float]:
        """The next command on the ramp to rest."""
        self.command = brake(self.command, self._config, seconds)
        return self.command

    def limit_violation(self, position: Vector) -> str:
        """Which limit the robot has gone past in spite of the filter, or else empty."""
        return ""

    def restart(self, position: Vector) -> None:  # noqa: B027
        """The robot is taken over here: at first, and after an operator has had it."""
