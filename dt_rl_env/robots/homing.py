"""The interface for homing: moving a robot to the pose where an episode starts."""

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig


class Homing:
    """Homing that makes no motion, for a robot that starts each episode where it stands."""

    def __init__(self, config: RobotConfig, speed_limit: float) -> None:
        # The start pose; None means that the robot stays where it is.
        self.start: Vector | None = None
        self._config = config

    def trust(self, position: Vector) -> None:
        """Record a pose that the control loop moved the robot to, or the operator confirmed."""

    def needs_confirmation(self, position: Vector) -> str:
        """Return why the operator must confirm before the robot moves, or ""."""
        return ""

    def begin(self) -> None:
        """Begin the move to `start`."""

    def velocity(self, position: Vector, seconds: float) -> Vector:
        """Return the desired velocity `seconds` after `begin`; zeros once the robot has arrived."""
        return self._config.zeros

    def overdue(self, position: Vector, seconds: float) -> str:
        """Return a fault message if homing has timed out after `seconds`, or ""."""
        return ""
