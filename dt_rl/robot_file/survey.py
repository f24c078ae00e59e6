"""Query a running ros2_control stack for its arm's description, without publishing anything."""

import time
from collections import defaultdict
from importlib.util import find_spec
from math import isfinite
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState

from dt_rl.robot_file.controllers import active_in_reports, choose_controller
from dt_rl_core.errors import InputError
from dt_rl_core.process import Stop
from dt_rl_core.ros.description import fetch_description
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_env.robots.arm.controller import CONTROLLER_PARAMETERS
from dt_rl_env.robots.config import WRENCH
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.ros.arm.gripper import ACTIONS, SEND_GOAL
from dt_rl_env.ros.arm.topics import CONTROLLERS, SEVERAL
from dt_rl_env.ros.listeners import PATIENCE, ListenerQuery

LISTENING = 2.5  # seconds to discover the rest of the stack and receive its diagnostics
MIN_RATE, MAX_RATE = 50, 500  # Hz; bounds on the robot file's command rate
# A sensor's timeout is at least MIN_TIMEOUT seconds, and lasts for MISSED_MESSAGES messages.
MIN_TIMEOUT, MISSED_MESSAGES = 0.1, 5
COMMAND_TYPES = ("std_msgs/msg/Float64MultiArray", "trajectory_msgs/msg/JointTrajectory")
STATES, POSE = "sensor_msgs/msg/JointState", "geometry_msgs/msg/PoseStamped"
BROADCASTER_PARAMETER = "use_local_topics"  # Only a joint state broadcaster declares it.
GRIPPER_JOINT = ("joint", "joint_names")  # the parameter of ros2_controllers, and Franka's
UR_TOPICS = {
    "program_topic": "/io_and_status_controller/robot_program_running",
    "speed_scaling_topic": "/speed_scaling_state_broadcaster/speed_scaling",
}


class Survey(NamedTuple):
    """What was found out about a running stack."""

    urdf: str
    values: dict[str, Any]  # robot file entries
    notes: list[str]  # for the user
    grippers: dict[str, dict[str, str]]  # the keys of each possible gripper controller, by joint


def survey(options: RobotFileSettings, stop: Stop) -> Survey:
    """Subscribe to the topics in `driver_namespace`, and query the controllers there."""
    above = f"/{options.driver_namespace.strip('/')}".rstrip("/")
    description = fetch_description(f"{above}/robot_description")
    with GraphNode("dt_rl_robot", []) as node:
        stack = _Stack(node, above)
        stack.listen(stop)
        found = stack.controllers()
        topic, notes = choose_controller(found, stack.active(found), options)
        controller = found[topic]
        states_topic, pose = stack.joint_states(controller)
        rate = stack.update_rate() or round(stack.rate_of(states_topic))
        values: dict[str, Any] = {
            "joints": list(controller.joints),
            "home": [pose[name] for name in controller.joints],
            "command_interface": controller.interface,
            "controller": controller.name.rpartition("/")[2],
            "command_topic": topic.removeprefix(above),
            "joint_states_topic": states_topic.removeprefix(above),
            "rate": min(max(rate, MIN_RATE), MAX_RATE),
        }
        values |= {
            key: name for key, name in UR_TOPICS.items() if node.count_publishers(above + name)
        }
        poses = [name for name in stack.publishers(POSE) if "tcp" in name.removeprefix(above)]
        wrenches, grippers = stack.wrench_topics(), stack.gripper_controllers(found)
    if len(poses) == 1:
        values["tcp_pose_topic"] = poses[0].removeprefix(above)
    else:
        notes.append(
            "the file has no tcp_pose_topic, so nothing checks the stack's URDF against the arm; "
            "make sure that the driver was launched for this model, and that the tip is the tool's"
        )
    if len(wrenches) == 1:
        timeout = max(MIN_TIMEOUT, round(MISSED_MESSAGES / stack.rate_of(wrenches[0]), 2))
        sensor = {"topic": wrenches[0].removeprefix(above), "type": WRENCH, "field": "wrench.force"}
        values["sensors"] = {"wrench": sensor | {"timeout": timeout, "tare": True}}
    elif wrenches:
        notes.append(f"{', '.join(wrenches)} all give a wrench; add the arm's own under sensors")
    return Survey(description, values, notes, grippers)


class _Stack:
    """The nodes and topics of one namespace, excluding any stack in a nested namespace."""

    def __init__(self, node: GraphNode, above: str) -> None:
        self._node, self._above, self._manager = node, above, f"{above}/controller_manager"
        self._messages: dict[str, list[Any]] = {}  # by topic
        self._arrivals: dict[str, list[float]] = defaultdict(list)

    def listen(self, stop: Stop) -> None:
        """Collect joint states, wrenches and diagnostics, on each topic as it is discovered."""
        for topic in ("/diagnostics", f"{self._above}/diagnostics"):
            self._subscribe(DiagnosticArray, topic)
        self._subscribe(JointState, f"{self._above}/joint_states")
        self._node.spin_for(PATIENCE, lambda: self._arrivals)
        end = time.monotonic() + LISTENING
        while time.monotonic() < end and not stop.requested:
            for kind, name in ((JointState, STATES), (WrenchStamped, WRENCH)):
                for topic in self.publishers(name):
                    self._subscribe(kind, topic)
            self._node.spin_for(0.2, lambda: stop.requested)

    def publishers(self, kind: str) -> dict[str, list[Any]]:
        """Return the stack's topics of this message type, each with its publishers."""
        found = {
            topic: [
                endpoint
                for endpoint in self._node.get_publishers_info_by_topic(topic)
                if f"{self._above}/".startswith(f"{endpoint.node_namespace.rstrip('/')}/")
            ]
            for topic, kinds in sorted(self._node.get_topic_names_and_types())
            if kinds == [kind] and topic.startswith(f"{self._above}/")
        }
        return {topic: endpoints for topic, endpoints in found.items() if endpoints}

    def rate_of(self, topic: str) -> float:
        """Return the rate in Hz at which messages have arrived on a topic."""
        arrivals = self._arrivals[topic]
        span = arrivals[-1] - arrivals[0]
        return (len(arrivals) - 1) / span if span else 1 / LISTENING

    def controllers(self) -> dict[str, Listener]:
        """Return the controllers that accept a command type that dt_rl can send, by topic."""
        endpoints = [
            (topic, endpoint)
            for topic, kinds in sorted(self._node.get_topic_names_and_types())
            if set(kinds) & set(COMMAND_TYPES)
            for endpoint in self._node.get_subscriptions_info_by_topic(topic)
            if topic.rpartition("/")[0] == f"{self._above}/{endpoint.node_name}"
        ]
        return {
            topic: listener
            for topic, listener in self._ask(endpoints, CONTROLLER_PARAMETERS)
            if listener.joints and listener.interface not in ("", "effort")
        }

    def gripper_controllers(self, found: dict[str, Listener]) -> dict[str, dict[str, str]]:
        """Return the `action` or `topic` of each controller that commands one joint, by joint."""
        keys = {
            controller.joints[0]: {"topic": topic.removeprefix(self._above)}
            for topic, controller in found.items()
            if len(controller.joints) == 1 and controller.interface == "position"
        }
        for service, kinds in self._node.get_service_names_and_types():
            action = service.removesuffix(SEND_GOAL)
            controller = action.rpartition("/")[0]
            if ACTIONS.keys() & kinds and controller.rpartition("/")[0] == self._above:
                for name in GRIPPER_JOINT:
                    answer = self._call(GetParameters, f"{controller}/get_parameters", names=[name])
                    for value in answer.values if answer else ():
                        joint = next(iter(value.string_array_value), value.string_value)
                        keys |= (
                            {joint: {"action": action.removeprefix(self._above)}} if joint else {}
                        )
        return keys

    def active(self, found: dict[str, Listener]) -> set[str] | None:
        """Return the names of the stack's active controllers, or None if they are unknown."""
        if find_spec("controller_manager_msgs"):
            from controller_manager_msgs.srv import ListControllers

            if answer := self._call(ListControllers, f"{self._manager}/list_controllers"):
                return {state.name for state in answer.controller if state.state == "active"}
        messages = self._messages[f"{self._above}/diagnostics"] or self._messages["/diagnostics"]
        reports = [
            {
                pair.key.removesuffix(".state"): pair.value
                for pair in status.values
                if pair.key.endswith(".state")
            }
            for message in messages
            for status in message.status
            if status.name.endswith(CONTROLLERS)
        ]
        nodes = self._node.get_node_names_and_namespaces()
        own = {name for name, namespace in nodes if namespace.rstrip("/") == self._above}
        return active_in_reports(reports, found, own)

    def joint_states(self, controller: Listener) -> tuple[str, dict[str, float]]:
        """Return the joint state broadcaster's own topic, and the latest joint positions on it.

        `joint_states` is only the fallback, since it may be a slow relay. Choosing the fastest
        topic would not do either, since that may carry commands instead of states.
        """
        endpoints = [(topic, e) for topic, found in self.publishers(STATES).items() for e in found]
        usual = f"{self._above}/joint_states"
        if all(topic == usual for topic, _ in endpoints):
            endpoints = []
        own = [
            topic
            for topic, node in self._ask(endpoints, (BROADCASTER_PARAMETER,))
            if node.parameters or node.name.endswith("joint_state_broadcaster")
        ]
        for topic in [*own, usual]:
            for state in reversed(self._messages.get(topic, [])):
                pose = dict(zip(state.name, state.position, strict=False))
                if all(name in pose and isfinite(pose[name]) for name in controller.joints):
                    return topic, pose
        raise InputError(
            f"no positions of {controller.name}'s joints come on {usual}; "
            "activate the stack's joint state broadcaster"
        )

    def wrench_topics(self) -> list[str]:
        """Return the topics with a finite force, excluding a broadcaster's filtered copy."""
        live = [
            topic
            for topic in self.publishers(WRENCH)
            for message in self._messages.get(topic, [])[-1:]
            if isfinite(message.wrench.force.x + message.wrench.force.y + message.wrench.force.z)
        ]
        return [topic for topic in live if topic not in {f"{other}_filtered" for other in live}]

    def update_rate(self) -> int:
        """Return the controller manager's update rate in Hz, or 0 if it does not answer."""
        answer = self._call(GetParameters, f"{self._manager}/get_parameters", names=["update_rate"])
        return sum(value.integer_value for value in answer.values) if answer else 0

    def _subscribe(self, kind: type, topic: str) -> None:
        def keep(message: Any) -> None:
            self._messages[topic].append(message)
            self._arrivals[topic].append(time.monotonic())

        if topic not in self._messages:
            self._messages[topic] = []
            self._node.create_subscription(kind, topic, keep, SEVERAL)

    def _ask(
        self, endpoints: list[tuple[str, Any]], names: tuple[str, ...]
    ) -> list[tuple[str, Listener]]:
        """Ask the node of each topic's endpoint for these parameters."""
        queries = [(topic, ListenerQuery(self._node, end, names)) for topic, end in endpoints]
        while any(query.pending for _, query in queries):
            self._node.spin_for(0.05, lambda: False)
            for _, query in queries:
                query.advance()
        return [(topic, query.listener) for topic, query in queries]

    def _call(self, kind: Any, service: str, **request: Any) -> Any:
        """Call a service. Return None if no answer comes."""
        client = self._node.create_client(kind, service)
        for _ in range(3 * self._node.spin_for(0.5, client.service_is_ready)):  # calls get lost
            call = client.call_async(kind.Request(**request))
            if self._node.spin_for(1.0, call.done):
                return call.result()
        return None
