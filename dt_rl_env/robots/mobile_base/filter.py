"""A base's safety filter: limits on speed and acceleration, the obstacle stop and the fence.

A command is allowed only if the base could keep it for `REACTION` seconds and then still stop
inside its fence, clear of every obstacle that the laser sees. Braking keeps the curvature, so the
stopping path is an arc.
"""

from math import ceil, isfinite, pi
from typing import Protocol

import numpy as np

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import SafetyFilter, ramp
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig

ASTRAY = 0.5  # m past the fence that is a fault, since filtered commands cannot cause it
STRIDE = 0.05  # m between the checked points of the stopping arc
# Seconds from a fault to braking. This is longer than an arm's, because odometry arrives less often
# than joint states.
REACTION = 0.35


class Surroundings(Protocol):
    """What the filter needs to know of a base and of the space around it."""

    config: MobileBaseConfig
    origin: complex  # the centre of the fence
    possible_obstacles: np.ndarray
    sees_ahead: bool
    sees_behind: bool


class MobileBaseFilter(SafetyFilter):
    """Keeps a base within its speeds, clear of obstacles and inside its fence."""

    _config: MobileBaseConfig

    def __init__(self, base: Surroundings) -> None:
        super().__init__(base.config)
        self._base, self._fenced = base, False

    def limit_violation(self, position: Vector) -> str:
        distance = abs(complex(*position[:2]) - self._base.origin)
        if not self._fenced or distance <= self._config.fence + ASTRAY:
            return ""
        self._fenced = False
        return (
            f"odometry puts the base {distance:.1f} m from where it began, outside its fence; "
            "after resume the fence is around where it then stands"
        )

    def restart(self, position: Vector) -> None:
        if not self._fenced:
            self._fenced, self._base.origin = True, complex(*position[:2])

    def limit(self, desired: Vector, position: Vector, seconds: float) -> list[float]:
        if len(desired) != 2 or not all(map(isfinite, desired)):
            return self.stop(seconds)
        limits = zip(desired, (self._config.max_speed, self._config.max_turn_rate), strict=True)
        share, self.overrode = self.speed_limit, ""
        speed, turn_rate = (min(max(value, -share * top), share * top) for value, top in limits)
        # If the desired velocity is unsafe, try turning in place, which does not move the base's
        # bounding circle.
        for goal in ((speed, turn_rate), (0.0, turn_rate)):
            command = ramp(self.command, goal, self._config.max_acceleration * seconds)
            if not (objection := self._objection(command, position)):
                self.command = command
                return command
            self.overrode = self.overrode or objection
        return self.stop(seconds)

    def _objection(self, command: Vector, position: Vector) -> str:
        """Return the limit that following `command` and then stopping would cross, or "".

        A base that is already too near to an obstacle, or past the fence, may not make that worse.
        """
        robot, base, (speed, turn_rate), (x, y, yaw) = self._config, self._base, command, position
        if not speed:
            return ""
        if not (base.sees_ahead if speed > 0 else base.sees_behind):
            return "the scan's blind side"
        time = REACTION + max(map(abs, command)) / (2 * robot.stop_acceleration)
        length, here = abs(speed) * time, complex(x, y)
        times = np.linspace(1 / robot.rate, time, 1 + ceil(length / STRIDE))
        half_turns = turn_rate * times / 2
        arc = here + speed * times * np.sinc(half_turns / pi) * np.exp(1j * (yaw + half_turns))
        if np.abs(arc - base.origin).max() > max(robot.fence, abs(here - base.origin)):
            return "the fence"
        keep = robot.radius + robot.clearance
        near = base.possible_obstacles[np.abs(base.possible_obstacles - here) < keep + length]
        is_clear = (np.abs(arc[:, None] - near) >= np.minimum(keep, np.abs(near - here))).all()
        return "" if is_clear else "the obstacle stop"
