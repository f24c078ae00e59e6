"""A mobile base's driver over PyBullet. As the worst real ones do, it holds a command for ever."""

from cmath import rect
from math import inf, isfinite, pi, tau

import pybullet

from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.diff_drive.driver import Scan
from dt_rl_env.robots.diff_drive.sim import AXLE_AHEAD, LASER_HEIGHT, BulletBase

RAYS, REACH = 180, 4.0  # of its laser; m


class SimulatedBaseDriver:
    def __init__(self, robot: DiffDriveConfig, base: BulletBase) -> None:
        self.base = base
        self.frozen = self.silent = False
        x, y, yaw = robot.laser
        start = complex(x + AXLE_AHEAD, y)
        ends = (start + rect(REACH, yaw - pi + ray * tau / RAYS) for ray in range(RAYS))
        self._starts = [(start.real, start.imag, LASER_HEIGHT)] * RAYS
        self._ends = [(end.real, end.imag, LASER_HEIGHT) for end in ends]
        self.on_command(0.0, 0.0)
        self.step()

    def on_command(self, speed: float, turn_rate: float) -> None:
        if isfinite(speed + turn_rate):
            self.base.drive(speed, turn_rate)

    def step(self) -> None:
        self.base.step()
        if not self.frozen:
            x, y, *angles = self.base.pose()
            self.place = complex(x, y) + rect(AXLE_AHEAD, angles[2])
            self.orientation = pybullet.getQuaternionFromEuler(angles)

    def scan(self) -> Scan:
        shares = self.base.cast(self._starts, self._ends)
        return Scan(-pi, tau / RAYS, 0.0, REACH, [REACH * s if s < 1 else inf for s in shares])
