"""Sends a gripper's goals to its controller, without ever waiting for an answer.

Only an action's `send_goal` service is used. A result tells nothing that the joint states do not:
controllers abort a goal when the fingers stall, and a stall is a grasp. An action client would
also have to parse the status of every recent goal, inside the control loop.
"""

import time
import uuid
from array import array
from typing import Any

from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Float64MultiArray

from dt_rl_env.robots.gripper import Gripper, GripperConfig
from dt_rl_env.ros.commands import COMMANDS

SEND_GOAL = "/_action/send_goal"
# The names of the gripper actions in control_msgs, by the type of their `send_goal` service.
ACTIONS = {
    f"control_msgs/action/{name}_SendGoal": name
    for name in ("GripperCommand", "ParallelGripperCommand")
}
PATIENCE = 1.0  # seconds without an answer to a goal, after which that is a fault


class GripperTopic:
    """A gripper whose controller takes its position on a topic."""

    def __init__(self, node: Node, config: GripperConfig, gripper: Gripper) -> None:
        self._config, gripper.send = config, self._send
        self._publisher = node.create_publisher(Float64MultiArray, config.topic, COMMANDS)

    def survey(self) -> str:
        """Return why the controller cannot be reached, or ""."""
        if self._publisher.get_subscription_count():
            return ""
        return (
            f"no gripper controller takes a Float64MultiArray on {self._publisher.topic_name}; "
            "start it, or correct the gripper's topic in the robot file"
        )

    def _send(self, opening: float) -> None:
        self._publisher.publish(
            Float64MultiArray(data=array("d", [self._config.position(opening)]))
        )


class GripperAction:
    """A gripper whose controller has either gripper action. The graph tells which."""

    def __init__(self, node: Node, config: GripperConfig, gripper: Gripper) -> None:
        from control_msgs import action  # slow to load, and most robots have no gripper

        self._node, self._config, self._gripper, self._actions = node, config, gripper, action
        self._name = node.resolve_service_name(config.action)
        self._client: Any = None
        self._kind = ""  # the name of the client's action in control_msgs
        self._call: Future | None = None  # for the last goal, until it is answered
        self._asked = 0.0  # since when the controller owes an answer
        gripper.send = self._send

    def survey(self) -> str:
        """Check on the last goal. Return why the controller cannot be reached, or ""."""
        self._check_answer()
        if self._client and self._client.service_is_ready():
            return ""
        service = self._name + SEND_GOAL
        types = dict(self._node.get_service_names_and_types()).get(service, [])
        # Once there is a client, the graph lists its type too.
        if other := next((name for name in types if ACTIONS.get(name) != self._kind), ""):
            if other not in ACTIONS:
                kind = other.removesuffix("_SendGoal")
                return f"{self._name} is a {kind}, which is no gripper action; correct the file"
            if self._client:  # DDS keeps one type for each name in a process
                return f"{self._name} is now a {ACTIONS[other]}; start the run again, with resume"
            self._kind = ACTIONS[other]
            send_goal = getattr(self._actions, self._kind).Impl.SendGoalService
            self._client = self._node.create_client(send_goal, service)
        return (
            f"there is no gripper action {self._name}; activate the gripper's controller, or "
            "correct the gripper's action in the robot file"
        )

    def _send(self, opening: float) -> None:
        config, client = self._config, self._client
        request = client.srv_type.Request()
        request.goal_id.uuid = list(uuid.uuid4().bytes)
        command, position = request.goal.command, config.position(opening)
        if self._kind == "GripperCommand":
            command.position, command.max_effort = position, config.max_effort
        else:
            command.name, command.position = [config.joint], array("d", [position])
            command.effort = array("d", [config.max_effort])
        self._check_answer()
        if self._call:
            client.remove_pending_request(self._call)
        else:
            self._asked = time.monotonic()
        self._call = client.call_async(request)

    def _check_answer(self) -> None:
        if not (call := self._call):
            return
        if call.done():
            failure = "" if call.result().accepted else "refuses its goal"
        elif time.monotonic() > self._asked + PATIENCE:
            failure = "does not answer"
        else:
            return
        self._call = None
        if failure:
            self._gripper.fault = f"the gripper action {self._name} {failure}; check its controller"
