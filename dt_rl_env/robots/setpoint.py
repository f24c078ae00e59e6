"""Position setpoints and trajectories, which the control loop and the guard both send.

A setpoint is the integral of the filtered velocities. A stop therefore follows the same ramp on
every command interface, and ends in a pose that the controller holds.
"""

from abc import ABC, abstractmethod

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig

HOLD = 0.1  # seconds for which a stop's last command is repeated; the controller then keeps it
MIN_LOOKAHEAD = 0.04  # seconds

Waypoint = tuple[float, Vector, Vector]  # seconds from now, positions and velocities


def advanced(positions: Vector, velocities: Vector, seconds: float) -> list[float]:
    """Return the positions after moving at `velocities` for `seconds`."""
    return [at + speed * seconds for at, speed in zip(positions, velocities, strict=True)]


def lookahead(robot: RobotConfig) -> float:
    """Return the seconds before a trajectory starts to brake. The next trajectory is due sooner."""
    return max(MIN_LOOKAHEAD, 3 / robot.rate)


def trajectory(positions: Vector, velocities: Vector, robot: RobotConfig) -> list[Waypoint]:
    """Return waypoints that keep the velocities for `lookahead` seconds, and then brake to rest.

    The arm therefore stops even if no further message arrives. It passes `positions` one period
    from now, which is when it would reach them as a position setpoint.
    """
    ahead, braking = lookahead(robot), max(map(abs, velocities)) / robot.stop_acceleration
    first = ahead, advanced(positions, velocities, ahead - 1 / robot.rate), velocities
    if braking < 1e-6:
        return [(ahead, positions, robot.zeros)]
    return [first, (ahead + braking, advanced(first[1], velocities, braking / 2), robot.zeros)]


class SetpointStream(ABC):
    """The setpoints for a driver that takes positions. One exists from `take` to `release`."""

    setpoint: Vector = ()  # empty while none is held
    knows_offset = False  # whether `measure_offset` has been called

    @property
    @abstractmethod
    def expected(self) -> Vector:
        """The pose in which the robot would come to rest under the present setpoint."""

    @abstractmethod
    def for_driver(self) -> Vector:
        """Return the setpoint as the driver takes it; empty while none is held."""

    @abstractmethod
    def take(self) -> None:
        """Start the stream with a setpoint that holds the resting robot where it is."""

    @abstractmethod
    def measure_offset(self) -> None:
        """Record the offset between the setpoint and the resting robot's position."""

    @abstractmethod
    def advance(self, velocities: Vector, in_flight: Vector) -> None:
        """Advance the setpoint by exactly one period, so that a late tick causes no jump."""

    @abstractmethod
    def tracking_fault(self, in_flight: Vector) -> str:
        """Return a fault message if the robot is too far from its setpoint, or ""."""

    @abstractmethod
    def has_live_states(self, motion_began: float) -> bool:
        """Return whether the states of the resting robot are known not to be frozen."""

    @abstractmethod
    def is_short_of_setpoint(self, held_back: bool) -> bool:
        """Return whether the resting robot has failed to reach its setpoint.

        `held_back` says that the robot was blocked or paused during the motion. If it was not, a
        small error is put down to sag.
        """

    @abstractmethod
    def retract(self) -> None:
        """Move the setpoint back to the resting robot, so that it stops pushing and cannot jump."""

    @abstractmethod
    def release(self) -> None:
        """End the stream. The controller keeps the last setpoint by itself."""
