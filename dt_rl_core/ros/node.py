"""The base classes of dt_rl's nodes: joining the ROS graph, spinning, parameters and logging."""

import atexit
import logging
import os
import select
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import rclpy
from pydantic import BaseModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from dt_rl_core import log, priority
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.priority import HOW_TO_ALLOW
from dt_rl_core.process import finish_loading
from dt_rl_core.ros.discovery import stop_discovery
from dt_rl_core.ros.profile import dds_profile
from dt_rl_core.settings.fields import about, allowed, bounds

POLL = 0.1  # seconds. An EventsExecutor spin with no timeout hangs, and no signal wakes it.
FIRST_NOTICE, LATER_NOTICES = 3.0, 15.0


def polled(message: object) -> None:
    """Mark a subscription as polled by its owner: with this callback, the executor skips it.

    Polling is the only way to get message timestamps, because EventsExecutor fails on a callback
    that asks for them.
    """


def thread_ids() -> set[int]:
    """Return the Linux ids of this process's threads."""
    return {int(thread.name) for thread in Path("/proc/self/task").iterdir()}


class GraphNode(Node):
    """A node with its own ROS context and executor. Use it in a `with` block.

    It uses EventsExecutor, because the default executor is too slow for a 2 ms cycle.
    """

    has_priority = False  # real-time priority

    def __init__(
        self, name: str, ros_arguments: list[str], shared_memory: bool = False, spins: bool = True
    ) -> None:
        """Join the ROS graph.

        Without `spins`, the node has no executor or parameter services, and must poll its topics.
        """
        context = rclpy.Context()
        logs = next(filter(None, map(os.environ.get, ("ROS_LOG_DIR", "ROS_HOME", "HOME"))), "")
        if not (logs and os.access(next(filter(Path.exists, Path(logs, "log").parents)), os.W_OK)):
            ros_arguments = ["--ros-args", "--disable-external-lib-logs", *ros_arguments]
        earlier_threads = thread_ids()
        with dds_profile(shared_memory):
            try:
                # rclpy's signal handler would close the context before the last message is sent.
                no_handlers = SignalHandlerOptions.NO
                rclpy.init(args=ros_arguments, context=context, signal_handler_options=no_handlers)
            except RuntimeError as error:
                raise InputError(f"ROS refuses to start with these arguments: {error}") from None
            super().__init__(name, context=context, start_parameter_services=spins)
        self.dds_threads = thread_ids() - earlier_threads
        self.cleanup = ExitStack()  # closed as the node leaves the graph
        self.cleanup.callback(context.shutdown)
        self.cleanup.callback(self.destroy_node)
        self.cleanup.callback(stop_discovery, self)
        if spins:
            self._events = EventsExecutor(context=context)
            self._events.add_node(self)
            self.cleanup.callback(self._events.shutdown)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.cleanup.__exit__(*error)

    @property
    def subscriptions(self) -> Iterator[Subscription]:
        """The subscriptions that the executor serves, which excludes the polled ones."""
        return (
            subscription
            for subscription in super().subscriptions
            if subscription.callback is not polled
        )

    def leave_to_owner(self, subscription: Subscription) -> None:
        """Remove a subscription from the executor, so that its owner can poll it."""
        subscription.callback = polled
        self._events.wake()

    def spin_once(self, timeout: float = POLL) -> None:
        self._events.spin_once(timeout)

    def spin_for(self, seconds: float, until: Callable[[], object]) -> bool:
        """Spin until `until()` is true or `seconds` pass, and return whether it became true."""
        deadline = time.monotonic() + seconds
        while not until():
            if time.monotonic() > deadline:
                return False
            self.spin_once(0.01)  # discovery raises no event, so check often
        return True

    def wait(
        self, until: Callable[[], object], what: str, meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        """Spin until `until()` is true, periodically logging that the node waits for `what`."""
        next_notice = time.monotonic() + FIRST_NOTICE
        while not self.spin_for(POLL, until):
            meanwhile()
            if time.monotonic() > next_notice:
                logger.info(f"{self.get_name()}: waiting for {what}")
                next_notice += LATER_NOTICES

    def create_steady_timer(self, period: float, callback: Callable[[], None]) -> None:
        """Create a timer that neither /clock nor a change of the wall clock affects."""
        self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def add_node(self, name: str, namespace: str) -> Node:
        """Add another node to this executor. Command-line remappings do not apply to it."""
        node = Node(name, namespace=namespace, context=self.context, use_global_arguments=False)
        self._events.add_node(node)
        return node


class MainNode(GraphNode):
    """The main node of a dt_rl executable.

    It exposes its settings as ROS parameters, and forwards the process's log to ROS.
    """

    def __init__(
        self,
        name: str,
        ros_arguments: list[str],
        shared_memory: bool = False,
        hosts_nodes: bool = False,
    ) -> None:
        """Create the node, and print its log from a background thread instead of through ROS.

        ROS holds the GIL while it prints, so a blocked terminal would stall the process. Disabling
        ROS's printing silences every node in the process, so it stays on if a user's task creates
        nodes (`hosts_nodes`).
        """
        quiet = [] if hosts_nodes else ["--ros-args", "--disable-stdout-logs"]
        super().__init__(name, [*quiet, *ros_arguments], shared_memory)
        self._prints = not hosts_nodes and "--disable-stdout-logs" not in ros_arguments
        self._ros_prints = hosts_nodes
        self.cleanup.enter_context(
            log.queued(self._deliver, self.get_logger().get_effective_level())
        )
        atexit.register(self.cleanup.close)  # a subclass's `__init__` may fail before any `with`

    def __exit__(self, *error: Any) -> None:
        if isinstance(error[1], InputError | RunError) and not self._ros_prints:
            self.get_logger().error(str(error[1]))  # only to the ROS log; `run_main` prints it
        super().__exit__(*error)

    def declare_settings(self, model: type[BaseModel], values: Mapping[str, Any]) -> None:
        """Declare settings as ROS parameters, read-only because a run's values never change."""
        for name, value in values.items():
            if self.has_parameter(name):  # use_sim_time, which every node declares itself
                self.set_parameters([Parameter(name, value=value)])
                continue
            if value is None or value == []:  # ROS cannot infer a type for these
                continue
            field = model.model_fields[name]
            unit = about(field).unit
            descriptor = ParameterDescriptor(
                description=f"{field.description or ''}{unit and f' [{unit}]'}",
                additional_constraints=allowed(field),
                read_only=True,
            )
            if len(limits := bounds(field)) == 2 and isinstance(value, int | float):
                low, high = min(limits.values()), max(limits.values())
                if isinstance(value, int):
                    descriptor.integer_range = [
                        IntegerRange(from_value=int(low), to_value=int(high))
                    ]
                else:
                    descriptor.floating_point_range = [
                        FloatingPointRange(from_value=float(low), to_value=float(high))
                    ]
            self.declare_parameter(name, value, descriptor)

    def ask_for_priority(self, wanted: str, robot: str = "simulated") -> bool:
        """Decide and return whether this node will use real-time priority.

        The arguments are the settings `realtime_priority` and `robot`.
        """
        if wanted == "auto" and priority.would_delay_driver(robot):
            logger.warning(f"{self.get_name()}: {priority.LIMIT_TOO_LOW}")
        self.has_priority = priority.applies(wanted, robot)
        if wanted == "true" and not self.has_priority:
            raise InputError(f"realtime_priority true is not allowed here; {HOW_TO_ALLOW}")
        return self.has_priority

    def start_timed_loop(self, level: int) -> None:
        """Shorten garbage collections, and take priority if `ask_for_priority` allowed it.

        Call this once everything is loaded.
        """
        finish_loading()
        if self.has_priority:
            priority.take(level)

    def _deliver(self, record: logging.LogRecord) -> None:
        if self._ros_prints:
            select.select([], [2], [])  # wait until the terminal accepts output
        # rclpy ties a severity to each call site, so each severity needs its own line.
        if record.levelno >= logging.ERROR:
            self.get_logger().error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self.get_logger().warning(record.getMessage())
        else:
            self.get_logger().info(record.getMessage())
        if self._prints:
            log.write_to_terminal(record)
