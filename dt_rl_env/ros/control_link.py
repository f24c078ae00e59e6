"""The env node's link to a robot: the control loop's timer, the guard, and pause and resume."""

import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from rclpy.node import Node
from std_srvs.srv import Trigger

from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.ros.pad import Pad
from dt_rl_core.ros.readers import EagerReader
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.kinds import kind_of
from dt_rl_env.ros.commands import COMMANDS, ZEROS_FOR, Commands, heartbeat_topic
from dt_rl_env.ros.topics import RobotTopics
from dt_rl_env.safety.driver_loop import DriverLoop
from dt_rl_env.safety.states import PAUSE, State
from dt_rl_msgs import msg

# Seconds between surveys of the command topic, while commands are being sent and while they are
# not.
SURVEY_EVERY, SILENT_SURVEYS = 0.5, 0.1
WAIT_NOTICE = 2.0  # seconds of waiting before the operator is told the reason
SETTLING = 1.5  # seconds that an ending run waits for the robot to come to rest
REPORT_EVERY = 0.2
# The states' names in /diagnostics. Every other state is "stopped".
STATE_NAMES = {
    State.IDLE: "idle",
    State.WAITING: "idle",
    State.HOMING: "resetting",
    State.READY: "ready",
    State.RUNNING: "running",
}


def listen_to(node: Node, robot: RobotConfig) -> RobotTopics:
    """Subscribe to the topics of this robot's driver."""
    return resolve_name(kind_of(robot).topics)(node, robot)


class ControlLink:
    """Ticks the control loop at the robot's rate, and sends each command to guard and driver."""

    def __init__(self, node: GraphNode, settings: RunConfig) -> None:
        robot = load_robot(settings)
        logger.warning(
            f"env: robot {settings.robot}: this run moves the {robot.kind} behind "
            f"{node.resolve_topic_name(robot.command_topic)}"
            + (
                f", whose loop is slower than dt {settings.dt:g} s"
                if settings.dt * robot.rate < 1
                else ""
            )
        )
        self._node, self._config, self._topics = node, robot, listen_to(node, robot)
        self.loop = DriverLoop(self._topics.robot, settings.dt, speed_limit=settings.speed_limit)
        self._last_tick: float | None = None
        self._waiting_since, self._last_survey = time.monotonic(), 0.0
        self._announced = False
        self._teleop: tuple[RobotEnv, Pad] | None = None
        self._commands = Commands(node, robot)
        kind, topic = heartbeat_topic(robot)
        self._heartbeats, self._heartbeat = node.create_publisher(kind, topic, COMMANDS), kind()
        guard = node.create_subscription(msg.GuardState, "guard_state", self._on_guard, COMMANDS)
        self._guard = EagerReader(guard)
        node.create_service(Trigger, "pause", self._on_pause)
        node.create_service(Trigger, "resume", self._on_resume)
        node.create_steady_timer(1 / robot.rate, self._tick)
        node.create_steady_timer(REPORT_EVERY, self.loop.log.flush)

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """Bring the robot to rest when the block ends, even on an exception."""
        try:
            yield
        finally:
            self.loop.shut_down()
            while not self.loop.at_rest:  # tick directly, since the executor may have failed
                time.sleep(1 / self._config.rate)
                self._tick()
            self._node.spin_for(ZEROS_FOR, lambda: False)
            self._node.spin_for(SETTLING, lambda: self.loop.output.is_silent)
            self._commands.flush()
            self.loop.log.flush()

    def use_pad(self, env: RobotEnv, pad: Pad) -> None:
        """Let a gamepad stop the robot and jog it during a pause, and give the task its buttons."""
        self._teleop, env.pad_trouble = (env, pad), pad.trouble

    def use_cameras(self) -> None:
        """Receive the robot's cameras, for a task that reads them."""
        self._topics.use_cameras()

    def use_simulated_scene(self, env: RobotEnv) -> None:
        """Have the simulated driver rebuild the task's scene at each episode, if it can."""
        if (scene := kind_of(self._config).scene) and env.runner.has_scene:
            env.scene = resolve_name(scene)(self._node, env.runner, self._topics, self.loop)

    def catch_up(self) -> None:
        """Process the driver's waiting messages, so that the robot's state is current."""
        self._topics.catch_up()

    def refuse_mismatch(self) -> None:
        """Raise an error if the run has the wrong robot, controller or gamepad settings."""
        if not self.loop.started and (mismatch := self._topics.robot.mismatch()):
            raise InputError(mismatch)
        if self._teleop:
            self._teleop[1].require_usable()

    def trouble(self, env: RobotEnv) -> str:
        """Return a message on what the operator should know or do, or ""."""
        if self.loop.fault or not env.waiting:
            self._waiting_since = time.monotonic()
        loop, name, kind = self.loop, self._node.resolve_service_name, self._config.kind
        if loop.fault:
            steps = [
                f"Make sure that nobody and nothing is within the {kind}'s reach.",
                *self._topics.robot.recovery(),
                *[f"dt-rl call {name('rearm')}"] * loop.faults.guard_is_latched,
                f"dt-rl call {name('resume')}  (a std_srvs/srv/Trigger)",
            ]
            listed = "".join(f"\n  {number}. {step}" for number, step in enumerate(steps, 1))
            return (
                f"the {kind} is stopped: {loop.fault.cause}. What was learned is kept. "
                f"To go on:{listed}"
            )
        if time.monotonic() > self._waiting_since + WAIT_NOTICE:
            return f"waiting to move: {env.waiting}"
        pad_warning = self._teleop[1].warning if self._teleop else ""
        return loop.notice or pad_warning or self._topics.robot.warning()

    def figures(self) -> dict[str, object]:
        """Return the control loop's state and the driver's speed scaling, for /diagnostics."""
        return {
            "robot": STATE_NAMES.get(self.loop.state, "stopped"),
            "speed_scaling": self._topics.robot.speed_scaling,
        }

    def _tick(self) -> None:
        # Read first, so that a stall of this process does not make the driver or the guard look
        # silent.
        self._topics.catch_up()
        self._guard.take_all()
        if self._teleop:
            env, pad = self._teleop
            action = pad.action if self.loop.is_paused else None
            env.runner.task.buttons, env.pad_trouble = pad.buttons, pad.trouble
            self.loop.held = pad.holds
            self.loop.jog = None if action is None else env.commander(action)
        now = time.monotonic()
        elapsed, self._last_tick = now - (self._last_tick or now), now
        command = self.loop.tick(elapsed)
        if self.loop.started and not self._announced:
            self._announced = True
            for note in self._topics.robot.unchecked():
                logger.info(f"note: {note}")
        # Publish the heartbeat before the command, so that the guard knows of every command that it
        # may have to brake from.
        self._heartbeat.velocities = array("d", command or ())
        if self._config.takes_positions:
            self._heartbeat.positions = array("d", self.loop.setpoint if command else ())
        self._heartbeats.publish(self._heartbeat)
        if command:
            self._commands.send(command, self.loop.setpoint)
        if self.loop.started:
            self._topics.drop_held_command(self.loop.is_stalled)
        if time.monotonic() > self._last_survey + (SURVEY_EVERY if command else SILENT_SURVEYS):
            self._last_survey = time.monotonic()
            self._topics.survey()

    def _on_guard(self, message: msg.GuardState) -> None:
        objection = message.objection
        if message.command_topic != self._topics.command_topic:
            objection = (
                f"the guard would stop {message.command_topic}, not {self._topics.command_topic}; "
                "give it the env node's robot settings"
            )
        self.loop.faults.on_guard(objection, time.monotonic())

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.loop.halt(PAUSE)
        return Trigger.Response(success=True, message="stopping")

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self.loop.fault:
            return Trigger.Response(success=True, message="the robot is not stopped")
        self._topics.ask_again()  # Another controller may have been loaded during the stop.
        refusal = self.loop.resume()
        return Trigger.Response(success=not refusal, message=refusal or "the robot will move")
