"""The interface for a robot's way to the pose where an episode starts."""

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig


class Homing:
    """This base class makes no motion, and so suits a robot that starts where it stands."""

    def __init__(self, config: RobotConfig, speed_limit: float) -> None:
        self.start: Vector | None = None  # the start pose; None to stay
        self._config = config

    def trust(self, position: Vector) -> None:
        """Note that we moved the robot here, or that the operator has confirmed this pose."""

    def needs_confirmation(self, position: Vector) -> str:
        """Return why the robot should wait for the operator before it moves, or else empty."""
        return ""

    def begin(self) -> None:
        """Begin the way to `start`."""

    def velocity(self, position: Vector, seconds: float) -> Vector:
        """Return the desired velocity `seconds` after `begin`; zeros once the robot has arrived."""
        return self._config.zeros

    def overdue(self, position: Vector, seconds: float) -> str:
        """Return the fault of a homing that has taken too long, or else empty."""
        return ""
