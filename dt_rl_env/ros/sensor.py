"""A topic that is read when its value is needed, with the time at which each message came."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from dt_rl_core.ros.node import polled
from dt_rl_core.timing import NS_PER_S

# Drivers use each middleware's defaults. This matches any of them.
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
MAX_DELAY = 0.5  # seconds. No robot could be driven on older data, so such a stamp is not a delay.


class Reading(NamedTuple):
    """A message, with its times."""

    message: Any
    arrival: float  # on the steady clock
    sent: int  # nanoseconds on the sender's wall clock, from DDS

    @property
    def delay(self) -> float:
        """From the stamp until it was sent. Both are the driver's times, so ours may differ.

        A stamp that is zero, or on a simulator's or a robot's own clock, says nothing.
        """
        stamp = self.message.header.stamp
        delay = (self.sent - stamp.sec * NS_PER_S - stamp.nanosec) / NS_PER_S
        return delay if 0 <= delay <= MAX_DELAY else 0.0


class Sensor:
    """A subscription that its owner polls."""

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        on_reading: Callable[[Reading], None],
        qos: QoSProfile = LATEST,
    ) -> None:
        self._subscription = node.create_subscription(kind, topic, polled, qos)
        self._kind, self._on_reading, self._last_poll = kind, on_reading, time.monotonic()

    def poll(self) -> None:
        """Hands on every message that has come."""
        before, self._last_poll = self._last_poll, time.monotonic()
        while taken := self._subscription.handle.take_message(self._kind, False):
            message, info = taken
            now, waited = time.monotonic(), (time.time_ns() - info["received_timestamp"]) / NS_PER_S
            arrival = min(max(now - waited, before), now)  # whatever the wall clock has done
            self._on_reading(Reading(message, arrival, info["source_timestamp"]))
