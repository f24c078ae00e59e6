"""The base class of simulated drivers: a loop in wall time, and services that inject faults."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from dt_rl_core import priority
from dt_rl_core.process import Stop
from dt_rl_env.loading import make_runner
from dt_rl_env.robots.config import PRIVATE_DRIVER
from dt_rl_env.robots.world import World
from dt_rl_env.ros.commands import COMMANDS
from dt_rl_env.ros.robot_node import RobotNode
from dt_rl_env.tasks.runner import TaskRunner

LINGER = 0.6  # seconds to keep running after a stop request, so the env node can finish braking


class Simulated(Protocol):
    """A simulated driver."""

    frozen: bool  # old values are published with fresh stamps, while the robot keeps moving
    silent: bool

    def step(self) -> None: ...


class SimNode(RobotNode, ABC):
    """Steps a simulated `driver` at the robot's rate. A subclass connects it to its topics."""

    driver: Simulated

    def run(self, stop: Stop) -> None:
        """Run the simulation until `stop` is requested."""
        self._offer("inject/freeze", lambda: self._inject(frozen=True))
        self._offer("inject/silence", lambda: self._inject(silent=True))
        self._offer("inject/nothing", self._inject)
        self.start_timed_loop(priority.SIMULATOR)
        self._born, self._steps = time.monotonic(), 0
        self.create_steady_timer(1 / self.config.rate, self._tick)
        while not stop.requested:
            self.spin_once()
        self.spin_for(LINGER, lambda: False)

    @abstractmethod
    def _report(self) -> None: ...

    def _build_scene(self, world: World) -> None:
        """Build the task's scene for seed 0."""
        self._runner.reset(np.random.default_rng(0), {})
        self._runner.call("build_scene", world)

    @cached_property
    def _runner(self) -> TaskRunner:
        return make_runner(self.settings)

    def _offer(self, service: str, action: Callable[[], bool]) -> None:
        self.create_service(
            Trigger, f"{PRIVATE_DRIVER}/{service}", lambda *_: Trigger.Response(success=action())
        )

    def _publisher(
        self, kind: type, topic: str, qos: QoSProfile = COMMANDS
    ) -> Callable[[object], None]:
        """Return a function that publishes on `topic`, or does nothing if `topic` is empty."""
        return self.create_publisher(kind, topic, qos).publish if topic else lambda _: None

    def _inject(self, frozen: bool = False, silent: bool = False) -> bool:
        self.driver.frozen, self.driver.silent = frozen, silent
        return True

    def _tick(self) -> None:
        due = round((time.monotonic() - self._born) * self.config.rate)
        # A real robot keeps moving while its computer stalls, so make up the missed steps, up to
        # one second of them.
        for _ in range(min(due - self._steps, round(self.config.rate))):
            self.driver.step()
        self._steps = due
        self._report()
