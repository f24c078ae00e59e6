"""A topic that is read when its value is needed, with the time at which each message came."""

import re
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from dt_rl_core.errors import InputError
from dt_rl_core.ros.node import polled
from dt_rl_core.timing import NS_PER_S
from dt_rl_env.robots.config import SensorConfig
from dt_rl_env.robots.driver_state import Measurement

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


def field_sensor(
    node: Node, name: str, config: SensorConfig, deliver: Callable[[Measurement], None]
) -> Sensor:
    """Subscribes to one of a robot file's sensors."""
    package, _, kind_name = config.type.split("/")
    # Only a package of messages is imported: the robot file may be a stored run's.
    folders = getattr(find_spec(package), "submodule_search_locations", None) or ()
    installed = any(any(Path(each).glob("*rosidl_typesupport*")) for each in folders)
    if not (kind := installed and getattr(import_module(f"{package}.msg"), kind_name, None)):
        raise InputError(f"sensor {name}: there is no message {config.type}; source its package")
    steps = [int(each) if each.isdigit() else each for each in re.findall(r"\w+", config.field)]

    def numbers(message: Any) -> list[float]:
        try:
            for step in steps:
                message = message[step] if isinstance(step, int) else getattr(message, step)
            return _flattened(message)
        except IndexError:
            return []
        except (AttributeError, TypeError):
            raise InputError(
                f"sensor {name}: {config.type} has no numbers at {config.field}; "
                f"its fields are {', '.join(kind.get_fields_and_field_types())}"
            ) from None

    def on_reading(reading: Reading) -> None:
        delay = reading.delay if hasattr(reading.message, "header") else 0.0
        deliver(Measurement(numbers(reading.message), reading.arrival, delay))

    numbers(kind())
    return Sensor(node, kind, config.topic, on_reading)


def _flattened(value: Any) -> list[float]:
    if isinstance(value, int | float | np.number):
        return [float(value)]
    if isinstance(value, str | bytes):
        raise TypeError
    if hasattr(value, "get_fields_and_field_types"):
        value = [getattr(value, name) for name in value.get_fields_and_field_types()]
    return [number for part in value for number in _flattened(part)]
