"""Subscriptions that are polled on demand, and give the arrival time of each message."""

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

# Drivers publish with their middleware's default QoS. Best effort is compatible with any of them.
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Seconds. No robot could be controlled on older data, so an older stamp must be from another clock.
MAX_DELAY = 0.5


class Reading(NamedTuple):
    """A message, with its arrival time and its publication time."""

    message: Any
    arrival: float  # on the steady clock
    sent: int  # nanoseconds on the sender's wall clock, from DDS

    @property
    def delay(self) -> float:
        """Seconds from the message's stamp to its publication, or 0 if that is implausible.

        Both times come from the driver's host, so the local clock does not matter. A stamp that is
        zero, or is on a simulator's or a robot's own clock, gives 0.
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
        self.subscription = node.create_subscription(kind, topic, polled, qos)
        self._kind, self._on_reading, self._last_poll = kind, on_reading, time.monotonic()

    def poll(self) -> None:
        """Pass every waiting message to `on_reading`."""
        before, self._last_poll = self._last_poll, time.monotonic()
        while received := self.subscription.handle.take_message(self._kind, False):
            message, info = received
            now, waited = time.monotonic(), (time.time_ns() - info["received_timestamp"]) / NS_PER_S
            arrival = min(max(now - waited, before), now)  # clamp, since the wall clock may jump
            self._on_reading(Reading(message, arrival, info["source_timestamp"]))


def field_sensor(
    node: Node, name: str, config: SensorConfig, deliver: Callable[[Measurement], None]
) -> Sensor:
    """Subscribe to one of a robot file's sensors, and pass each measurement to `deliver`."""
    package, _, kind_name = config.type.split("/")
    # Import only ROS message packages. The robot file may come from a stored run, and must not be
    # able to import arbitrary code.
    folders = getattr(find_spec(package), "submodule_search_locations", None) or ()
    installed = any(any(Path(folder).glob("*rosidl_typesupport*")) for folder in folders)
    if not (kind := installed and getattr(import_module(f"{package}.msg"), kind_name, None)):
        raise InputError(f"sensor {name}: there is no message {config.type}; source its package")
    steps = [int(part) if part.isdigit() else part for part in re.findall(r"\w+", config.field)]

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
        header = getattr(reading.message, "header", None)
        delay, frame = (reading.delay, header.frame_id) if header else (0.0, "")
        deliver(Measurement(numbers(reading.message), reading.arrival, delay, frame))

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
