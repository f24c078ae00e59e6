"""The topics of an arm's ros2_control driver."""

import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.task import Future
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, String

from dt_rl_core.ros import messages
from dt_rl_env.robots.driver import Listener
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.controller import controllers
from dt_rl_env.robots.joints.driver import ArmDriver
from dt_rl_env.ros.ros_robot import NAMELESS, RosRobot, full_name
from dt_rl_env.ros.sensor import LATEST, Reading, Sensor

CONTROLLERS = "Controllers Activity"  # ends the name of the controller manager's status
SETTLING = 1.2  # seconds, in which the rest of a driver is found, and its manager reports
PATIENCE = 3.0  # seconds, after which a run goes on without the answer; a late one still counts
ASK_AGAIN = 0.5  # seconds; a request or its answer can be lost while DDS is still matching
# With depth, since other robots' states may come between ours.
SEVERAL = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
RELAYED = ("JointState", "Float64MultiArray", "JointTrajectory")


class RosArm(RosRobot):
    """Subscribes to an arm's driver, and asks its controller what it drives."""

    robot: ArmDriver

    def __init__(self, node: Node, config: JointsConfig) -> None:
        states = Sensor(node, JointState, config.joint_states_topic, self._on_state, SEVERAL)
        super().__init__(node, ArmDriver(config), [states])
        for kind, topic, callback, qos in (
            (Bool, config.program_topic, self._on_program, messages.LATCHED),
            (Float64, config.speed_scaling_topic, self._on_scaling, LATEST),
            (DiagnosticArray, config.diagnostics_topic, self._on_health, SEVERAL),
            (String, config.description_topic, self._on_description, messages.LATCHED),
        ):
            if topic:
                node.create_subscription(kind, topic, callback, qos)
        topic = config.tcp_pose_topic
        self._tcp = Sensor(node, PoseStamped, topic, self._on_tcp) if topic else None
        self._queries: dict[tuple[bytes, str], ControllerQuery] = {}
        self._unheard = {config.description_topic, config.tcp_pose_topic} - {""}
        self._born = self._without_controller = time.monotonic()
        self._asks_manager = False
        self.robot.pending = "looking for the driver"

    def survey(self) -> None:
        super().survey()
        robot, now = self.robot, time.monotonic()
        if self._tcp and robot.by_tcp is None:
            self.catch_up()
            self._tcp.poll()
        found = controllers(robot.config, robot.listeners)
        for each in found:
            self._ask_manager(each.name)
        if not found:
            self._without_controller = now
            robot.pending = robot.pending if now < self._born + PATIENCE else ""
            return
        waited = now - self._without_controller
        asking = (
            waited < SETTLING
            or any(query.pending for query in self._queries.values())
            or (waited < PATIENCE and any(map(self._publishers, self._unheard)))
        )
        robot.pending = "asking the driver what it drives" if asking else ""

    def _note_listeners(self, listeners: Iterable[TopicEndpointInfo]) -> None:
        present = {(bytes(each.endpoint_gid), each.node_name): each for each in listeners}
        for key in self._queries.keys() - present.keys():
            self._queries.pop(key).close()
        for key, endpoint in present.items():
            if key not in self._queries:
                self._queries[key] = ControllerQuery(self._node, endpoint)
            self._queries[key].advance()
        self.robot.listeners = [query.listener for query in self._queries.values()]

    def _ask_manager(self, controller: str) -> None:
        """Where ROS has the manager's messages, its own word replaces the shared diagnostics."""
        namespace, _, name = controller.rpartition("/")
        if name == self.robot.config.controller and not self._asks_manager:
            self._asks_manager = True
            if find_spec("controller_manager_msgs"):
                from controller_manager_msgs import msg

                if kind := getattr(msg, "ControllerManagerActivity", None):  # from 4.28 on
                    topic = f"{namespace}/controller_manager/activity"
                    self._node.create_subscription(kind, topic, self._on_activity, messages.LATCHED)

    def _on_state(self, reading: Reading) -> None:
        state = reading.message
        self.robot.on_joint_state(
            state.name, state.position, state.velocity, reading.arrival, reading.delay
        )

    def _on_tcp(self, reading: Reading) -> None:
        frame, place = reading.message.header.frame_id, reading.message.pose.position
        prefix = frame.removesuffix("base")  # another arm's pose has another, or another frame
        if not frame or (prefix != frame and self.robot.config.joints[0].startswith(prefix)):
            self.robot.on_tcp((place.x, place.y, place.z), time.monotonic())
        if self.robot.by_tcp is not None:
            self._unheard.discard(self.robot.config.tcp_pose_topic)

    def _on_description(self, message: String) -> None:
        self._unheard.discard(self.robot.config.description_topic)
        self.robot.on_description(message.data)

    def _on_program(self, message: Bool) -> None:
        self.robot.program_running = message.data

    def _on_scaling(self, message: Float64) -> None:
        self.robot.speed_scaling = message.data

    def _on_activity(self, message: Any) -> None:
        states = {each.name: each.state.label for each in message.controllers}
        self.robot.activity.certain = states.get(self.robot.config.controller)

    def _on_health(self, message: DiagnosticArray) -> None:
        key = f"{self.robot.config.controller}.state"
        for status in message.status:
            if status.name.endswith(CONTROLLERS):
                for state in (pair.value for pair in status.values if pair.key == key):
                    self.robot.activity.on_report(state, time.monotonic())


class ControllerQuery:
    """Asks one listener on the command topic for a controller's parameters."""

    def __init__(self, node: Node, endpoint: TopicEndpointInfo) -> None:
        self.listener = Listener(full_name(endpoint))
        self._node, self._endpoint, self._born = node, endpoint, time.monotonic()
        # One name a call: a name that the node has not declared empties the whole answer.
        self._calls: dict[str, Future | None] = dict.fromkeys(("interface_name", "joints"))
        self._next_ask, self._client = 0.0, None
        if NAMELESS in self.listener.name:
            self.listener.relays = True  # if it stays so it is no ROS node, and cannot be judged
        else:
            self._client = node.create_client(GetParameters, f"{self.listener.name}/get_parameters")

    @property
    def pending(self) -> bool:
        """Whether an answer is still worth waiting for."""
        return bool(self._calls) and time.monotonic() < self._born + PATIENCE

    def advance(self) -> None:
        """Takes in the answers so far, and asks for the rest."""
        if not self._client:
            return
        self.listener.relays = self.listener.relays or self._relays()
        for name, call in list(self._calls.items()):
            if call and call.done():
                del self._calls[name]
                for value in call.result().values:
                    self.listener.interface = value.string_value or self.listener.interface
                    self.listener.joints = tuple(value.string_array_value) or self.listener.joints
        if self.listener.joints and self._endpoint.topic_type.endswith("/JointTrajectory"):
            self.listener.interface = "trajectory"
        if self._calls and time.monotonic() > self._next_ask and self._client.service_is_ready():
            self._next_ask = time.monotonic() + ASK_AGAIN
            for name, call in self._calls.items():
                if call:
                    self._client.remove_pending_request(call)
                self._calls[name] = self._client.call_async(GetParameters.Request(names=[name]))

    def close(self) -> None:
        """Stops asking."""
        if self._client:
            self._node.destroy_client(self._client)

    def _relays(self) -> bool:
        name, namespace = self._endpoint.node_name, self._endpoint.node_namespace
        with suppress(NodeNameNonExistentError):  # it has just left
            published = self._node.get_publisher_names_and_types_by_node(name, namespace)
            return any(kind.endswith(RELAYED) for _, kinds in published for kind in kinds)
        return False
