"""Asks the nodes that subscribe to a command topic for their parameters."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.parameter import parameter_value_to_python
from rclpy.task import Future

from dt_rl_env.robots.driver_state import Listener

if TYPE_CHECKING:  # This module has another name after Kilted.
    from rclpy.topic_endpoint_info import TopicEndpointInfo

NAMELESS = "UNKNOWN"  # in a node's name: DDS finds an endpoint a moment before its node
PATIENCE = 3.0  # seconds, after which a run goes on without the answer; a late one still counts
ASK_AGAIN = 0.5  # seconds; a request or its answer can be lost while DDS is still matching
RELAYED = ("JointState", "Float64MultiArray", "JointTrajectory")


def full_name(endpoint: "TopicEndpointInfo") -> str:
    """Return the name of an endpoint's node, with its namespace."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class ListenerQuery:
    """Asks one subscriber for the parameters `names`, and keeps the answers in `listener`."""

    def __init__(self, node: Node, endpoint: "TopicEndpointInfo", names: Iterable[str]) -> None:
        self.listener = Listener(full_name(endpoint))
        self._node, self._endpoint, self._born = node, endpoint, time.monotonic()
        # One name a call: a name that the node has not declared empties the whole answer.
        self._calls: dict[str, Future | None] = dict.fromkeys(names)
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
        """Take in the answers so far, and ask for the rest."""
        if not self._client:
            return
        listener = self.listener
        listener.relays = listener.relays or self._relays()
        for name, call in list(self._calls.items()):
            if call and call.done():
                del self._calls[name]
                for value in map(parameter_value_to_python, call.result().values):
                    if value is not None:
                        listener.parameters[name] = value
        joints, interface = (listener.parameters.get(key) for key in ("joints", "interface_name"))
        listener.joints = tuple(joints) if isinstance(joints, list) else ()
        listener.interface = interface if isinstance(interface, str) else ""
        if listener.joints and self._endpoint.topic_type.endswith("/JointTrajectory"):
            listener.interface = "trajectory"
        if self._calls and time.monotonic() > self._next_ask and self._client.service_is_ready():
            self._next_ask = time.monotonic() + ASK_AGAIN
            for name, call in self._calls.items():
                if call:
                    self._client.remove_pending_request(call)
                self._calls[name] = self._client.call_async(GetParameters.Request(names=[name]))

    def ask_again(self) -> None:
        """Ask again for each parameter that the subscriber has given."""
        if self.listener.parameters:
            self._calls |= dict.fromkeys(self.listener.parameters)
            self._born, self._next_ask = time.monotonic(), 0.0

    def close(self) -> None:
        """Stop asking."""
        if self._client:
            self._node.destroy_client(self._client)

    def _relays(self) -> bool:
        name, namespace = self._endpoint.node_name, self._endpoint.node_namespace
        with suppress(NodeNameNonExistentError):  # it has just left
            published = self._node.get_publisher_names_and_types_by_node(name, namespace)
            return any(kind.endswith(RELAYED) for _, kinds in published for kind in kinds)
        return False
