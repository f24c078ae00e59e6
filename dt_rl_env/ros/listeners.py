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

# Part of the placeholder name of a node that DDS has not yet discovered, although it has found the
# node's endpoint.
NAMELESS = "UNKNOWN"
# Seconds to wait for a driver's answer before going on; a later answer is still used. Fast DDS
# sends a lost discovery message, or a lost latched one, again every 3 s.
PATIENCE = 6.5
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
        # Request one name per call, because one undeclared name makes the whole response empty.
        self._calls: dict[str, Future | None] = dict.fromkeys(names)
        self._next_ask, self._client = 0.0, None
        if NAMELESS in self.listener.name:
            # A subscriber that stays nameless is not a ROS node and cannot be queried, so assume
            # that it is a driver.
            self.listener.relays = True
        else:
            self._client = node.create_client(GetParameters, f"{self.listener.name}/get_parameters")

    @property
    def pending(self) -> bool:
        """Whether answers are outstanding, and `PATIENCE` has not yet run out."""
        return bool(self._calls) and time.monotonic() < self._born + PATIENCE

    def advance(self) -> None:
        """Store the answers that have arrived, and request the missing ones."""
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
        """Request again each parameter that the subscriber has already returned."""
        if self.listener.parameters:
            self._calls |= dict.fromkeys(self.listener.parameters)
            self._born, self._next_ask = time.monotonic(), 0.0

    def close(self) -> None:
        """Destroy the service client."""
        if self._client:
            self._node.destroy_client(self._client)

    def _relays(self) -> bool:
        name, namespace = self._endpoint.node_name, self._endpoint.node_namespace
        with suppress(NodeNameNonExistentError):  # the node has just exited
            published = self._node.get_publisher_names_and_types_by_node(name, namespace)
            return any(kind.endswith(RELAYED) for _, kinds in published for kind in kinds)
        return False
