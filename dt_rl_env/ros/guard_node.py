"""Runs a `Guard` on the ROS graph."""

import time
from typing import Any

from rclpy.clock import Clock, ClockType
from std_srvs.srv import Trigger

from dt_rl_core.process import StopRequest, say_aside
from dt_rl_core.ros import messages
from dt_rl_core.ros.node import EagerReader, Spinner
from dt_rl_core.settings.robot_file import differing_keys
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.guard import Guard
from dt_rl_env.robots.safety import SILENCE
from dt_rl_env.ros.ros_robot import COMMANDS, ZEROS_FOR, Commands
from dt_rl_msgs import msg

STATE_EVERY = 0.02  # seconds
ENV_GONE = 0.7  # seconds of silence, after which there is nothing left to guard
LAST_WAIT = 10.0  # seconds that a stopped guard waits for an env node that stays
LATCHED = "the guard is latched; call its rearm service"


class GuardNode:
    def __init__(
        self, spinner: Spinner, robot: RobotConfig, values: dict[str, Any], stop: StopRequest
    ) -> None:
        """`values` are those of its robot file, which must be the env node's too."""
        self._values, self._disagreement = values, ""
        self._spinner, self._guard, self._stop, node = spinner, Guard(robot), stop, spinner.node
        self._commands = Commands(node, robot)
        self._states = node.create_publisher(msg.GuardState, "guard_state", COMMANDS)
        beats = node.create_subscription(msg.Heartbeat, "heartbeat", self._on_beat, COMMANDS)
        self._heartbeats = EagerReader(spinner, beats)
        node.create_subscription(msg.Spec, "spec", self._on_spec, messages.LATCHED)
        node.create_service(Trigger, "rearm", self._on_rearm)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(1 / robot.rate, self._tick, clock=steady)
        node.create_timer(STATE_EVERY, self._report, clock=steady)

    def stand(self, hangup: StopRequest) -> None:
        """Until it is asked to leave, and then until the robot is at rest and the env has gone.

        A closed terminal only asks it to leave after an env node has.
        """
        guard = self._guard

        def env_gone() -> bool:
            return time.monotonic() - guard.heard > ENV_GONE and guard.at_rest

        while not (self._stop.requested or (hangup.requested and guard.heard > 0 and env_gone())):
            self._spinner.spin_once()
        self._spinner.spin_for(LAST_WAIT, env_gone)
        while not guard.at_rest:
            self._spinner.spin_once()
        self._spinner.spin_for(ZEROS_FOR if guard.latched else 0, lambda: False)
        self._commands.flush()

    def _on_spec(self, message: msg.Spec) -> None:
        """Topics may differ between two hosts. The env node compares the one that matters."""
        theirs = messages.read_spec(message).robot
        keys = [key for key in differing_keys(theirs, self._values) if not key.endswith("_topic")]
        self._disagreement = ", ".join(keys)
        self._report()

    def _on_beat(self, message: msg.Heartbeat) -> None:
        self._guard.on_heartbeat(message.velocities, time.monotonic())

    def _tick(self) -> None:
        self._heartbeats.take_all()  # so that our own stall is not blamed on the env node
        was_latched = self._guard.latched
        if command := self._guard.tick(time.monotonic()):
            self._commands.send(command)
            if not was_latched:
                self._report()
                say_aside("guard: the env node fell silent while moving; stopping, and latching")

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
