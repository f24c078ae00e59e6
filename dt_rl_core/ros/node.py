"""The base class of dt_rl's nodes: joining the ROS graph, spinning, parameters and the log."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

import rclpy
from pydantic import BaseModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from dt_rl_core.errors import InputError
from dt_rl_core.process import say_aside
from dt_rl_core.ros.profile import dds_profile
from dt_rl_core.settings.fields import about, allowed, bounds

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


def declare_settings(node: Node, settings: BaseModel, names: Iterable[str]) -> None:
    """Declares the values in force. They are read-only: a run keeps what it started with."""
    for name, value in settings.model_dump(mode="json", include=set(names)).items():
        if node.has_parameter(name):  # use_sim_time, which every node declares itself
            node.set_parameters([Parameter(name, value=value)])
            continue
        field = type(settings).model_fields[name]
        unit = about(field).unit
        descriptor = ParameterDescriptor(
            description=f"{field.description} [{unit}]" if unit else field.description,
            additional_constraints=allowed(field),
            read_only=True,
        )
        if limits := bounds(field):
            low, high = min(limits.values()), max(limits.values())
            if isinstance(value, int):
                descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
            else:
                descriptor.floating_point_range = [
                    FloatingPointRange(from_value=float(low), to_value=float(high))
                ]
        node.declare_parameter(name, value, descriptor)


PATIENCE = 0.0005  # seconds of polling before we sleep after all
BACK_OFF = 0.25  # seconds without polling, once it has cost us the processor
SPIN_EVERY = 0.01  # the node's other callbacks wait no longer than this


class EagerReader:
    """In lockstep an answer is due within microseconds, and waking up costs more than the step.

    Polling for it first cuts a round trip to less than half.
    """

    def __init__(self, spinner: Spinner, subscription: Subscription) -> None:
        self._spinner, self._subscription = spinner, subscription
        self._next_spin = self._next_poll = 0.0

    def take(self) -> bool:
        """Runs the callback on a message that is already here, if there is one."""
        subscription = self._subscription
        taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken:
            subscription.callback(taken[0])
        return bool(taken)

    def take_all(self) -> None:
        """For a timer that must see every message so far, whatever the executor's order."""
        while self.take():
            pass

    def spin_once(self) -> None:
        """As the spinner's, but polls this subscription for a moment first."""
        start = now = time.monotonic()
        if now >= self._next_spin:
            self._next_spin = now + SPIN_EVERY
            self._spinner.spin_once(0.0)
            return
        while self._next_poll <= now < start + PATIENCE:
            if self.take():
                return
            os.sched_yield()
            now = time.monotonic()
        if now > start + 4 * PATIENCE:  # the machine is busy, and wakes a sleeper sooner
            self._next_poll = now + BACK_OFF
        self._spinner.spin_once()
