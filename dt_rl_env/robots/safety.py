"""Ramps and stops, for any robot that is commanded in velocities."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from dt_rl_env.robots.config import RobotConfig

Vector = Sequence[float]

SILENCE = 0.12  # seconds without a word, after which a driver, env node or guard counts as gone
REACTION = 0.2  # seconds from a fault to the start of braking, at the most


def max_abs_difference(one: Vector, other: Vector) -> float:
    """The largest difference in any entry."""
    return max([abs(a - b) for a, b in zip(one, other, strict=True)])


def ramp(current: Vector, wanted: Vector, step: float) -> list[float]:
    """Straight toward `wanted`, with no entry changing by more than `step`."""
    distance = max_abs_difference(current, wanted)
    if distance <= step:
        return list(wanted)
    return [now + (to - now) * step / distance for now, to in zip(current, wanted, strict=True)]


def brake(current: Vector, robot: RobotConfig, seconds: float) -> list[float]:
    return ramp(current, [0.0] * len(current), robot.stop_acceleration * seconds)


def braking_time(elapsed: float) -> float:
    """After our own stall the other process has been braking, and we join its ramp where it is."""
    return elapsed - SILENCE if elapsed > SILENCE else elapsed


class SafetyFilter(ABC):
    """Every command to a robot comes from here."""

    def __init__(self, robot: RobotConfig) -> None:
        self.command = robot.velocities(())  # the last that went out
        self._robot = robot

    def stop(self, seconds: float) -> list[float]:
        self.command = brake(self.command, self._robot, seconds)
        return self.command

    @abstractmethod
    def limit(self, wanted: Vector, position: Vector, seconds: float) -> list[float]:
        """The next command, `seconds` after the last: as near to `wanted` as is safe."""
