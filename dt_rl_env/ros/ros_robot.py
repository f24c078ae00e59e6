"""A robot's driver on the ROS graph: its state coming in, and commands going out."""

from array import array
from collections.abc import Iterable

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.topic_endpoint_info import TopicEndpointInfo
from std_msgs.msg import Float64MultiArray

from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.driver import DriverRobot, Listener
from dt_rl_env.robots.robot import Vector
from dt_rl_env.ros.sensor import Sensor

NAMELESS = "UNKNOWN"  # in a node's name: DDS finds an endpoint a moment before its node
COMMANDS = QoSProfile(depth=1)  # suits a driver with any middleware's defaults
ZEROS_FOR = 0.1  # seconds of zero commands before we leave: a controller acknowledges none


def full_name(endpoint: TopicEndpointInfo) -> str:
    """That of an endpoint's node, with its namespace."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class RosRobot:
    """Listens to a driver, and keeps a `DriverRobot` of it. It publishes nothing."""

    def __init__(self, node: Node, robot: DriverRobot, sensors: list[Sensor]) -> None:
        self.robot, self._node, self._sensors = robot, node, sensors
        self.command_topic = node.resolve_topic_name(robot.config.command_topic)

    def catch_up(self) -> None:
        """Takes in every message that has come."""
        for sensor in self._sensors:
            sensor.poll()

    def survey(self) -> None:
        """Looks at who else is on the command topic. A guard is known by its topic."""
        node, kind = self._node, command_type(self.robot.config).__name__
        listening = node.get_subscriptions_info_by_topic(self.command_topic)
        self._note_listeners(each for each in listening if each.topic_type.endswith(f"/{kind}"))
        ours = {node.get_fully_qualified_name(), *self._publishers("guard_state")}
        self.robot.other_publishers = [
            name
            for name in self._publishers(self.command_topic)
            if name not in ours and NAMELESS not in name
        ]

    def _note_listeners(self, listeners: Iterable[TopicEndpointInfo]) -> None:
        self.robot.listeners = [Listener(full_name(each)) for each in listeners]

    def _publishers(self, topic: str) -> list[str]:
        found = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
        return list(map(full_name, found))


def command_type(config: RobotConfig) -> type:
    """The message that the driver takes."""
    if isinstance(config, DiffDriveConfig):
        return Twist if config.command_type == "twist" else TwistStamped
    return Float64MultiArray


class Commands:
    """Publishes commands to the driver."""

    def __init__(self, node: Node, config: RobotConfig) -> None:
        self.topic, self._kind = node.resolve_topic_name(config.command_topic), command_type(config)
        self._node = node
        self._publisher = node.create_publisher(self._kind, config.command_topic, COMMANDS)

    def send(self, velocities: Vector) -> None:
        """Publishes one command."""
        if self._kind is Float64MultiArray:
            message = Float64MultiArray(data=array("d", velocities))
        else:
            speed, turn_rate = map(float, velocities)
            message = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn_rate))
        if self._kind is TwistStamped:  # with no stamp the driver times it out by its own clock
            message = TwistStamped(twist=message)
        self._publisher.publish(message)

    def are_heard(self) -> bool:
        """Whether anything subscribes."""
        return bool(self._publisher.get_subscription_count())

    def flush(self) -> None:
        """Waits a moment for the last command to arrive."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        """Takes the publisher off the graph."""
        self._node.destroy_publisher(self._publisher)
