"""The launcher's stop, for a robot that has lost its env node and its guard together."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from rclpy.node import Node

from dt_rl_core.log import logger
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.node import GraphNode
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.filter import SILENCE
from dt_rl_env.ros.commands import ZEROS_FOR, Commands
from dt_rl_env.ros.sensor import Reading, Sensor
from dt_rl_env.safety.guard import Guard
from dt_rl_msgs import msg

PERIOD = 0.02  # seconds
MATCHING = 2.0  # seconds of zeros, in which a distant driver too finds a new publisher


@contextmanager
def backstop(env_arguments: list[str]) -> Iterator[None]:
    """Watches from a thread. The block does not end before a stop that is due has been made."""
    settings, ros_arguments, _ = read_node_arguments("env", env_arguments)
    robot, leaving = load_robot(settings), threading.Event()
    if robot.takes_positions:  # its controller stops by itself
        yield
        return
    with GraphNode("backstop", ros_arguments, spins=False) as node:
        watch = _Backstop(node, robot)
        thread = threading.Thread(target=watch.run, args=(leaving,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            leaving.set()
            thread.join()


class _Backstop:
    """Follows the ramp that the guard would send, and sends it if the guard is silent too."""

    def __init__(self, node: Node, robot: RobotConfig) -> None:
        self._node, self._robot, self._ramp = node, robot, Guard(robot)
        self._guard_heard, self._moving, self._looked = -inf, -inf, -inf
        self._sensors = [
            Sensor(node, msg.Heartbeat, "heartbeat", self._on_heartbeat),
            Sensor(node, msg.GuardState, "guard_state", self._on_guard),
        ]

    def run(self, leaving: threading.Event) -> None:
        while not leaving.is_set() or self._ramp.latched or not self._ramp.at_rest:
            now = self._look()
            if not self._ramp.latched:
                continue
            if self._guard_heard > self._moving + ZEROS_FOR:  # it has seen the stop through
                self._ramp = Guard(self._robot)
            elif now - self._guard_heard > SILENCE:
                self._stop()

    def _look(self) -> float:
        now = self._listen()
        if now - self._looked > SILENCE / 2:  # our own stall: DDS has yet to hand over what came
            now = self._listen()
        self._looked = now
        if not self._ramp.at_rest:
            self._moving = now
        self._ramp.tick(now)
        return now

    def _listen(self) -> float:
        time.sleep(PERIOD)
        for sensor in self._sensors:
            sensor.poll()
        return time.monotonic()

    def _stop(self) -> None:
        """Its publisher exists only now: an env node would refuse to move beside it.

        Zeros are its last word, even if the env node comes back: that may have sent its own last.
        """
        commands = Commands(self._node, self._robot)
        alarm = (
            f"the env node and the guard both fell silent while the {self._robot.kind} "
            f"moved; the launcher is stopping it on {commands.topic}. See that it stands still"
        )
        threading.Thread(target=logger.error, args=(alarm,), daemon=True).start()  # it may block
        zeros = 0
        while zeros * PERIOD < (MATCHING if self._ramp.latched else ZEROS_FOR):
            self._look()
            if self._ramp.latched or self._ramp.at_rest:
                commands.send(self._ramp.command, ())
            zeros = zeros + 1 if self._ramp.at_rest else 0
        commands.close()
        self._ramp = Guard(self._robot)

    def _on_heartbeat(self, reading: Reading) -> None:
        if self._ramp.latched:  # the env node is back, and does its own braking
            self._ramp = Guard(self._robot)
        self._ramp.on_heartbeat(reading.message.velocities, reading.arrival)

    def _on_guard(self, reading: Reading) -> None:
        self._guard_heard = reading.arrival
