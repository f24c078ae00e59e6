"""The env node's fixed-period ROS timer, and the task time that goes with it."""

import time
from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from dt_rl_core.ros.node import FIRST_NOTICE
from dt_rl_core.timing import to_ns


class Ticker:
    """A timer on the steady clock, or on `/clock` with `use_sim_time`.

    ROS schedules the ticks at absolute times, so a late tick causes no drift.
    """

    def __init__(self, node: Node, settings: dict, on_tick: Callable[[], None]) -> None:
        self._period = to_ns(settings["env_period"])
        simulated = settings["use_sim_time"]
        clock = node.get_clock() if simulated else Clock(clock_type=ClockType.STEADY_TIME)
        self._read = lambda: clock.now().nanoseconds
        timer = node.create_timer(
            settings["env_period"] / settings["real_time_factor"], on_tick, clock=clock
        )
        self._timer_period = timer.timer_period_ns
        # Reading the clock before the timer makes the origin slightly early, so that a tick never
        # appears to come before it is due.
        self._origin = self._read() + timer.time_until_next_call() - self._timer_period
        self._last_reading, self._moved_at = self._read(), time.monotonic()

    def now(self) -> int:
        """Return the task time, in nanoseconds."""
        return (self._read() - self._origin) * self._period // self._timer_period

    def stall(self) -> str:
        """Return a message if the timer's clock has stopped, or "". This uses the steady clock."""
        reading, now = self._read(), time.monotonic()
        if reading != self._last_reading:
            self._last_reading, self._moved_at = reading, now
        if now - self._moved_at < FIRST_NOTICE:
            return ""
        return "waiting for /clock, since use_sim_time is true; start or unpause its source"
