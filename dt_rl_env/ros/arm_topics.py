"""The topics of an arm's ros2_control driver."""

import time
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, String

from dt_rl_core.ros import messages
from dt_rl_env.robots.arm.controller import controllers
from dt_rl_env.robots.arm.description import ArmFile
from dt_rl_env.robots.arm.pilot import ArmPilot
from dt_rl_env.robots.arm.view import ArmView
from dt_rl_env.ros.controller_query import PATIENCE, ControllerQuery
from dt_rl_env.ros.driver_topics import DriverTopics
from dt_rl_env.ros.sensor import LATEST, Reading, Sensor

CONTROLLERS = "Controllers Activity"  # ends the name of the controller manager's status
SETTLING = 1.2  # seconds, in which the rest of a driver is found, and its manager reports


class ArmTopics(DriverTopics):
    view: ArmView

    def __init__(self, node: Node, robot: ArmFile) -> None:
        # Depth, since other robots' states may come between ours.
        several = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        states = Sensor(node, JointState, robot.joint_states_topic, self._on_state, several)
        super().__init__(node, ArmView(robot), [states])
        for kind, topic, callback, qos in (
            (Bool, robot.program_topic, self._on_program, messages.LATCHED),
            (Float64, robot.speed_scaling_topic, self._on_scaling, LATEST),
            (DiagnosticArray, robot.diagnostics_topic, self._on_health, several),
            (String, robot.description_topic, self._on_description, messages.LATCHED),
        ):
            if topic:
                node.create_subscription(kind, topic, callback, qos)
        topic = robot.tcp_pose_topic
        self._tcp = Sensor(node, PoseStamped, topic, self._on_tcp) if topic else None
        self._queries: dict[tuple[bytes, str], ControllerQuery] = {}
        self._unheard = {robot.description_topic, robot.tcp_pose_topic} - {""}
        self._born = self._without_controller = time.monotonic()
        self._asks_manager = False
        self.view.pending = "looking for the driver"

    def pilot(self, dt: float) -> ArmPilot:
        return ArmPilot(self.view, dt, time.monotonic)

    def survey(self) -> None:
        super().survey()
        view, now = self.view, time.monotonic()
        if self._tcp and view.by_tcp is None:
            self.catch_up()
            self._tcp.poll()
        found = controllers(view.robot, view.listeners)
        for each in found:
            self._ask_manager(each.name)
        if not found:
            self._without_controller = now
            view.pending = view.pending if now < self._born + PATIENCE else ""
            return
        waited = now - self._without_controller
        asking = (
            waited < SETTLING
            or any(query.pending for query in self._queries.values())
            or (waited < PATIENCE and any(map(self._publishers, self._unheard)))
        )
        view.pending = "asking the driver what it drives" if asking else ""

    def _meet(self, listeners: Iterable[TopicEndpointInfo]) -> None:
        present = {(bytes(each.endpoint_gid), each.node_name): each for each in listeners}
        for key in self._queries.keys() - present.keys():
            self._queries.pop(key).close()
        for key, endpoint in present.items():
            if key not in self._queries:
                self._queries[key] = ControllerQuery(self._node, endpoint)
            self._queries[key].advance()
        self.view.listeners = [query.listener for query in self._queries.values()]

    def _ask_manager(self, controller: str) -> None:
        """Where ROS has the manager's messages, its own word replaces the shared diagnostics."""
        namespace, _, name = controller.rpartition("/")
        if name == self.view.robot.controller and not self._asks_manager:
            self._asks_manager = True
            if find_spec("controller_manager_msgs"):
                from controller_manager_msgs import msg

                if kind := getattr(msg, "ControllerManagerActivity", None):  # from 4.28 on
                    topic = f"{namespace}/controller_manager/activity"
                    self._node.create_subscription(kind, topic, self._on_activity, messages.LATCHED)

    def _on_state(self, reading: Reading) -> None:
        state = reading.message
        self.view.on_joint_state(
            state.name, state.position, state.velocity, reading.arrival, reading.delay
        )

    def _on_tcp(self, reading: Reading) -> None:
        frame, place = reading.message.header.frame_id, reading.message.pose.position
        prefix = frame.removesuffix("base")  # another arm's pose has another, or another frame
        if not frame or (prefix != frame and self.view.robot.joints[0].startswith(prefix)):
            self.view.on_tcp((place.x, place.y, place.z), time.monotonic())
        if self.view.by_tcp is not None:
            self._unheard.discard(self.view.robot.tcp_pose_topic)

    def _on_description(self, message: String) -> None:
        self._unheard.discard(self.view.robot.description_topic)
        self.view.on_description(message.data)

    def _on_program(self, message: Bool) -> None:
        self.view.program_running = message.data

    def _on_scaling(self, message: Float64) -> None:
        self.view.speed_scaling = message.data

    def _on_activity(self, message: Any) -> None:
        states = {each.name: each.state.label for each in message.controllers}
        self.view.activity.certain = states.get(self.view.robot.controller)

    def _on_health(self, message: DiagnosticArray) -> None:
        key = f"{self.view.robot.controller}.state"
        for status in message.status:
            if status.name.endswith(CONTROLLERS):
                for state in (pair.value for pair in status.values if pair.key == key):
                    self.view.activity.on_report(state, time.monotonic())
