"""Asks a running ros2_control stack what its arm is. It publishes nothing."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState

from dt_rl_core.errors import InputError
from dt_rl_core.process import Stop
from dt_rl_core.ros.node import BaseNode
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_env.robots.driver import Listener
from dt_rl_env.robots.joints.controller import CONTROLLER_PARAMETERS
from dt_rl_env.ros.description import fetch_description
from dt_rl_env.ros.listeners import PATIENCE, ListenerQuery
from dt_rl_env.ros.ros_arm import CONTROLLERS, SEVERAL

LISTENING = 2.5  # seconds, in which the rest of a stack is found, and its manager reports
COMMAND_TYPES = ("std_msgs/msg/Float64MultiArray", "trajectory_msgs/msg/JointTrajectory")
UR_TOPICS = {
    "program_topic": "/io_and_status_controller/robot_program_running",
    "speed_scaling_topic": "/speed_scaling_state_broadcaster/speed_scaling",
}


def survey(options: RobotFileSettings, stop: Stop) -> tuple[str, dict[str, Any]]:
    """Its URDF, and the keys of a robot file that it can answer."""
    above = f"/{options.driver_namespace.strip('/')}".rstrip("/")
    description = fetch_description(f"{above}/robot_description")
    states: list[JointState] = []
    health: list[DiagnosticArray] = []
    with BaseNode("dt_rl_robot", []) as node:
        node.create_subscription(JointState, f"{above}/joint_states", states.append, SEVERAL)
        for topic in {"/diagnostics", f"{above}/diagnostics"}:
            node.create_subscription(DiagnosticArray, topic, health.append, SEVERAL)
        node.spin_for(PATIENCE, lambda: states)
        began = time.monotonic()
        node.spin_for(LISTENING, lambda: stop.requested)
        heard_for = time.monotonic() - began
        topic, controller = _choose(_controllers(node, above), _active(health), options)
        ours = [each for each in states if set(controller.joints) <= set(each.name)]
        if not (ours and len(ours[-1].position) == len(ours[-1].name)):
            raise InputError(
                f"no positions of {controller.name}'s joints come on {above}/joint_states"
            )
        rate = _update_rate(node, above) or round(len(ours) / heard_for)
        of_a_ur = {k: v for k, v in UR_TOPICS.items() if node.count_publishers(above + v)}
    pose = dict(zip(ours[-1].name, ours[-1].position, strict=True))
    return description, {
        "joints": list(controller.joints),
        "home": [pose[name] for name in controller.joints],
        "command_interface": controller.interface,
        "controller": controller.name.rpartition("/")[2],
        "command_topic": topic.removeprefix(above),
        "rate": rate,
    } | of_a_ur


def _controllers(node: BaseNode, above: str) -> dict[str, Listener]:
    """By topic: each controller of the namespace that takes commands which we can send."""
    queries = {
        topic: ListenerQuery(node, endpoint, CONTROLLER_PARAMETERS)
        for topic, kinds in node.get_topic_names_and_types()
        if set(kinds) & set(COMMAND_TYPES)
        for endpoint in node.get_subscriptions_info_by_topic(topic)
        if topic.rpartition("/")[0] == f"{above}/{endpoint.node_name}"
    }
    while any(query.pending for query in queries.values()):
        node.spin_for(0.05, lambda: False)
        for query in queries.values():
            query.advance()
    found = {topic: query.listener for topic, query in queries.items()}
    return {
        k: each for k, each in found.items() if each.joints and each.interface not in ("", "effort")
    }


def _active(health: list[DiagnosticArray]) -> set[str]:
    statuses = (
        each for message in health for each in message.status if each.name.endswith(CONTROLLERS)
    )
    pairs = (pair for status in statuses for pair in status.values)
    return {pair.key.removesuffix(".state") for pair in pairs if pair.value == "active"}


def _choose(
    found: dict[str, Listener], active: set[str], options: RobotFileSettings
) -> tuple[str, Listener]:
    """Of those that were asked for: the active one, and among several the one with most joints."""
    names = {topic: each.name.rpartition("/")[2] for topic, each in found.items()}
    ranks = {
        topic: (names[topic] in active, len(each.joints))
        for topic, each in found.items()
        if options.controller in ("", names[topic])
        and options.command_interface in (None, each.interface)
    }
    best = [topic for topic, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) != 1:
        listed = ", ".join(f"{names[topic]} ({each.interface})" for topic, each in found.items())
        raise InputError(
            f"name one controller as controller:=NAME; the stack has {listed}"
            if found
            else "the stack has no velocity, position or trajectory controller; load one"
        )
    return best[0], found[best[0]]


def _update_rate(node: BaseNode, above: str) -> int:
    client = node.create_client(GetParameters, f"{above}/controller_manager/get_parameters")
    for _ in range(3 * node.spin_for(0.5, client.service_is_ready)):  # an answer can be lost
        call = client.call_async(GetParameters.Request(names=["update_rate"]))
        if node.spin_for(1.0, call.done):
            return sum(value.integer_value for value in call.result().values)
    return 0
