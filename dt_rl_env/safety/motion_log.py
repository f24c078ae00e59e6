"""Collects a control loop's ticks and events, for the run folder and for recordings."""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from dt_rl_core.records import RobotEvent, RobotReport
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.robot import Robot

MAX_ROWS = 2000  # ticks in one report


class MotionLog:
    """Buffers ticks and events, and passes them to `deliver` as `RobotReport`s."""

    def __init__(self, robot: Robot) -> None:
        self.deliver: Callable[[RobotReport], None] | None = None
        self.followed = self.limited = 0
        self.overrides = Counter[str]()  # ticks at which each limit overrode the task
        self._robot, self.time = robot, 0.0
        self._rows: list[float] = []
        self._forces: list[float] = []
        self._ticks = 0
        self._events: list[RobotEvent] = []

    def tick(
        self, elapsed: float, command: Vector, setpoint: Vector = (), force: float | None = None
    ) -> None:
        """Record the robot's state and this tick's command."""
        self.time += elapsed
        if self.deliver:
            robot = self._robot
            self._rows += (self.time, *robot.position, *robot.velocity, *command, *setpoint)
            if force is not None:
                self._forces += self.time, force
            self._ticks += 1
            if self._ticks >= MAX_ROWS:
                self.flush()

    def event(self, kind: str, cause: str) -> None:
        """Record an event such as a fault, a pause or a resume, and report it at once."""
        self._events.append(RobotEvent(time.time(), self.time, kind, cause))
        self.flush()

    def flush(self, episode: int = -1, states: bytes = b"") -> None:
        """Deliver the buffered ticks and events, with a finished episode's `states` if given."""
        if self.deliver and (self._ticks or self._events or states):
            motion = np.array(self._rows).reshape(self._ticks, -1 if self._ticks else 0)
            counts = self.followed, self.limited, self.overrides.total()
            limits = dict(self.overrides), np.array(self._forces).reshape(-1, 2)
            self.deliver(RobotReport(motion, self._events, *counts, episode, states, *limits))
        self._rows, self._forces, self._events, self.overrides = [], [], [], Counter()
        self._ticks = self.followed = self.limited = 0
