"""Simulates ur_robot_driver on each command interface, quirks included, over a PyBullet arm."""

from itertools import pairwise
from math import isfinite, remainder, tau

import numpy as np

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.keys import TOP_SPEED
from dt_rl_env.robots.arm.sim import ModelledArm
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.setpoint import Waypoint

RESUMING = 0.1  # seconds after Play, in which the driver still sends the robot nothing
RAMP_UP = 1.0  # percent per period by which the reported speed scaling rises after a pause


def _on_path(path: list[Waypoint], time: float) -> tuple[Vector, Vector]:
    """Return the positions and velocities at `time`, by cubic interpolation between waypoints.

    After the end of the path, return those of the last waypoint.
    """
    for (start, here, leaving), (end, there, arriving) in pairwise(path):
        if time < end:
            span = end - start
            u = (time - start) / span
            v = 1 - u
            weights = [
                [(1 + 2 * u) * v * v, span * u * v * v, u * u * (3 - 2 * u), -span * u * u * v],
                [-6 * u * v / span, v * (1 - 3 * u), 6 * u * v / span, u * (3 * u - 2)],
            ]
            positions, velocities = np.dot(weights, [here, leaving, there, arriving]).tolist()
            return positions, velocities
    return path[-1][1:]


class SimulatedArmDriver:
    """Takes commands and reports joint states, with a teach pendant that can pause and stop it.

    Like Kinova's driver, it reports a continuous joint within ±π, and takes that joint's setpoints
    modulo 2π.
    """

    def __init__(self, robot: ArmConfig, has_cameras: bool = False) -> None:
        self.arm = ModelledArm(robot, 1 / robot.rate, has_cameras=has_cameras)
        self.interpolate_from_desired_state = True  # the trajectory controller's parameter
        self._robot, self._path = robot, list[Waypoint]()
        self._time = 0.0  # seconds since the start of `_path`
        self.slider = 100.0
        self.controller_active = self.program_running = True
        self.paused = self.protective_stop = self.frozen = self.silent = False
        self._ramp = 100.0  # the most speed scaling that is reported
        self.names = sorted(robot.joints)  # the order of /joint_states, not of the commands
        self._order = [robot.joints.index(name) for name in self.names]
        self._wraps = [kind == "continuous" for kind in robot.joint_kinds]
        self._velocities = self._zero = robot.zeros  # the velocity controller's command
        # The desired positions and velocities of a position or trajectory controller.
        self._desired: tuple[Vector, Vector] | None = None
        self._on_robot: Vector = ()  # the last velocities or setpoint that the driver passed on
        self._period, self._resuming = 1 / robot.rate, 0.0
        self._report()

    @property
    def speed_scaling(self) -> float:
        """The reported speed scaling in percent. After a pause it rises later than the robot's."""
        return min(self._robot_scaling, self._ramp)

    @property
    def _robot_scaling(self) -> float:
        return 0.0 if self.paused or not self.program_running else self.slider

    def on_command(self, values: Vector) -> None:
        """Accept velocities or positions, which stay in force until the next command arrives."""
        if not (self.controller_active and values and all(map(isfinite, values))):
            return
        if len(values) != len(self._zero):
            self._deactivate()
        elif self._robot.takes_positions:
            self._path, self._time = [(0.0, self._on_our_turn(values), self._zero)], 0.0
        else:
            self._velocities = list(values)

    def on_trajectory(self, points: list[Waypoint]) -> None:
        """Replace the current trajectory, unless the new one does not end at rest."""
        if not (self.controller_active and points) or any(points[-1][2]):
            return
        start = self.arm.measured
        if self.interpolate_from_desired_state:
            start = self._desired or (self.arm.setpoint, self._zero)
        points = [(time, self._on_our_turn(pose), speeds) for time, pose, speeds in points]
        self._path, self._time = [(0.0, *start), *points], 0.0

    def step(self) -> None:
        """Advance the simulation by one period."""
        self._resuming = RESUMING if self.paused else self._resuming - self._period
        if self._path:
            self._time += self._period
            self._desired = _on_path(self._path, self._time)
        if self._resuming <= 0:
            setpoint = self._desired[0] if self._desired else ()
            self._on_robot = setpoint if self._robot.takes_positions else self._velocities
        if self._robot_scaling:
            self._ramp += RAMP_UP
        share = self._robot_scaling / 100
        if not (self._robot.takes_positions and self._on_robot):
            self.arm.follow_velocities([share * speed for speed in self._on_robot or self._zero])
        elif share < 1:  # The slider slows the arm but not its setpoint, so an error builds up.
            limits = [share * speed for speed in self._robot.max_speeds]
            self.arm.follow_setpoint(self._on_robot, limits)
        else:
            self.arm.follow_setpoint(self._on_robot, [TOP_SPEED] * len(self._zero))
        if not self.frozen:
            self._report()

    def _on_our_turn(self, pose: Vector) -> list[float]:
        return [
            angle + remainder(value - angle, tau) if wraps else value
            for value, angle, wraps in zip(pose, self.arm.angles, self._wraps, strict=True)
        ]

    def _deactivate(self) -> None:
        self.controller_active, self._velocities = False, self._zero
        self._path, self._desired, self._on_robot = [], None, ()

    def _report(self) -> None:
        angles, speeds = self.arm.measured
        self.angles = [
            remainder(angles[joint], tau) if self._wraps[joint] else angles[joint]
            for joint in self._order
        ]
        self.speeds = [speeds[joint] for joint in self._order]
        self.opening = self.arm.fingers.opening if self.arm.fingers else None

    # Each method below backs a Trigger service, and returns whether it succeeded.

    def pause(self) -> bool:
        """Pause the program. `program_running` stays true, and `play` resumes the last command."""
        self.paused, self._ramp = self.program_running, 0.0
        return True

    def stop(self) -> bool:
        """Stop the program. This deactivates the controller, which clears its command."""
        self.paused = self.program_running = False
        self._deactivate()
        return True

    def play(self) -> bool:
        """Start or continue the program, unless a protective stop is active."""
        if not self.protective_stop:
            self.paused, self.program_running, self.controller_active = False, True, True
        return not self.protective_stop

    def unlock_protective_stop(self) -> bool:
        """Clear the protective stop, so that `play` works again."""
        self.protective_stop = False
        return True

    def inject_protective_stop(self) -> bool:
        """Pause the program, and refuse `play` until the protective stop is unlocked."""
        self.protective_stop = True
        return self.pause()
