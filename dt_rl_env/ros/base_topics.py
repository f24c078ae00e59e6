"""The topics of a mobile base's driver."""

import time

from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, LaserScan

from dt_rl_core.ros.eager import EagerReader
from dt_rl_core.ros.graph import Spinner
from dt_rl_env.robots.base.description import BaseFile
from dt_rl_env.robots.base.pilot import BasePilot
from dt_rl_env.robots.base.view import BaseView, Scan
from dt_rl_env.robots.motion import Vector
from dt_rl_env.ros.driver_topics import LATEST, DriverTopics


class BaseTopics(DriverTopics):
    view: BaseView

    def __init__(self, spinner: Spinner, robot: BaseFile) -> None:
        sensors = [
            EagerReader(spinner, spinner.node.create_subscription(kind, topic, callback, LATEST))
            for kind, topic, callback in (
                (Odometry, robot.odom_topic, self._on_odometry),
                (LaserScan, robot.scan_topic, self._on_scan),
                (Imu, robot.imu_topic, self._on_imu),
            )
            if topic
        ]
        super().__init__(spinner.node, BaseView(robot), sensors)

    def pilot(self, dt: float) -> BasePilot:
        return BasePilot(self.view, dt, time.monotonic)

    def _on_odometry(self, message: Odometry) -> None:
        pose = message.pose.pose
        self.view.on_odometry(
            pose.position.x, pose.position.y, _xyzw(pose.orientation), time.monotonic()
        )

    def _on_scan(self, message: LaserScan) -> None:
        scan = Scan(*(getattr(message, name) for name in Scan._fields))
        self.view.on_scan(scan, time.monotonic())

    def _on_imu(self, message: Imu) -> None:
        if message.orientation_covariance[0] != -1:  # which says that it measures none
            self.view.on_imu(_xyzw(message.orientation), time.monotonic())


def _xyzw(turn: Quaternion) -> Vector:
    return turn.x, turn.y, turn.z, turn.w
