"""Shows an arm's joint states and its task's target in PyBullet's window."""

import os
import time
from contextlib import suppress

import pybullet
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from dt_rl_core.process import Stop
from dt_rl_env.robots.arm.bullet_arm import BulletArm, camera_on
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.world import World
from dt_rl_env.ros.robot_node import RobotNode
from dt_rl_env.ros.sensor import Reading, Sensor

FRAME = 0.04  # seconds
NICENESS = 15


class ViewerNode(RobotNode):
    """Shows the pose of a real or simulated arm in a PyBullet window."""

    config: ArmConfig

    def __init__(self, argv: list[str]) -> None:
        os.nice(NICENESS)
        super().__init__("viewer", argv)
        self._world, self._state = World("human", camera_on(self.config)), ArmState(self.config)
        self._arm = BulletArm(self.config, FRAME, self._world)
        self._target = self._world.add_marker((0, 0, -99))
        self._sensors = [
            Sensor(self, JointState, self.config.joint_states_topic, self._on_state),
            Sensor(self, MarkerArray, "markers", self._on_markers),
        ]

    def run(self, stop: Stop) -> None:
        """Update the window until a stop is requested or the window is closed."""
        with suppress(pybullet.error):
            while not stop.requested:
                time.sleep(FRAME)
                for sensor in self._sensors:
                    sensor.poll()
                self._arm.place(self._state.angles)
                if self._arm.fingers and self._state.gripper:
                    self._arm.fingers.place(self._state.gripper.opening)
        self._world.close()

    def _on_state(self, reading: Reading) -> None:
        state = reading.message
        self._state.on_joint_state(state.name, state.position, state.velocity, reading.arrival)
        self._state.on_gripper_state(state.name, state.position, reading.arrival)

    def _on_markers(self, reading: Reading) -> None:
        for place in (
            marker.points[0] for marker in reading.message.markers if marker.ns == "target"
        ):
            pybullet.resetBasePositionAndOrientation(
                self._target, (place.x, place.y, place.z), (0, 0, 0, 1), self._world.client
            )
