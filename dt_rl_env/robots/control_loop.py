"""The robot's control loop. Each tick checks for faults, limits the task's command and returns it.

It stands between every task and every robot. The modes differ only in who ticks it: `RobotEnv`
for a robot in this process, and `ControlLink`'s timer for one behind a driver.
"""

import time
from collections.abc import Callable
from enum import Enum
from math import inf

from dt_rl_env.robots.driver import DriverRobot
from dt_rl_env.robots.faults import FaultDetector
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.homing import Homing
from dt_rl_env.robots.motion_log import MotionLog
from dt_rl_env.robots.robot import Command, Robot, RobotState, Vector
from dt_rl_env.robots.safety import SILENCE, braking_time
from dt_rl_env.robots.setpoint import HOLD, advanced

AGENT_GRACE = 0.1  # seconds past δt, after which an agent counts as silent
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
    is placed at its start and has no driver to fail, so it needs no `prepare` and has no `faults`.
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
        self.setpoint: Vector = ()  # of a driver that takes positions, while we hold it
        self.faults = FaultDetector(robot, self.safety) if isinstance(robot, DriverRobot) else None
        self.started = not self.faults  # whether the robot is ours to command
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # why it has not started; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self._homing = (
            Homing(robot.config, speed_limit) if isinstance(robot.config, JointsConfig) else None
        )
        self._clock, self._patience = clock, dt + AGENT_GRACE
        self._commander: Commander | None = None
        self.jog: Commander | None = None  # a person's commands, which count only in a pause
        self._wants_reset = self._asked = False
        self._last_motion = self._reset_began = clock()
        self._deadline = inf
        self._takes_positions = bool(self.faults) and robot.config.takes_positions

    @property
    def ready(self) -> bool:
        """Whether the robot stands at its start, after `prepare`."""
        return self.phase is Phase.READY

    @property
    def running(self) -> bool:
        """True from `begin` until `end`, or a fault."""
        return self.phase is Phase.RUNNING

    @property
    def at_rest(self) -> bool:
        """Whether the last command was zero."""
        return not any(self.safety.command)

    @property
    def _is_jogging(self) -> bool:
        return bool(self.jog) and self.started and self.fault == PAUSED

    @property
    def state_age(self) -> float:
        """Seconds since the robot's newest state was measured."""
        return self.robot.state_age(self._clock()) if isinstance(self.robot, DriverRobot) else 0.0

    def tick(self, elapsed: float) -> Vector | None:
        """The velocities to send, `elapsed` seconds after the last tick.

        None until the robot is ours: even a zero could fight its owner. A driver that takes
        positions is sent `setpoint`, and nothing while a fault stands and the arm is at rest.
        """
        if not self.faults:
            return self._sent(self._filtered(elapsed), elapsed)
        began, before = self._clock(), self.safety.command
        self.faults.on_command(before, began)
        if elapsed <= SILENCE or not any(before):
            self._check_faults(self.faults)
            command = self._filtered(elapsed)
        # The task's `command` may have been slow too. Either way the guard has been braking.
        if (silence := elapsed + self._clock() - began) > SILENCE and any(before):
            self.halt(f"the env node stalled for {silence:.2f} s")
            self.safety.command = before
            if self._takes_positions:
                self._let_go()
            return self._sent(self.safety.stop(braking_time(silence)), elapsed)
        if not self.at_rest:
            self._last_motion = self._clock()
            if self._homing:
                self._homing.trust(self.robot.position)
        if self._takes_positions:
            self._move_setpoint()
        return self._sent(command, elapsed)

    def _filtered(self, elapsed: float) -> Vector:
        safety, position = self.safety, self.setpoint or self.robot.position
        # After a late tick the speed still rises by little; braking makes up for lost time.
        seconds = min(elapsed, 2 / self.robot.config.rate)
        if self.phase is Phase.RUNNING and self._commander:
            desired = safety.desired_velocity(self._commander(self.robot.state()), position)
            command, log = safety.limit(desired, position, seconds), self.log
            log.followed += 1
            log.limited += command != desired
            log.overridden += safety.overrode
            return command
        if self._is_jogging and self.jog:
            desired = safety.desired_velocity(self.jog(self.robot.state()), position)
            fastest = max(map(abs, desired)) / getattr(self.robot.config, "reset_speed", inf)
            return safety.limit([speed / max(1, fastest) for speed in desired], position, seconds)
        if self.phase is Phase.HOMING and (homeward := self._reset_velocity()):
            return safety.limit(homeward, position, seconds)
        return safety.stop(elapsed)

    def _sent(self, command: Vector, elapsed: float) -> Vector | None:
        if not self.started or (self._takes_positions and not self.setpoint):
            self.log.time += elapsed
            return None
        self.log.tick(elapsed, command, self.setpoint)
        return command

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
        if not self.faults:  # it has just been placed, at rest
            self.safety, before = self.robot.make_filter(), self.safety
            self.safety.speed_limit = before.speed_limit

    def follow(self, commander: Commander) -> None:
        """From the next tick on, the robot follows these commands."""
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
        self.phase, self.fault = Phase.IDLE, self.fault or fault

    def shut_down(self) -> None:
        """Stops the robot for good."""
        self.phase, self.fault = Phase.IDLE, ENDING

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

    def _discard(self, cause: str) -> None:
        self.phase, self.notice = Phase.IDLE, cause
        self.log.event("discard", cause)

    def _move_setpoint(self) -> None:
        """By one period however late the tick is, so that no step is a jump."""
        assert self.faults
        stopped = self.fault and self.at_rest and self._clock() - self._last_motion > HOLD
        if (stopped and not self._is_jogging) or self.faults.guard_has_it:
            self._let_go()
        elif self.setpoint:
            self.setpoint = advanced(self.setpoint, self.safety.command, 1 / self.robot.config.rate)

    def _let_go(self) -> None:
        """The controller holds its last pose. Ours would be stale once another has moved it."""
        self.setpoint, self.safety.command = (), self.robot.config.zeros

    def _check_faults(self, faults: FaultDetector) -> None:
        assert isinstance(self.robot, DriverRobot)
        now = self._clock()
        reported = faults.reported_fault(now)
        ours = self._is_jogging or not self.fault
        if self._is_jogging and self._takes_positions and not self.setpoint:
            self.setpoint = self.robot.position
        seen = faults.motion_fault(now, self.started and ours, self.running)
        if self.setpoint and ours:
            seen = seen or faults.off_its_setpoint(self.setpoint)
        if not self.started:
            reported = reported or faults.moving_by_itself(now)
            self.waiting = reported or self.robot.pending
        elif reported and self.fault == faults.stalled:
            self.fault = reported  # the cause comes later than its effect
            self.log.event("fault", reported)
        if self.started and (reported or seen):
            self.halt(reported if reported and seen in ("", faults.stalled) else seen)
        elif self.running and now > self._deadline:
            self._discard("the agent fell silent, so its episode is discarded")
        elif self.phase is Phase.IDLE and self._wants_reset and not (reported or self.fault):
            self._start_reset(self.robot)

    def _start_reset(self, robot: DriverRobot) -> None:
        if not self.at_rest or robot.pending or robot.mismatch():
            return
        if self._takes_positions and not (self.setpoint or robot.has_settled(self._last_motion)):
            return
        if self._homing and (question := self._homing.needs_confirmation(robot.position)):
            self._asked = True
            self.halt(question, "pause")
            return
        if not self.started:
            self.safety.restart(robot.position)
        if self._takes_positions and not self.setpoint:
            self.setpoint = robot.position
        self.started, self.waiting = True, ""
        self.phase, self._reset_began = Phase.HOMING, self._clock()

    def _reset_velocity(self) -> Vector | None:
        robot, desired = self.robot, self.robot.config.zeros
        assert isinstance(robot, DriverRobot)
        if self._homing:
            if fault := self._homing.overdue(robot.position, self._clock() - self._reset_began):
                self.halt(fault)
                return None
            desired = list(self._homing.velocity(self.setpoint or robot.position))
        if not any(desired) and self.at_rest and robot.has_settled(self._last_motion):
            self.phase = Phase.READY
        return desired
