"""A robot's driver on the ROS graph: its state coming in, and commands going out."""

from collections.abc import Iterable
from functools import partial

from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dt_rl_env.robots.driver import DriverRobot, Listener
from dt_rl_env.ros.commands import command_type
from dt_rl_env.ros.sensor import Sensor, field_sensor

NAMELESS = "UNKNOWN"  # in a node's name: DDS finds an endpoint a moment before its node


def full_name(endpoint: TopicEndpointInfo) -> str:
    """That of an endpoint's node, with its namespace."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class RosRobot:
    """Listens to a driver, and keeps a `DriverRobot` of it. It publishes nothing."""

    def __init__(self, node: Node, robot: DriverRobot, sensors: list[Sensor]) -> None:
        self.robot, self._node, self._sensors = robot, node, sensors
        self._sensors += [
            field_sensor(node, name, each, partial(robot.on_sensor, name))
            for name, each in robot.config.sensors.items()
        ]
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
