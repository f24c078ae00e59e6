"""Between any wish and a base: limits on acceleration, the obstacle stop and the fence.

A command goes out only if the base could keep it for `REACTION` and then still stop, clear of
all that the laser sees and inside its fence. Braking keeps the curvature, so the way is an arc.
"""

from math import ceil, pi

import numpy as np

from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.diff_drive.driver import BaseDriver
from dt_rl_env.robots.safety import SafetyFilter, Vector, ramp

STRIDE = 0.05  # m between the points of the arc that we test
REACTION = 0.35  # seconds from a fault to braking: odometry comes less often than an arm's states


class DiffDriveFilter(SafetyFilter):
    _robot: DiffDriveConfig

    def __init__(self, view: BaseDriver) -> None:
        super().__init__(view.robot)
        self.centre = 0j  # of the fence
        self._view = view

    def limit(self, wanted: Vector, position: Vector, seconds: float) -> list[float]:
        speed, turn_rate = self._robot.velocities(wanted)
        # Failing the whole wish, its turn alone: that moves no part of the circle.
        for goal in ((speed, turn_rate), (0.0, turn_rate)):
            command = ramp(self.command, goal, self._robot.max_acceleration * seconds)
            if self._can_stop(command, position):
                self.command = command
                return command
        return self.stop(seconds)

    def _can_stop(self, command: Vector, position: Vector) -> bool:
        """A base that is already too near to something, or past the fence, may go no deeper."""
        robot, view, (speed, turn_rate), (x, y, yaw) = self._robot, self._view, command, position
        if not speed:
            return True
        if not (view.sees_ahead if speed > 0 else view.sees_behind):
            return False
        time = REACTION + max(map(abs, command)) / (2 * robot.stop_acceleration)
        length, here = abs(speed) * time, complex(x, y)
        times = np.linspace(1 / robot.rate, time, 1 + ceil(length / STRIDE))
        half_turns = turn_rate * times / 2
        arc = here + speed * times * np.sinc(half_turns / pi) * np.exp(1j * (yaw + half_turns))
        if np.abs(arc - self.centre).max() > max(robot.fence, abs(here - self.centre)):
            return False
        keep = robot.radius + robot.clearance
        near = view.obstacles[np.abs(view.obstacles - here) < keep + length]
        return bool((np.abs(arc[:, None] - near) >= np.minimum(keep, np.abs(near - here))).all())
