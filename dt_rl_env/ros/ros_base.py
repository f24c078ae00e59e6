"""The topics of a mobile base's driver."""

import time

from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, LaserScan

from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.diff_drive.driver import BaseDriver, Scan
from dt_rl_env.robots.diff_drive.pilot import BasePilot
from dt_rl_env.robots.safety import Vector
from dt_rl_env.ros.ros_robot import RosRobot
from dt_rl_env.ros.sensor import Reading, Sensor


class RosBase(RosRobot):
    view: BaseDriver

    def __init__(self, node: Node, robot: DiffDriveConfig) -> None:
        sensors = [
            Sensor(node, kind, topic, callback)
            for kind, topic, callback in (
                (Odometry, robot.odom_topic, self._on_odometry),
                (LaserScan, robot.scan_topic, self._on_scan),
                (Imu, robot.imu_topic, self._on_imu),
            )
            if topic
        ]
        super().__init__(node, BaseDriver(robot), sensors)

    def pilot(self, dt: float) -> BasePilot:
        return BasePilot(self.view, dt, time.monotonic)

    def _on_odometry(self, reading: Reading) -> None:
        pose = reading.message.pose.pose
        place, turn = pose.position, _xyzw(pose.orientation)
        self.view.on_odometry(place.x, place.y, turn, reading.arrival, reading.delay)

    def _on_scan(self, reading: Reading) -> None:
        scan = Scan(*(getattr(reading.message, name) for name in Scan._fields))
        self.view.on_scan(scan, reading.arrival, reading.delay)

    def _on_imu(self, reading: Reading) -> None:
        if reading.message.orientation_covariance[0] != -1:  # which says that it measures none
            self.view.on_imu(_xyzw(reading.message.orientation), reading.arrival)


def _xyzw(turn: Quaternion) -> Vector:
    return turn.x, turn.y, turn.z, turn.w
