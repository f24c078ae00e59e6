"""The launcher's last-resort stop, for when both the env node and the guard are lost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from rclpy.node import Node

from dt_rl_core import priority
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
MATCHING = 2.0  # seconds of zero commands, so that even a remote driver discovers the new publisher


@contextmanager
def backstop(env_arguments: list[str]) -> Iterator[None]:
    """Run the backstop in a thread. Leaving the block waits for any necessary stop to finish."""
    settings, ros_arguments, _ = read_node_arguments("env", env_arguments)
    robot, leaving = load_robot(settings), threading.Event()
    if robot.takes_positions:  # a position or trajectory controller stops by itself
        yield
        return
    with GraphNode("backstop", ros_arguments, spins=False) as node:
        watch = _Backstop(node, robot)
        thread = threading.Thread(target=watch.run, args=(leaving,), daemon=True)
        thread.start()
        # On a busy computer, a DDS thread that waits for a core looks the same as silence.
        if priority.applies(settings.realtime_priority, settings.robot):
            assert thread.native_id
            priority.give([thread.native_id, *node.dds_threads], priority.GUARD)
        try:
            yield
        finally:
            leaving.set()
            thread.join()


class _Backstop:
    """Computes the guard's braking ramp, and publishes it if the guard is silent too."""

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
            # The guard outlived the ramp, so it has completed the stop.
            if self._guard_heard > self._moving + ZEROS_FOR:
                self._ramp = Guard(self._robot)
            elif now - self._guard_heard > SILENCE:
                self._stop()

    def _look(self) -> float:
        now = self._listen()
        # This thread stalled, so give DDS time to deliver the messages that arrived meanwhile.
        if now - self._looked > SILENCE / 2:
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
        """Publish the rest of the braking ramp, and then zero commands.

        The publisher exists only during this call, because an env node refuses to move while
        another node publishes commands. Always finish with zero commands, even if the env node
        recovers: it may have sent its last command before the backstop's.
        """
        commands = Commands(self._node, self._robot)
        alarm = (
            f"the env node and the guard both fell silent while the {self._robot.kind} "
            f"moved; the launcher is stopping it on {commands.topic}. See that it stands still"
        )
        # Logging may block.
        threading.Thread(target=logger.error, args=(alarm,), daemon=True).start()
        zeros = 0
        while zeros * PERIOD < (MATCHING if self._ramp.latched else ZEROS_FOR):
            self._look()
            if self._ramp.latched or self._ramp.at_rest:
                commands.send(self._ramp.command, ())
            zeros = zeros + 1 if self._ramp.at_rest else 0
        commands.close()
        self._ramp = Guard(self._robot)

    def _on_heartbeat(self, reading: Reading) -> None:
        if self._ramp.latched:  # the env node has recovered, and brakes the robot itself
            self._ramp = Guard(self._robot)
        self._ramp.on_heartbeat(reading.message.velocities, reading.arrival)

    def _on_guard(self, reading: Reading) -> None:
        self._guard_heard = reading.arrival
