"""Puts a `SimulatedBaseDriver` on a base's topics, under their private names."""

from array import array
from typing import Any

from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, LaserScan

from dt_rl_core.ros import messages
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.diff_drive.driver import product, quaternion
from dt_rl_env.robots.diff_drive.sim_driver import SimulatedBaseDriver
from dt_rl_env.ros.ros_robot import command_type
from dt_rl_env.ros.sensor import LATEST
from dt_rl_env.ros.sim_node import SimNode
from dt_rl_env.tasks import make_task

SCAN_EVERY = 0.1  # seconds


class BaseSimNode(SimNode):
    """Its surroundings are those of the task's episode with seed 0, and they stay."""

    _driver: SimulatedBaseDriver

    def __init__(self, node: Node, robot: DiffDriveConfig, task: str) -> None:
        scenario: Any = make_task(task, 1 / robot.rate)
        scenario.reset(seed=0)
        super().__init__(node, SimulatedBaseDriver(robot, scenario.base), robot.rate)
        self._imu_mounting = quaternion(*robot.imu)
        self._odometry = self._publisher(Odometry, robot.odom_topic)
        self._imu = self._publisher(Imu, robot.imu_topic)
        self._scans = self._publisher(LaserScan, robot.scan_topic)
        node.create_subscription(command_type(robot), robot.command_topic, self._on_twist, LATEST)
        node.create_timer(SCAN_EVERY, self._scan, clock=self._steady)

    def _on_twist(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        self._driver.on_command(twist.linear.x, twist.angular.z)

    def _report(self) -> None:
        if self._driver.silent:
            return
        turn, of_imu = (
            Quaternion(**dict(zip("xyzw", each, strict=True)))
            for each in (
                self._driver.orientation,
                product(self._driver.orientation, self._imu_mounting),
            )
        )
        odometry = Odometry()
        pose, place = odometry.pose.pose, self._driver.place
        pose.position.x, pose.position.y, pose.orientation = place.real, place.imag, turn
        self._odometry(messages.stamped(odometry))
        self._imu(messages.stamped(Imu(orientation=of_imu)))

    def _scan(self) -> None:
        if not self._driver.silent:
            scan = self._driver.scan()
            last = scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)
            fields = scan._asdict() | {"ranges": array("f", scan.ranges), "angle_max": last}
            self._scans(messages.stamped(LaserScan(**fields)))
