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
        """Record a pose that the operator has confirmed."""

    def note(self, position: Vector, commanded: Vector, homing: bool) -> None:
        """Record a pose that the control loop moves the robot through.

        `position` is measured. `commanded` is the setpoint, or the pose that the commands lead to.
        """

    def plan(self, position: Vector, commanded: Vector) -> str:
        """Choose the way to `start`. Return what the operator must confirm or do first, or ""."""
        return ""

    def velocity(self, position: Vector, seconds: float) -> Vector:
        """Return the desired velocity `seconds` after `plan`; zeros once the robot has arrived."""
        return self._config.zeros

    def overdue(self, position: Vector, seconds: float) -> str:
        """Return a fault message if homing has timed out after `seconds`, or ""."""
        return ""

    def held_back(self, position: Vector, seconds: float, limit: str) -> str:
        """Record that the safety filter holds the robot back at `limit`.

        Return what the operator must do if there is no other way, or "".
        """
        return ""
