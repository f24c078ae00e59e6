"""Asks a node on an arm's command topic what it is, without ever waiting for the answer."""

import time
from contextlib import suppress

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.task import Future
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dt_rl_env.robots.view import Listener
from dt_rl_env.ros.driver_topics import NAMELESS, full_name

PATIENCE = 3.0  # seconds, after which a run goes on without the answer; a late one still counts
ASK_AGAIN = 0.5  # seconds; a request or its answer can be lost while DDS is still matching
RELAYED = ("JointState", "Float64MultiArray", "JointTrajectory")


class ControllerQuery:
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
        if self._calls and time.monotonic() > self._next_ask and self._client.service_is_ready():
            self._next_ask = time.monotonic() + ASK_AGAIN
            for name, call in self._calls.items():
                if call:
                    self._client.remove_pending_request(call)
                self._calls[name] = self._client.call_async(GetParameters.Request(names=[name]))

    def close(self) -> None:
        if self._client:
            self._node.destroy_client(self._client)

    def _relays(self) -> bool:
        name, namespace = self._endpoint.node_name, self._endpoint.node_namespace
        with suppress(NodeNameNonExistentError):  # it has just left
            published = self._node.get_publisher_names_and_types_by_node(name, namespace)
            return any(kind.endswith(RELAYED) for _, kinds in published for kind in kinds)
        return False
