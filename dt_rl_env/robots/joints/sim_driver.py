"""ur_robot_driver's behaviour on each interface, quirks included, over a PyBullet arm."""

from itertools import pairwise
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.sim import BulletArm
from dt_rl_env.robots.robot import Vector
from dt_rl_env.robots.setpoint import Waypoint

RESUMING = 0.1  # seconds after Play, in which the driver still sends the robot nothing
TOP_SPEED = 3.2  # rad/s, toward a far position


def _on_path(path: list[Waypoint], time: float) -> ArrayLike:
    """A cubic between each two points, and the last point for ever."""
    for (start, here, leaving), (end, there, arriving) in pairwise(path):
        if time < end:
            span = end - start
            u = (time - start) / span
            weights = (1 + 2 * u) * (1 - u) ** 2, span * u * (1 - u) ** 2, u * u * (3 - 2 * u)
            return np.dot([*weights, span * u * u * (u - 1)], [here, leaving, there, arriving])
    return path[-1][1]


class SimulatedArmDriver:
    """Takes commands and gives joint states, with a pendant that can pause and stop it."""

    def __init__(self, robot: JointsConfig) -> None:
        self.arm = BulletArm(robot, 1 / robot.rate)
        self._takes_positions, self._path = robot.takes_positions, list[Waypoint]()
        self._time = 0.0  # into the path
        self.slider = 100.0
        self.controller_active = self.program_running = True
        self.paused = self.protective_stop = self.frozen = self.silent = False
        self.names = sorted(robot.joints)  # as /joint_states has them, not as commands do
        self._order = [robot.joints.index(name) for name in self.names]
        self._held = self._zero = [0.0] * len(robot.joints)  # in the controller
        self._on_robot = self._zero  # the last velocity that the driver passed on
        self._period, self._resuming = 1 / robot.rate, 0.0
        self._report()

    @property
    def speed_scaling(self) -> float:
        """In percent; 0 while the program is paused or stopped."""
        return 0.0 if self.paused or not self.program_running else self.slider

    def on_command(self, values: Vector) -> None:
        """Velocities or positions. They stay in force until the next, however long that takes."""
        if not (self.controller_active and values and all(map(isfinite, values))):
            return
        if len(values) != len(self._zero):
            self.controller_active, self._held, self._path = False, self._zero, []
        elif self._takes_positions:
            self._path, self._time = [(0.0, list(values), self._zero)], 0.0
        else:
            self._held = list(values)

    def on_trajectory(self, points: list[Waypoint]) -> None:
        """It replaces the last one, from the measured state. It must end at rest."""
        if self.controller_active and points and not any(points[-1][2]):
            self._path, self._time = [(0.0, self.arm.angles, self.arm.speeds), *points], 0.0

    def step(self) -> None:
        """Moves on by one period."""
        self._resuming = RESUMING if self.paused else self._resuming - self._period
        if self._path:
            self._time += self._period
            errors = np.subtract(_on_path(self._path, self._time), self.arm.angles)
            self._held = (errors / self._period).clip(-TOP_SPEED, TOP_SPEED).tolist()
        if self._resuming <= 0:
            self._on_robot = self._held
        self.arm.step([speed * self.speed_scaling / 100 for speed in self._on_robot])
        if not self.frozen:
            self._report()

    def _report(self) -> None:
        self.angles = [self.arm.angles[joint] for joint in self._order]
        self.speeds = [self.arm.speeds[joint] for joint in self._order]

    # Each of these is a Trigger service, and returns whether it worked.

    def pause(self) -> bool:
        """The program flag stays true, and the robot's last velocity comes back with `play`."""
        self.paused = self.program_running
        return True

    def stop(self) -> bool:
        """The program ends, so the controller is deactivated, and that zeroes its command."""
        self.paused = self.program_running = self.controller_active = False
        self._held = self._on_robot = self._zero
        self._path = []
        return True

    def play(self) -> bool:
        """Starts or continues the program, unless a protective stop stands."""
        if not self.protective_stop:
            self.paused, self.program_running, self.controller_active = False, True, True
        return not self.protective_stop

    def unlock_protective_stop(self) -> bool:
        """Allows `play` again."""
        self.protective_stop = False
        return True

    def inject_protective_stop(self) -> bool:
        """Pauses the program until it is unlocked."""
        self.protective_stop = True
        return self.pause()
