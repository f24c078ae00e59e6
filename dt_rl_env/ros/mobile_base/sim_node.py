"""Connects a `SimulatedBaseDriver` to a base's topics, under `simulated_driver`."""

from array import array
from typing import Any

from geometry_msgs.msg import Quaternion
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, LaserScan

from dt_rl_core.ros import messages
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.robots.mobile_base.sim import CAMERA, SCAN_EVERY, BulletBase, SimulatedBaseDriver
from dt_rl_env.robots.mobile_base.state import product, quaternion
from dt_rl_env.robots.world import World
from dt_rl_env.ros.commands import command_type
from dt_rl_env.ros.sensor import LATEST
from dt_rl_env.ros.sim_node import SimNode


class BaseSimNode(SimNode):
    """A node that simulates a base's driver."""

    config: MobileBaseConfig
    driver: SimulatedBaseDriver

    def __init__(self, argv: list[str]) -> None:
        super().__init__("base_sim", argv, simulates="base")
        robot = self.config
        base = BulletBase(
            World("human" if self.settings.gui else None, CAMERA), 1 / robot.rate, self._build_scene
        )
        self.driver = SimulatedBaseDriver(robot, base)
        self._imu_mounting = quaternion(*robot.imu)
        self._odometry = self._publisher(Odometry, robot.odom_topic)
        self._imu = self._publisher(Imu, robot.imu_topic)
        self._scans = self._publisher(LaserScan, robot.scan_topic)
        self.create_subscription(command_type(robot), robot.command_topic, self._on_twist, LATEST)
        self.create_steady_timer(SCAN_EVERY, self._scan)

    def _on_twist(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        self.driver.on_command(twist.linear.x, twist.angular.z)

    def _report(self) -> None:
        if self.driver.silent:
            return
        turn, of_imu = (
            Quaternion(**dict(zip("xyzw", orientation, strict=True)))
            for orientation in (
                self.driver.orientation,
                product(self.driver.orientation, self._imu_mounting),
            )
        )
        odometry = Odometry()
        pose, place = odometry.pose.pose, self.driver.place
        pose.position.x, pose.position.y, pose.orientation = place.real, place.imag, turn
        twist = odometry.twist.twist
        twist.linear.x, twist.angular.z = map(float, self.driver.twist)
        self._odometry(messages.stamped(odometry))
        self._imu(messages.stamped(Imu(orientation=of_imu)))

    def _scan(self) -> None:
        if not self.driver.silent:
            scan = self.driver.scan()
            last = scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)
            fields = scan._asdict() | {"ranges": array("f", scan.ranges), "angle_max": last}
            self._scans(messages.stamped(LaserScan(**fields)))
