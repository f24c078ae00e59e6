"""The safety filter's interface, and the acceleration and braking ramps that all robots use."""

from abc import ABC, abstractmethod
from operator import sub

from dt_rl_env.robots.commands import Command, Vector
from dt_rl_env.robots.config import RobotConfig

SILENCE = 0.12  # seconds without a message before a driver, env node or guard counts as lost
REACTION = 0.2  # the most seconds from a fault to the start of braking


def max_abs_difference(one: Vector, other: Vector) -> float:
    """Return the largest absolute difference between corresponding entries."""
    return max(map(abs, map(sub, one, other)))


def ramp(current: Vector, desired: Vector, step: float) -> list[float]:
    """Move `current` in a straight line toward `desired`, changing no entry by more than `step`."""
    distance = max_abs_difference(current, desired)
    if distance <= step:
        return list(desired)
    return [now + (to - now) * step / distance for now, to in zip(current, desired, strict=True)]


def brake(current: Vector, robot: RobotConfig, seconds: float) -> list[float]:
    """Return the velocities after braking at `stop_acceleration` for `seconds`."""
    return ramp(current, [0.0] * len(current), robot.stop_acceleration * seconds)


def braking_time(elapsed: float) -> float:
    """Return the seconds of braking to apply, `elapsed` seconds after the last tick.

    If this process stalled for longer than `SILENCE`, the other one (env node or guard) started to
    brake at that point. Subtracting `SILENCE` continues the same ramp.
    """
    return elapsed - SILENCE if elapsed > SILENCE else elapsed


def approach(
    position: Vector, goal: Vector, gain: float, speed: float, acceleration: float
) -> list[float]:
    """Return a velocity straight toward `goal` that slows down in time to stop there."""
    distance = max_abs_difference(position, goal)
    speed = min(speed, gain * distance, (acceleration * distance) ** 0.5)
    return [speed * (to - at) / (distance or 1) for at, to in zip(position, goal, strict=True)]


class SafetyFilter(ABC):
    """Turns a desired velocity into a safe one. Every command to a robot comes from here."""

    def __init__(self, config: RobotConfig) -> None:
        self.command = config.zeros  # the last command returned
        self.speed_limit = 1.0  # the allowed fraction of the robot's maximum speeds
        self.overrode = ""  # the limit that made the last `limit` call brake or swerve, if any
        self.force: float | None = None  # N on the tool, where the force is limited
        self.overload = ""  # describes that force while it is far past its limit
        self.is_in_contact = False  # whether that force is too large to be the sensor's drift
        self.resetting = False  # whether the robot is on its way to a start pose
        self._config = config

    def sense(self, seconds: float) -> None:  # noqa: B027
        """Read the force, `seconds` after the last call. Every tick calls this."""

    def desired_velocity(self, command: Command, position: Vector, setpoint: Vector = ()) -> Vector:
        """Return the velocity that a task's command asks for, before any limit.

        `setpoint` is the pose that a position controller holds, where there is one.
        """
        return command.values

    @abstractmethod
    def limit(self, desired: Vector, position: Vector, seconds: float) -> list[float]:
        """Return the safe command that is closest to `desired`, `seconds` after the last one."""

    def stop(self, seconds: float) -> list[float]:
        """Return the next command on the braking ramp, `seconds` after the last one."""
        self.command = brake(self.command, self._config, seconds)
        return self.command

    def limit_violation(self, position: Vector) -> str:
        """Describe the limit that the robot has exceeded despite the filter, or return ""."""
        return ""

    def restart(self, position: Vector) -> None:  # noqa: B027
        """Restart the limit checks at `position`, when control begins or the operator resumes."""
