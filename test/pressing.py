"""A UR5 that presses down on a contact, for the force tests and benchmarks/press.py."""

import numpy as np

from arms import ur5_on
from driven_arm import DrivenArm
from dt_rl_env import TipVelocity
from dt_rl_env.robots.commands import Command
from dt_rl_env.robots.driver_state import Measurement

DOWN = [0.0, -1.2, 1.7, -2.07, -1.57, 0.0]  # the flange points down, 0.21 m above the floor
WRENCH = {"topic": "/ft", "type": "geometry_msgs/msg/WrenchStamped", "field": "wrench.force"}


def pressing_file(interface="velocity", **changes):
    """Return a robot file with a wrench, a `max_force` of 40 N and 30 ms of lag."""
    own = {"home": DOWN, "workspace_low": [-1, -1, 0], "workspace_high": [1, 1, 1]}
    own |= {"max_force": 40, "sensors": {"wrench": WRENCH}, "model": {"lag": 0.03}}
    return ur5_on(interface, **own | changes)


class PressingArm(DrivenArm):
    """An arm above a level surface that is an ideal spring, `gap` metres below the tip."""

    def __init__(self, file, stiffness=1e4, gap=0.02, real=None):
        super().__init__(file, real)
        self._stiffness, self._surface, self.peak = stiffness, self.robot.tip(DOWN)[2] - gap, 0.0
        self.driver.arm.wrench = self._wrench
        self.begin()

    @property
    def tip(self):
        return np.array(self.robot.tip(self.driver.arm.angles))

    @property
    def force(self):
        return self._stiffness * max(0.0, self._surface - self.tip[2])

    def tick(self):
        for name, sensor in self.robot.sensors.items():
            reading = self.driver.arm.read(sensor).tolist()
            self.sensed.on_sensor(name, Measurement(reading, self.now, 0.0))
        super().tick()

    def move(self, velocity, seconds):
        self.wanted = Command(TipVelocity, velocity)
        self.run(seconds)

    def _wrench(self):
        self.peak = max(self.peak, self.force)
        upward = self.robot.kinematics.tip_frame(self.driver.arm.angles)[2, :3]
        return np.r_[self.force * upward, 0, 0, 0]
