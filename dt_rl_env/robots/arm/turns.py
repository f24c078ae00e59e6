"""Unwraps the joint angles of a driver that reports them within ±π."""

from math import tau

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector


class Turns:
    """Tracks the whole turns between each joint's unwrapped angle and the driver's angle."""

    def __init__(self, robot: ArmConfig) -> None:
        self._kinds = robot.joint_kinds
        self._angles: Vector = robot.home
        self._in_states: list[int] = []
        self._in_setpoints: list[int] = []

    def unwrap(self, reported: Vector, after_gap: bool) -> list[float]:
        """Return the angles, each shifted by whole turns to be nearest to its previous value.

        A continuous joint's first angle is shifted to be nearest to `home`. `after_gap` says that
        joint states were missing, so the driver may have restarted with another count of turns.
        """
        first, turns = not self._in_states, []
        for kind, before, value in zip(self._kinds, self._angles, reported, strict=True):
            wraps = kind == "continuous" or (kind == "revolute" and not (first or after_gap))
            turns.append(round((before - value) / tau) if wraps else 0)
        if first:
            self._in_setpoints = turns
        elif after_gap:
            changes = zip(self._in_setpoints, self._in_states, turns, strict=True)
            self._in_setpoints = [kept if old == new else new for kept, old, new in changes]
        self._in_states = turns
        self._angles = [value + tau * count for value, count in zip(reported, turns, strict=True)]
        return self._angles

    def for_driver(self, setpoint: Vector) -> Vector:
        """Convert an unwrapped setpoint to the driver's angles.

        The shift does not change when a joint crosses ±π, because a controller would interpolate
        across the jump.
        """
        if not any(self._in_setpoints):
            return setpoint
        return [value - tau * n for value, n in zip(setpoint, self._in_setpoints, strict=True)]
