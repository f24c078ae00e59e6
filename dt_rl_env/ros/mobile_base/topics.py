"""The topics of a mobile base's driver."""

from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, LaserScan

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.robots.mobile_base.controller import CONTROLLER_PARAMETERS
from dt_rl_env.robots.mobile_base.state import MobileBaseState, Scan
from dt_rl_env.ros.sensor import Reading, Sensor
from dt_rl_env.ros.topics import RobotTopics


class MobileBaseTopics(RobotTopics):
    """Subscribes to a base's odometry, laser and IMU, and asks its controller for its limits."""

    robot: MobileBaseState
    parameters = CONTROLLER_PARAMETERS

    def __init__(self, node: Node, config: MobileBaseConfig) -> None:
        sensors = [
            Sensor(node, kind, topic, callback)
            for kind, topic, callback in (
                (Odometry, config.odom_topic, self._on_odometry),
                (LaserScan, config.scan_topic, self._on_scan),
                (Imu, config.imu_topic, self._on_imu),
            )
            if topic
        ]
        super().__init__(node, MobileBaseState(config), sensors)

    def survey(self) -> None:
        super().survey()
        self.robot.pending = "asking the driver for its limits" if self.awaits_answers else ""

    def _on_odometry(self, reading: Reading) -> None:
        pose = reading.message.pose.pose
        place, turn = pose.position, _xyzw(pose.orientation)
        twist = reading.message.twist.twist
        speeds = twist.linear.x, twist.angular.z
        self.robot.on_odometry(place.x, place.y, turn, reading.arrival, reading.delay, speeds)

    def _on_scan(self, reading: Reading) -> None:
        scan = Scan(*(getattr(reading.message, name) for name in Scan._fields))
        self.robot.on_scan(scan, reading.arrival, reading.delay)

    def _on_imu(self, reading: Reading) -> None:
        # −1 means that the IMU has no orientation.
        if reading.message.orientation_covariance[0] != -1:
            self.robot.on_imu(_xyzw(reading.message.orientation), reading.arrival)


def _xyzw(turn: Quaternion) -> Vector:
    return turn.x, turn.y, turn.z, turn.w
