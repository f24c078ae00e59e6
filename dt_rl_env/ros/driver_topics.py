"""What the topics of every robot's driver have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dt_rl_env.robots.pilot import Pilot
from dt_rl_env.robots.view import Listener, View
from dt_rl_env.ros.commands import command_type
from dt_rl_env.ros.sensor import Sensor

NAMELESS = "UNKNOWN"  # in a node's name: DDS finds an endpoint a moment before its node


def full_name(endpoint: TopicEndpointInfo) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class DriverTopics(ABC):
    """Listens to a driver, and keeps a `View` of it. It publishes nothing."""

    def __init__(self, node: Node, view: View, sensors: list[Sensor]) -> None:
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
        self._meet(each for each in listening if each.topic_type.endswith(f"/{kind}"))
        ours = {node.get_fully_qualified_name(), *self._publishers("guard_state")}
        self.view.rivals = [
            name
            for name in self._publishers(self.command_topic)
            if name not in ours and NAMELESS not in name
        ]

    def _meet(self, listeners: Iterable[TopicEndpointInfo]) -> None:
        self.view.listeners = [Listener(full_name(each)) for each in listeners]

    def _publishers(self, topic: str) -> list[str]:
        found = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
        return list(map(full_name, found))
