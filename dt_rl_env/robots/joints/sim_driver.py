"""ur_robot_driver's behaviour, quirks included, over a PyBullet arm."""

from math import isfinite

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.sim import BulletArm
from dt_rl_env.robots.robot import Vector

RESUMING = 0.1  # seconds after Play, in which the driver still sends the robot nothing


class SimulatedArmDriver:
    """Takes commands and gives joint states, with a pendant that can pause and stop it."""

    def __init__(self, robot: JointsConfig) -> None:
        self.arm = BulletArm(robot, 1 / robot.rate)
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

    def on_command(self, velocities: Vector) -> None:
        """It stays in force until the next one, however long that takes."""
        if not (self.controller_active and velocities and all(map(isfinite, velocities))):
            return
        if len(velocities) == len(self._zero):
            self._held = list(velocities)
        else:
            self.controller_active, self._held = False, self._zero

    def step(self) -> None:
        """Moves on by one period."""
        self._resuming = RESUMING if self.paused else self._resuming - self._period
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
