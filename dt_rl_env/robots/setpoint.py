"""Setpoints and trajectories, as the control loop and the guard send them.

A setpoint is the sum of the filtered velocities. So a stop is the same ramp on every interface, and
ends in a pose that the controller holds.
"""

from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.robot import Vector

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
