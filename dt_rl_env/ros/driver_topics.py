"""What the topics of every robot's driver have in common."""

from abc import ABC, abstractmethod

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from dt_rl_core.ros.eager import EagerReader
from dt_rl_env.robots.pilot import Pilot
from dt_rl_env.robots.view import View
from dt_rl_env.ros.commands import command_type

# Drivers use each middleware's defaults. This matches any of them.
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class DriverTopics(ABC):
    """Listens to a driver, and keeps a `View` of it. It publishes nothing."""

    def __init__(self, node: Node, view: View, sensors: list[EagerReader]) -> None:
        self.view, self._node, self._sensors = view, node, sensors
        self.command_topic = node.resolve_topic_name(view.robot.command_topic)

    @abstractmethod
    def pilot(self, dt: float) -> Pilot: ...

    def catch_up(self) -> None:
        for sensor in self._sensors:
            sensor.take_all()

    def survey(self, ours: tuple[str, ...]) -> None:
        """Looks at who else is on the command topic. `ours` are node names in our namespace."""
        kind = command_type(self.view.robot)
        here, topic = self._node.get_namespace(), self.command_topic
        self.view.listeners = sum(
            each.topic_type.endswith(f"/{kind.__name__}")
            for each in self._node.get_subscriptions_info_by_topic(topic)
        )
        self.view.rivals = [
            f"{each.node_namespace.rstrip('/')}/{each.node_name}"
            for each in self._node.get_publishers_info_by_topic(topic)
            # DDS finds an endpoint a moment before its node's name.
            if "UNKNOWN" not in each.node_name
            and not (each.node_namespace == here and each.node_name in ours)
        ]
