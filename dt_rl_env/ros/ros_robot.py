"""A robot's driver on the ROS graph: its state coming in, and commands going out."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.topic_endpoint_info import TopicEndpointInfo
from std_msgs.msg import Float64MultiArray

from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.control_loop import Pilot
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.robot import DriverRobot, Listener
from dt_rl_env.robots.safety import Vector
from dt_rl_env.ros.sensor import Sensor

NAMELESS = "UNKNOWN"  # in a node's name: DDS finds an endpoint a moment before its node


def full_name(endpoint: TopicEndpointInfo) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class RosRobot(ABC):
    """Listens to a driver, and keeps a `DriverRobot` of it. It publishes nothing."""

    def __init__(self, node: Node, view: DriverRobot, sensors: list[Sensor]) -> None:
        self.view, self._node, self._sensors = view, node, sensors
        self.command_topic = node.resolve_topic_name(view.robot.command_topic)

    @abstractmethod
    def pilot(self, dt: float) -> Pilot: ...

    def catch_up(self) -> None:
        for sensor in self._sensors:
            sensor.poll()

    def survey(self) -> None:
        """Looks at who else is on the command topic. A guard is known by its topic."""
        node, kind = self._node, command_type(self.view.robot).__name__
        listening = node.get_subscriptions_info_by_topic(self.command_topic)
        self._note_listeners(each for each in listening if each.topic_type.endswith(f"/{kind}"))
        ours = {node.get_fully_qualified_name(), *self._publishers("guard_state")}
        self.view.other_publishers = [
            name
            for name in self._publishers(self.command_topic)
            if name not in ours and NAMELESS not in name
        ]

    def _note_listeners(self, listeners: Iterable[TopicEndpointInfo]) -> None:
        self.view.listeners = [Listener(full_name(each)) for each in listeners]

    def _publishers(self, topic: str) -> list[str]:
        found = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
        return list(map(full_name, found))


COMMANDS = QoSProfile(depth=1)  # suits a driver with any middleware's defaults
ZEROS_FOR = 0.1  # seconds of zero commands before we leave: a controller acknowledges none


def command_type(robot: RobotConfig) -> type:
    if isinstance(robot, DiffDriveConfig):
        return Twist if robot.command_type == "twist" else TwistStamped
    return Float64MultiArray


class Commands:
    def __init__(self, node: Node, robot: RobotConfig) -> None:
        self.topic, self._kind = node.resolve_topic_name(robot.command_topic), command_type(robot)
        self._node = node
        self._publisher = node.create_publisher(self._kind, robot.command_topic, COMMANDS)

    def send(self, velocities: Vector) -> None:
        if self._kind is Float64MultiArray:
            message = Float64MultiArray(data=array("d", velocities))
        else:
            speed, turn_rate = map(float, velocities)
            message = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn_rate))
        if self._kind is TwistStamped:  # with no stamp the driver times it out by its own clock
            message = TwistStamped(twist=message)
        self._publisher.publish(message)

    def are_heard(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
