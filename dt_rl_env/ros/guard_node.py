"""Runs a `Guard` on the ROS graph."""

import time
from typing import Any

from std_srvs.srv import Trigger

from dt_rl_core import priority
from dt_rl_core.log import logger
from dt_rl_core.process import StopRequest
from dt_rl_core.ros import messages
from dt_rl_core.ros.readers import EagerReader
from dt_rl_core.settings.robot_file import differing_keys
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.filter import SILENCE
from dt_rl_env.ros.commands import COMMANDS, ZEROS_FOR, Commands, heartbeat_topic
from dt_rl_env.ros.robot_node import RobotNode
from dt_rl_env.safety.guard import LATCHED, Guard
from dt_rl_msgs import msg

STATE_EVERY = 0.02  # seconds
ENV_GONE = 0.7  # seconds without a heartbeat, after which the env node counts as gone
LAST_WAIT = 10.0  # the most seconds that an exiting guard waits for the env node to exit


class GuardNode(RobotNode):
    """A watchdog that gets a copy of each command, and brakes the robot if the copies stop."""

    def __init__(self, argv: list[str]) -> None:
        super().__init__("guard", argv)
        self._file_values = read_robot(self.settings).as_values()
        self._guard, self._disagreement = Guard(self.config), ""
        self._commands = Commands(self, self.config)
        self._states = self.create_publisher(msg.GuardState, "guard_state", COMMANDS)
        beats = self.create_subscription(*heartbeat_topic(self.config), self._on_beat, COMMANDS)
        self._heartbeats = EagerReader(beats)
        self.create_subscription(msg.Spec, "spec", self._on_spec, messages.LATCHED)
        self.create_service(Trigger, "rearm", self._on_rearm)
        self.create_steady_timer(1 / self.config.rate, self._tick)
        self.create_steady_timer(STATE_EVERY, self._report)

    def run(self, stop: StopRequest, hangup: StopRequest) -> None:
        """Guard the robot until a stop is requested, and the robot is at rest.

        Before exiting, wait up to `LAST_WAIT` for the env node to go. A hangup (a closed terminal)
        counts as a stop request only after an env node has run and gone.
        """
        guard, self._stop = self._guard, stop
        self.start_timed_loop(priority.GUARD)

        def env_gone() -> bool:
            return time.monotonic() - guard.heard > ENV_GONE and guard.at_rest

        while not (self._stop.requested or (hangup.requested and guard.heard > 0 and env_gone())):
            self.spin_once()
        self.spin_for(LAST_WAIT, env_gone)
        while not guard.at_rest:
            self.spin_once()
        self.spin_for(ZEROS_FOR if guard.latched else 0, lambda: False)
        self._commands.flush()

    def _on_spec(self, message: msg.Spec) -> None:
        """Compare the run's robot settings with the guard's, apart from topic names.

        Topic names may differ between hosts. The env node checks the command topic itself.
        """
        run_values = messages.read_spec(message).robot
        keys = differing_keys(run_values, self._file_values)
        self._disagreement = ", ".join(key for key in keys if not key.endswith("_topic"))
        self._report()

    def _on_beat(self, message: Any) -> None:
        self._guard.on_heartbeat(
            message.velocities, time.monotonic(), getattr(message, "positions", ())
        )

    def _tick(self) -> None:
        # Read first, so that a stall of the guard does not make the env node look silent.
        self._heartbeats.take_all()
        was_latched = self._guard.latched
        if command := self._guard.tick(time.monotonic()):
            self._commands.send(command, self._guard.setpoint)
            if not was_latched:
                self._report()
                logger.warning(
                    "guard: the env node fell silent while moving; stopping, and latching"
                )

    def _report(self) -> None:
        self._heartbeats.take_all()
        objection = ""
        if self._guard.latched:
            objection = LATCHED
        elif self._stop.requested:
            objection = "the guard is shutting down"
        elif self._disagreement or not self._guard.understands:
            objection = (
                f"the guard has another robot than the run, in {self._disagreement or 'its joints'}"
                "; start it with the run's task, ur_type and robot_file"
            )
        elif time.monotonic() - self._guard.heard > SILENCE:
            objection = "the guard does not hear the env node; check the link, and any remapping"
        elif not self._commands.are_heard():
            objection = f"the guard does not reach the driver on {self._commands.topic}"
        self._states.publish(
            msg.GuardState(objection=objection, command_topic=self._commands.topic)
        )

    def _on_rearm(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        armed = self._guard.rearm()
        self._report()
        return Trigger.Response(success=armed, message="armed" if armed else "still braking")
