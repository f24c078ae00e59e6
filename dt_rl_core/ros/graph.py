"""Joining the ROS graph, waiting in it and leaving it."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from dt_rl_core.errors import InputError
from dt_rl_core.process import say_aside
from dt_rl_core.ros.profile import dds_profile

POLL = 0.1  # seconds. EventsExecutor hangs in an untimed spin, and no signal wakes it.
FIRST_NOTICE, LATER_NOTICES = 3.0, 15.0


def polled(message: object) -> None:
    """As a subscription's callback, keeps it from the executor: its owner takes the messages.

    Only so can their times be had: EventsExecutor fails on a callback that asks for them.
    """


class _Node(Node):
    @property
    def subscriptions(self) -> Iterator[Subscription]:
        return (each for each in super().subscriptions if each.callback is not polled)


class Spinner:
    """Runs one node's callbacks. The default executor is too slow for a 2 ms cycle."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._executor = EventsExecutor(context=node.context)
        self._executor.add_node(node)

    def spin_once(self, timeout: float = POLL) -> None:
        self._executor.spin_once(timeout)

    def spin_for(self, seconds: float, until: Callable[[], object]) -> bool:
        """Whether `until` came true in time."""
        deadline = time.monotonic() + seconds
        while not until():
            if time.monotonic() > deadline:
                return False
            self.spin_once(0.01)  # discovery raises no event, so look often
        return True

    def wait(
        self, until: Callable[[], object], what: str, meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        """Spins for as long as it takes, and tells the user what is missing."""
        next_notice = time.monotonic() + FIRST_NOTICE
        while not self.spin_for(POLL, until):
            meanwhile()
            if time.monotonic() > next_notice:
                say_aside(f"{self.node.get_name()}: waiting for {what}")
                next_notice += LATER_NOTICES

    def add_node(self, name: str, namespace: str) -> Node:
        """A further node in this process, which no remapping reaches."""
        node = Node(
            name, namespace=namespace, context=self.node.context, use_global_arguments=False
        )
        self._executor.add_node(node)
        return node

    def close(self) -> None:
        self._executor.shutdown()


@contextmanager
def running_node(
    name: str, ros_arguments: list[str], shared_memory: bool = False
) -> Iterator[Spinner]:
    with joined(name, ros_arguments, shared_memory) as node, closing(Spinner(node)) as spinner:
        yield spinner


@contextmanager
def joined(
    name: str, ros_arguments: list[str], shared_memory: bool = False, services: bool = True
) -> Iterator[Node]:
    """A node in a context of its own. One that is never spun must offer no `services`."""
    context = rclpy.Context()
    with dds_profile(shared_memory):
        try:
            # rclpy's own signal handler would close the context before a last message could go out.
            rclpy.init(
                args=ros_arguments, context=context, signal_handler_options=SignalHandlerOptions.NO
            )
        except RuntimeError as error:
            raise InputError(f"ROS refuses to start with these arguments: {error}") from None
        node = _Node(name, context=context, start_parameter_services=services)
    try:
        yield node
    finally:
        node.destroy_node()
        context.shutdown()
