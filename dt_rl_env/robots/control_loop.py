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
from dt_rl_env.robots.robot import Command, Robot, RobotState, Vector
from dt_rl_env.robots.safety import SILENCE, braking_time

AGENT_GRACE = 0.1  # seconds past δt, after which an agent counts as silent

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
        self, robot: Robot, dt: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.robot, self.safety, self.phase = robot, robot.make_filter(), Phase.IDLE
        self.faults = FaultDetector(robot, self.safety) if isinstance(robot, DriverRobot) else None
        self.started = not self.faults  # whether the robot is ours to command
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # why it has not started; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self._homing = Homing(robot.config) if isinstance(robot.config, JointsConfig) else None
        self._clock, self._patience = clock, dt + AGENT_GRACE
        self._commander: Commander | None = None
        self._wants_reset = self._asked = False
        self._last_motion = self._reset_began = clock()
        self._deadline = inf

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
    def state_age(self) -> float:
        """Seconds since the robot's newest state was measured."""
        return self.robot.state_age(self._clock()) if isinstance(self.robot, DriverRobot) else 0.0

    def tick(self, elapsed: float) -> Vector | None:
        """The velocities to send, `elapsed` seconds after the last tick.

        None until the robot is ours: even a zero could fight its owner.
        """
        safety, position = self.safety, self.robot.position
        if self.faults:
            self.faults.on_command(safety.command, self._clock())
            if elapsed > SILENCE and not self.at_rest:
                self.halt(f"the env node stalled for {elapsed:.2f} s")
                return safety.stop(braking_time(elapsed))
            self._check_faults(self.faults)
        desired: Vector | None = None
        if self.phase is Phase.RUNNING and self._commander:
            desired = safety.desired_velocity(self._commander(self.robot.state()), position)
        elif self.phase is Phase.HOMING:
            desired = self._reset_velocity()
        if desired is None:
            safety.stop(elapsed)
        else:  # after a late tick the speed still rises by little; braking makes up for lost time
            safety.limit(desired, position, min(elapsed, 2 / self.robot.config.rate))
        if self.faults and not self.at_rest:
            self._last_motion = self._clock()
            if self._homing:
                self._homing.trust(position)
        return safety.command if self.started else None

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
            self.safety = self.robot.make_filter()

    def follow(self, commander: Commander) -> None:
        """From the next tick on, the robot follows these commands."""
        self._commander, self._deadline = commander, self._clock() + self._patience

    def end(self) -> bool:
        """Ends the episode, and says whether its last states can be trusted."""
        doubtful = bool(self.running and self.faults and self.faults.tracking.doubtful)
        self.phase, self._wants_reset = Phase.IDLE, False
        if doubtful:
            self.notice = (
                "the robot's data seemed frozen as its episode ended, so that is discarded"
            )
        return not doubtful

    # The operator.

    def halt(self, fault: str) -> None:
        """Stops the robot until `resume`. The first fault is the one that is kept."""
        self.phase, self.fault = Phase.IDLE, self.fault or fault

    def resume(self) -> str:
        """Clears the fault. Returns why it cannot, or else empty."""
        assert self.faults
        if refusal := self.faults.reported_fault(self._clock()):
            return refusal
        if self.fault and (self.started or self._asked):  # consent is never given in advance
            self.safety.restart(self.robot.position)
            if self._homing:
                self._homing.trust(self.robot.position)
        self.fault = ""
        self.faults.tracking.restart()
        return ""

    # Only behind a driver.

    def _check_faults(self, faults: FaultDetector) -> None:
        assert isinstance(self.robot, DriverRobot)
        now = self._clock()
        reported = faults.reported_fault(now)
        seen = faults.motion_fault(now, self.started and not self.fault, self.running)
        if not self.started:
            reported = reported or faults.moving_by_itself(now)
            self.waiting = reported or self.robot.pending
        elif reported and self.fault == faults.stalled:
            self.fault = reported  # the cause comes later than its effect
        if self.started and (reported or seen):
            self.halt(reported if reported and seen in ("", faults.stalled) else seen)
        elif self.running and now > self._deadline:
            self.phase = Phase.IDLE
            self.notice = "the agent fell silent, so its episode is discarded"
        elif self.phase is Phase.IDLE and self._wants_reset and not (reported or self.fault):
            self._start_reset(self.robot)

    def _start_reset(self, robot: DriverRobot) -> None:
        if not self.at_rest or robot.pending or robot.mismatch():
            return
        if self._homing and (question := self._homing.needs_confirmation(robot.position)):
            self._asked = True
            self.halt(question)
            return
        if not self.started:
            self.safety.restart(robot.position)
        self.started, self.waiting = True, ""
        self.phase, self._reset_began = Phase.HOMING, self._clock()

    def _reset_velocity(self) -> Vector | None:
        robot, desired = self.robot, self.robot.config.zeros
        assert isinstance(robot, DriverRobot)
        if self._homing:
            if fault := self._homing.overdue(robot.position, self._clock() - self._reset_began):
                self.halt(fault)
                return None
            desired = list(self._homing.velocity(robot.position))
        if not any(desired) and self.at_rest and robot.has_settled(self._last_motion):
            self.phase = Phase.READY
        return desired
