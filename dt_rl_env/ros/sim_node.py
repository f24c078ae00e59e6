"""What the nodes of simulated robots share: a loop that keeps wall time, and injected faults."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from dt_rl_env.robots.config import PRIVATE_DRIVER
from dt_rl_env.ros.ros_robot import COMMANDS


class Simulated(Protocol):
    frozen: bool  # old values go out with fresh stamps, while the robot moves on
    silent: bool

    def step(self) -> None: ...


class SimNode(ABC):
    def __init__(self, node: Node, driver: Simulated, rate: float) -> None:
        self._node, self._driver, self._rate = node, driver, rate
        self._born, self._steps = time.monotonic(), 0
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(1 / rate, self._tick, clock=self._steady)
        self._offer("inject/freeze", lambda: self._inject(frozen=True))
        self._offer("inject/silence", lambda: self._inject(silent=True))
        self._offer("inject/nothing", self._inject)

    @abstractmethod
    def _report(self) -> None: ...

    def _offer(self, service: str, action: Callable[[], bool]) -> None:
        self._node.create_service(
            Trigger, f"{PRIVATE_DRIVER}/{service}", lambda *_: Trigger.Response(success=action())
        )

    def _publisher(
        self, kind: type, topic: str, qos: QoSProfile = COMMANDS
    ) -> Callable[[object], None]:
        """Does nothing for a topic that the robot file leaves out."""
        return self._node.create_publisher(kind, topic, qos).publish if topic else lambda _: None

    def _inject(self, frozen: bool = False, silent: bool = False) -> bool:
        self._driver.frozen, self._driver.silent = frozen, silent
        return True

    def _tick(self) -> None:
        due = round((time.monotonic() - self._born) * self._rate)
        # A robot moves on while its computer stalls; a second of that is enough to show it.
        for _ in range(min(due - self._steps, round(self._rate))):
            self._driver.step()
        self._steps = due
        self._report()
