"""The env node's link to a robot: the pilot's timer, the guard and the operator's services."""

import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from dt_rl_core.errors import InputError
from dt_rl_core.process import say_aside
from dt_rl_core.ros.node import FIRST_NOTICE, EagerReader, Spinner
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.ros.guard_node import LATCHED
from dt_rl_env.ros.ros_arm import RosArm
from dt_rl_env.ros.ros_base import RosBase
from dt_rl_env.ros.ros_robot import COMMANDS, ZEROS_FOR, Commands, RosRobot
from dt_rl_msgs import msg

SURVEY_EVERY, FIRST_SURVEYS = 0.5, 0.1  # seconds: once the robot is ours, and until then


def listen_to(node: Node, robot: JointsConfig | DiffDriveConfig) -> RosRobot:
    return RosArm(node, robot) if isinstance(robot, JointsConfig) else RosBase(node, robot)


class ControlLink:
    def __init__(self, spinner: Spinner, robot: JointsConfig | DiffDriveConfig, dt: float) -> None:
        self._spinner, self._robot, node = spinner, robot, spinner.node
        self._driver = listen_to(node, robot)
        self.pilot = self._driver.pilot(dt)
        self._born, self._next_survey = time.monotonic(), 0.0
        self._guard_latched = self._announced = False
        self._commands = Commands(node, robot)
        self._heartbeats = node.create_publisher(msg.Heartbeat, "heartbeat", COMMANDS)
        guard = node.create_subscription(msg.GuardState, "guard_state", self._on_guard, COMMANDS)
        self._guard = EagerReader(spinner, guard)
        node.create_service(Trigger, "pause", self._on_pause)
        node.create_service(Trigger, "resume", self._on_resume)
        node.create_timer(1 / robot.rate, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """However the block ends, the robot is brought to rest first."""
        try:
            yield
        finally:
            self.pilot.halt("the run is ending")
            while not self.pilot.at_rest:  # without the executor, which may be what failed
                time.sleep(1 / self._robot.rate)
                self._tick()
            self._spinner.spin_for(ZEROS_FOR, lambda: False)
            self._commands.flush()

    def catch_up(self) -> None:
        self._driver.catch_up()

    def refuse_mismatch(self) -> None:
        """No operator can mend the wrong robot or controller, so that ends the run."""
        if mismatch := self._driver.view.mismatch():
            raise InputError(mismatch)

    def trouble(self) -> str:
        """What an operator should know or do, or else empty."""
        pilot, name, kind = self.pilot, self._spinner.node.resolve_service_name, self._robot.kind
        if pilot.fault:
            steps = [
                f"Make sure that nobody and nothing is within the {kind}'s reach.",
                *self._driver.view.recovery(),
                *([f"dt-rl call {name('rearm')}"] if self._guard_latched else []),
                f"dt-rl call {name('resume')}  (a std_srvs/srv/Trigger)",
            ]
            listed = "".join(f"\n  {number}. {step}" for number, step in enumerate(steps, 1))
            return (
                f"the {kind} is stopped: {pilot.fault}. What was learned is kept. To go on:{listed}"
            )
        if pilot.waiting and time.monotonic() > self._born + FIRST_NOTICE:
            return f"waiting to move: {pilot.waiting}"
        return pilot.notice or self._driver.view.warning()

    def figures(self) -> dict[str, object]:
        phase = "stopped" if self.pilot.fault else self.pilot.phase.value
        return {"robot": phase, "speed_scaling": self._driver.view.speed_scaling}

    def _tick(self) -> None:
        self._driver.catch_up()  # so that our own stall is not blamed on them
        self._guard.take_all()
        command = self.pilot.tick()
        if self.pilot.started and not self._announced:
            self._announced = True
            for note in self._driver.view.unchecked():
                say_aside(f"note: {note}")
        # The guard hears of a command first, so that it never misses one that it must undo.
        self._heartbeats.publish(msg.Heartbeat(velocities=array("d", command or ())))
        if command:
            self._commands.send(command)
        if time.monotonic() > self._next_survey:
            pause = SURVEY_EVERY if self.pilot.started else FIRST_SURVEYS
            self._next_survey = time.monotonic() + pause
            self._driver.survey()

    def _on_guard(self, message: msg.GuardState) -> None:
        objection, self._guard_latched = message.objection, message.objection == LATCHED
        if message.command_topic != self._driver.command_topic:
            objection = (
                f"the guard would stop {message.command_topic}, not {self._driver.command_topic}; "
                "give it the env node's robot settings"
            )
        self.pilot.on_guard(objection)

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.pilot.halt("the operator paused it")
        return Trigger.Response(success=True, message="stopping")

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self.pilot.fault:
            return Trigger.Response(success=True, message="the robot is not stopped")
        refusal = self.pilot.resume()
        return Trigger.Response(success=not refusal, message=refusal or "the robot will move")
