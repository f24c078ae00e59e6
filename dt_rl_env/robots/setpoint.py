"""Setpoints and trajectories, as the control loop and the guard send them.

A setpoint is the sum of the filtered velocities. So a stop is the same ramp on every interface, and
ends in a pose that the controller holds.
"""

from abc import ABC, abstractmethod

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig

HOLD = 0.1  # seconds for which a stop's last command is sent; the controller then keeps it
MIN_LOOKAHEAD = 0.04  # seconds

Waypoint = tuple[float, Vector, Vector]  # seconds from now, positions and velocities


def advanced(positions: Vector, velocities: Vector, seconds: float) -> list[float]:
    """The pose after moving so for that long."""
    return [at + speed * seconds for at, speed in zip(positions, velocities, strict=True)]


def lookahead(robot: RobotConfig) -> float:
    """Seconds for which a trajectory goes on before it brakes. The next one comes sooner."""
    return max(MIN_LOOKAHEAD, 3 / robot.rate)


def trajectory(positions: Vector, velocities: Vector, robot: RobotConfig) -> list[Waypoint]:
    """On for a moment, and then to rest: the arm stops even if no other message ever comes."""
    ahead, braking = lookahead(robot), max(map(abs, velocities)) / robot.stop_acceleration
    first = ahead, advanced(positions, velocities, ahead), velocities
    if braking < 1e-6:
        return [(ahead, positions, robot.zeros)]
    return [first, (ahead + braking, advanced(first[1], velocities, braking / 2), robot.zeros)]


class SetpointStream(ABC):
    """The setpoints for a driver that takes positions. One is held from `take` until `release`."""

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
        """Start a stream that holds the resting robot where it is."""

    @abstractmethod
    def measure_offset(self) -> None:
        """Note how far the resting robot is from its setpoint."""

    @abstractmethod
    def advance(self, velocities: Vector, in_flight: Vector) -> None:
        """Move the setpoint by one period, however late the tick is, so that no step is a jump."""

    @abstractmethod
    def tracking_fault(self, in_flight: Vector) -> str:
        """Return the fault of a robot that is too far from its setpoint, or else empty."""

    @abstractmethod
    def has_live_states(self, motion_began: float) -> bool:
        """Return whether the states of the resting robot are known not to be frozen."""

    @abstractmethod
    def is_short_of_setpoint(self, held_back: bool) -> bool:
        """Return whether the resting robot has failed to reach its setpoint.

        `held_back` says that it was seen to be blocked or paused. Otherwise a small error is sag.
        """

    @abstractmethod
    def retract(self) -> None:
        """Put the setpoint where the resting robot is, so that it stops pushing and cannot jump."""

    @abstractmethod
    def release(self) -> None:
        """End the stream. The controller keeps the last setpoint by itself."""
