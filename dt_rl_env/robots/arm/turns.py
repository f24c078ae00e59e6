"""Unwraps the joint angles of a driver that reports them within ±π."""

from math import tau

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector


class Turns:
    """Counts the whole turns between each joint's angle as we use it and as the driver has it."""

    def __init__(self, robot: ArmConfig) -> None:
        self._kinds = robot.joint_kinds
        self._angles: Vector = robot.home
        self._in_states: list[int] = []
        self._in_setpoints: list[int] = []

    def unwrap(self, reported: Vector, after_gap: bool) -> list[float]:
        """Return each angle on the turn nearest to the last one.

        A continuous joint's first angle is put on the turn nearest to `home`. `after_gap` says that
        states have been missing, so the driver may have started again with another count.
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
        """Return a setpoint on the driver's own turn.

        That turn stays as a joint crosses ±π, because a controller would interpolate over a jump.
        """
        if not any(self._in_setpoints):
            return setpoint
        return [value - tau * n for value, n in zip(setpoint, self._in_setpoints, strict=True)]
