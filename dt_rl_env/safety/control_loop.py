"""The robot's control loop. Each tick checks for faults, limits the task's command and returns it.

It stands between every task and every robot. The modes differ only in who ticks it: `RobotEnv`
for a robot in this process, and `ControlLink`'s timer for one behind a driver.
"""

import time
from collections.abc import Callable
from enum import Enum
from math import inf
from operator import add

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.homing import ArmHoming
from dt_rl_env.robots.arm.model import InFlight
from dt_rl_env.robots.filter import SILENCE, braking_time
from dt_rl_env.robots.robot import Command, Robot, RobotState, SimulatedRobot, Vector
from dt_rl_env.robots.state import DriverState
from dt_rl_env.safety.faults import FaultDetector
from dt_rl_env.safety.motion_log import MotionLog
from dt_rl_env.safety.output import DriverOutput

AGENT_GRACE = 0.1  # seconds past δt, after which an agent counts as silent
SINKING = 0.3  # seconds for which the first setpoint is held, before its offset is measured
ENDING, PAUSED = "the run is ending", "the operator paused it"

Commander = Callable[[RobotState], Command]  # the task's `command`, with the action bound to it


class Phase(Enum):
    """What the robot is doing."""

    IDLE = "idle"
    HOMING = "resetting"
    READY = "ready"
    RUNNING = "running"


class ControlLoop:
    """Owns a robot's safety: its phases, its faults, its homing and its filter.

    An episode is `prepare`, `begin`, `follow` for each action, and `end`. A robot in this process
    is placed at its start and has no driver to fail, so it needs no `prepare`, and has neither
    `faults` nor an `output`. Whenever nobody is in command, the loop brakes and holds.
    """

    def __init__(
        self,
        robot: Robot,
        dt: float,
        clock: Callable[[], float] = time.monotonic,
        speed_limit: float = 1.0,
    ) -> None:
        self.robot, self.safety, self.phase = robot, robot.make_filter(), Phase.IDLE
        self.safety.speed_limit, self.log = speed_limit, MotionLog(robot)
        self.faults = FaultDetector(robot, self.safety) if isinstance(robot, DriverState) else None
        self.output = DriverOutput(robot, clock) if isinstance(robot, DriverState) else None
        self.started = not self.faults  # whether the robot is ours to command
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # what holds up the next episode; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self.held = False  # a pad says that nobody is in command, whatever the last action was
        self.jog: Commander | None = None  # a person's commands, which count only in a pause
        arm = robot.config if isinstance(robot.config, ArmConfig) else None
        self._homing = ArmHoming(arm, speed_limit) if arm else None
        self._joint_models = arm.joint_models if arm and arm.model else []
        self._in_flight, self._zeros = InFlight(self._joint_models), robot.config.zeros
        self._stream = self.output.stream if self.output else None
        self._clock, self._patience = clock, dt + AGENT_GRACE
        self._commander: Commander | None = None
        self._wants_reset = self._asked = False
        self._reset_began, self._deadline = clock(), inf

    @property
    def setpoint(self) -> Vector:
        """What goes with a tick's command to a driver that takes positions."""
        return self._stream.for_driver() if self._stream else ()

    @property
    def ready(self) -> bool:
        """Whether the robot stands at its start, after `prepare`."""
        return self.phase is Phase.READY and not self.waiting

    @property
    def running(self) -> bool:
        """True from `begin` until `end`, or a fault."""
        return self.phase is Phase.RUNNING

    @property
    def at_rest(self) -> bool:
        """Whether the last command was zero."""
        return not any(self.safety.command)

    @property
    def state_age(self) -> float:
        """Seconds since the robot's newest state was measured."""
        return self.robot.state_age(self._clock()) if isinstance(self.robot, DriverState) else 0.0

    @property
    def _is_following(self) -> bool:
        return self.phase is Phase.RUNNING and bool(self._commander) and not self.held

    @property
    def _is_jogging(self) -> bool:
        return bool(self.jog) and self.started and self.fault == PAUSED

    @property
    def _is_sinking(self) -> bool:
        """Whether the arm may still be sinking, by its sag, under its first setpoint."""
        return bool(self._stream and not self._stream.knows_offset)

    def tick(self, elapsed: float) -> Vector | None:
        """Return the velocities to send, `elapsed` seconds after the last tick, if any."""
        robot, before = self.robot, self.safety.command
        if not isinstance(robot, DriverState):
            if self._joint_models:
                self._in_flight.advance(before, elapsed)
            self.log.tick(elapsed, command := self._filtered(elapsed))
            return command
        faults, output, began = self.faults, self.output, self._clock()
        assert faults and output
        faults.on_command(before, began)
        if self._joint_models:
            self._in_flight.advance(robot.at_slider(before), elapsed)
        if elapsed <= SILENCE or not any(before):
            self._check_faults(robot, faults, output)
            self._filtered(elapsed)
        # The task's `command` may have been slow too. Either way the guard has been braking.
        if (silence := elapsed + self._clock() - began) > SILENCE and any(before):
            self.halt(f"the env node stalled for {silence:.2f} s")
            self.safety.command = before
            self.safety.stop(braking_time(silence))
            output.after_stall()
        if faults.guard_has_it:
            output.leave_setpoint()
        return self._send(robot, output, elapsed, setting_off=not any(before))

    def _filtered(self, elapsed: float) -> Vector:
        """Return the safe command for whoever is in command, or else the next one of a stop."""
        safety, (pose, setpoint) = self.safety, self._pose_and_setpoint()
        safety.resetting = self.phase is Phase.HOMING
        # After a late tick the speed still rises by little; braking makes up for lost time.
        seconds = min(elapsed, 2 / self.robot.config.rate)
        if self._commander and self._is_following:
            desired = safety.desired_velocity(self._commander(self.robot.state()), pose, setpoint)
            command, log = safety.limit(desired, pose, seconds), self.log
            log.followed += 1
            log.limited += command != desired
            log.overridden += safety.overrode
            return command
        if self.jog and self._is_jogging and self._may_jog():
            desired = safety.desired_velocity(self.jog(self.robot.state()), pose, setpoint)
            fastest = max(map(abs, desired)) / getattr(self.robot.config, "reset_speed", inf)
            return safety.limit([speed / max(1, fastest) for speed in desired], pose, seconds)
        if self.phase is Phase.HOMING and any(homeward := self._reset_velocity(setpoint or pose)):
            if not any(command := safety.limit(homeward, pose, seconds)):
                self.waiting = "the safety filter allows no motion toward the start pose"
            return command
        return safety.stop(elapsed)

    def _pose_and_setpoint(self) -> tuple[Vector, Vector]:
        """Return where the commands so far will leave the robot, and any setpoint that it has."""
        if self._stream and self._stream.setpoint:
            return self._stream.expected, self._stream.setpoint
        robot = self.robot
        if not self._joint_models:
            return robot.position, ()
        pose = list(map(add, robot.position, self._in_flight.travel))
        return pose, robot.setpoint if isinstance(robot, SimulatedRobot) else ()

    def stopping_pose(self) -> Vector:
        """Return where an arm comes to rest if it brakes now."""
        speeds = self.safety.command
        seconds = max(map(abs, speeds)) / self.robot.config.stop_acceleration
        pose = self._pose_and_setpoint()[0]
        return [at + speed * seconds / 2 for at, speed in zip(pose, speeds, strict=False)]

    # An episode.

    def prepare(self, start: Vector | None) -> None:
        """Brings the robot to `start` as soon as it may move. With None it only comes to rest."""
        self.phase, self._wants_reset = Phase.IDLE, True
        if self._homing:
            self._homing.start = start

    def begin(self) -> None:
        """Starts the episode. The robot stands still until the first action."""
        self.phase, self._wants_reset, self.notice = Phase.RUNNING, False, ""
        self._commander, self._deadline = None, self._clock() + self._patience
        self.robot.tare()
        if not self.faults:  # it has just been placed, at rest
            self.safety, before = self.robot.make_filter(), self.safety
            self.safety.speed_limit = before.speed_limit
            self._in_flight = InFlight(self._joint_models)

    def follow(self, commander: Commander | None) -> None:
        """Follow these commands from the next tick on. With None, brake and hold."""
        self._commander, self._deadline = commander, self._clock() + self._patience

    def end(self) -> bool:
        """Ends the episode, and says whether its last states can be trusted."""
        doubtful = bool(self.running and self.faults and self.faults.tracking.doubtful)
        self.phase, self._wants_reset = Phase.IDLE, False
        if doubtful:
            self._discard(
                "the robot's data seemed frozen as its episode ended, so that is discarded"
            )
        return not doubtful

    # The operator.

    def halt(self, fault: str, kind: str = "fault") -> None:
        """Stops the robot until `resume`. The first fault is the one that is kept."""
        if self._is_jogging and kind == "fault":
            self.fault = ""
        if not self.fault:
            self.log.event(kind, fault)
        self._stop(self.fault or fault)

    def shut_down(self) -> None:
        """Stops the robot for good."""
        self._stop(ENDING)

    def resume(self) -> str:
        """Clears the fault. Returns why it cannot, or else empty."""
        assert self.faults
        if self.fault == ENDING:
            return ENDING
        if refusal := self.faults.reported_fault(self._clock()):
            return refusal
        if self.fault and (self.started or self._asked):  # consent is never given in advance
            self.safety.restart(self.robot.position)
            if self._homing:
                self._homing.trust(self.robot.position)
        self.log.event("resume", f"the operator resumed after: {self.fault}")
        self.fault = ""
        self.faults.tracking.restart()
        return ""

    # Only behind a driver.

    def _stop(self, fault: str) -> None:
        self.phase, self.fault = Phase.IDLE, fault
        if self.output:
            self.output.is_stopping = True

    def _discard(self, cause: str) -> None:
        self.phase, self.notice = Phase.IDLE, cause
        self.log.event("discard", cause)

    def _send(
        self, robot: DriverState, output: DriverOutput, elapsed: float, setting_off: bool
    ) -> Vector | None:
        """Hand the filter's command to the output, and return what goes out."""
        if output.lacks_setpoint:
            self.safety.command = self._zeros
        command: Vector = self.safety.command
        if any(command):
            output.move(command, setting_off, self._in_flight.travel or self._zeros)
            if self._homing:
                self._homing.trust(robot.position)
        elif self._is_following or self.phase is Phase.HOMING:
            output.is_silent = False
        else:
            output.come_to_rest(let_go=bool(self.fault) and not self._is_jogging)
        if not self.started or output.lacks_setpoint:
            self.log.time += elapsed
            return None
        if self._stream:  # The speed slider would slow the arm, and leave it behind its setpoint.
            command = robot.at_slider(command)
        self.log.tick(elapsed, command, output.setpoint)
        return command if output.may_send() else None

    def _may_jog(self) -> bool:
        """Return whether a jog may go on, or begin. It takes up the setpoint where needed."""
        robot, output = self.robot, self.output
        assert isinstance(robot, DriverState) and output
        if output.is_silent and robot.pending:
            return False
        if output.lacks_setpoint and output.has_settled():
            output.take_setpoint()
        return not output.lacks_setpoint

    def _check_faults(
        self, robot: DriverState, faults: FaultDetector, output: DriverOutput
    ) -> None:
        now, ours = self._clock(), self.started and (self._is_jogging or not self.fault)
        reported = faults.reported_fault(now)
        seen = faults.motion_fault(now, ours and not self._is_sinking, self.running)
        if ours and self._stream and self._stream.setpoint:
            behind = self._stream.tracking_fault(self._in_flight.travel or self._zeros)
            output.held_back |= bool(behind) or faults.tracking.stalled or faults.tracking.stuck
            seen = seen or behind
        self.waiting = robot.pending if self._wants_reset else ""
        if not self.started:
            reported = reported or faults.moving_by_itself(now)
            self.waiting = reported or robot.pending
        elif reported and self.fault == faults.stalled:
            self.fault = reported  # the cause comes later than its effect
            self.log.event("fault", reported)
        if self.started and (reported or seen):
            self.halt(reported if reported and seen in ("", faults.stalled) else seen)
        elif self.running and now > self._deadline:
            self._discard("the agent fell silent, so its episode is discarded")
        elif self.phase is Phase.IDLE and self._wants_reset and not (self.waiting or self.fault):
            self._start_reset(robot, output)

    def _start_reset(self, robot: DriverState, output: DriverOutput) -> None:
        unsettled = output.lacks_setpoint and not output.has_settled()
        if unsettled or output.is_stopping or not self.at_rest:
            self._wait_for_rest(robot)
            return
        if self._homing and (question := self._homing.needs_confirmation(robot.position)):
            self._asked = True
            self.halt(question, "pause")
            return
        if not self.started:
            self.safety.restart(robot.position)
        if output.lacks_setpoint:
            output.take_setpoint()
        if self._homing:
            self._homing.begin()
        self.started, self.phase, self._reset_began = True, Phase.HOMING, self._clock()

    def _reset_velocity(self, pose: Vector) -> Vector:
        """Return the desired velocity toward the start pose, and end the reset at rest there."""
        robot, output, seconds = self.robot, self.output, self._clock() - self._reset_began
        assert isinstance(robot, DriverState) and self.faults and output
        if self._homing and (fault := self._homing.overdue(robot.position, seconds)):
            self.halt(fault)
        elif self._stream and self._is_sinking:
            self._wait_for_rest(robot)
            if output.has_settled(SINKING):
                self._stream.measure_offset()
                self.faults.tracking.restart()
        elif self._homing and any(desired := self._homing.velocity(pose, seconds)):
            return desired
        elif self.at_rest and output.has_settled():
            self.phase = Phase.READY
        else:
            self._wait_for_rest(robot)
        return self._zeros

    def _wait_for_rest(self, robot: DriverState) -> None:
        self.waiting = f"the {robot.config.kind} has not come to rest{robot.noise_advice}"
