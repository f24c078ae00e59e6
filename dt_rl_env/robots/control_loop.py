"""Flies a real robot: decides at each tick of its rate whether, and how, it may move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from math import inf
from typing import ClassVar

from dt_rl_core.records import Floats
from dt_rl_env.robots.robot import DriverRobot
from dt_rl_env.robots.safety import SILENCE, SafetyFilter, Vector, braking_time
from dt_rl_env.robots.tracking import Tracking

AGENT_GRACE = 0.1  # seconds past δt
STANDING = 0.5  # seconds without motion of its own, before a robot is taken over


class Phase(Enum):
    IDLE = "idle"
    HOMING = "resetting"
    READY = "ready"
    RUNNING = "running"


class Pilot(ABC):
    """The `Machine` of the real-time pacing. A subclass is also what its task sees of the robot."""

    suspects: ClassVar[str]  # what to check when it does not move as commanded

    def __init__(
        self, driver: DriverRobot, safety: SafetyFilter, dt: float, clock: Callable[[], float]
    ) -> None:
        self.phase = Phase.IDLE
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # why it has not started; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self._driver, self._robot, self._clock = driver, driver.robot, clock
        self._safety, self._tracking = safety, Tracking(driver.axes, driver.tolerances)
        self.fault_delay = 1.25 * driver.tolerances.repeat_time  # the slowest fault to show
        self._patience = dt + AGENT_GRACE
        self._guard_time, self._guard_objection = -inf, ""
        self.started = self._wants_home = False
        self._last_tick = self._last_motion = self._set_off = self._deadline = clock()
        self._wanted: Vector = self._safety.command
        self._state_time = self._moved_unasked = -inf
        self._stalled = (
            f"the {self._robot.kind} is commanded but does not move: "
            "its data are frozen, or it is halted"
        )

    @abstractmethod
    def _out_of_bounds(self) -> str:
        """Which limit it has gone past, or else empty."""

    @abstractmethod
    def _hesitation(self) -> str:
        """Why a reset should wait for the operator, or else empty."""

    @abstractmethod
    def _homeward(self, now: float) -> Vector:
        """The velocities of a reset that began at `_set_off`. It ends by making the phase READY."""

    def _begin(self) -> None:
        self.phase, self._wants_home, self.notice = Phase.RUNNING, False, ""
        self._wanted, self._deadline = self._robot.velocities(()), self._clock() + self._patience

    # What the pacing sees.

    @property
    def ready(self) -> bool:
        return self.phase is Phase.READY

    @property
    def running(self) -> bool:
        return self.phase is Phase.RUNNING

    def prepare(self) -> None:
        self.phase, self._wants_home = Phase.IDLE, True

    def engage(self, action: Floats) -> None:
        self._wanted = self._robot.velocities(action.tolist())
        self._deadline = self._clock() + self._patience

    @property
    def state_age(self) -> float:
        return self._driver.state_age(self._clock())

    def release(self) -> bool:
        self.phase, self._wants_home = Phase.IDLE, False
        if doubtful := self._tracking.doubtful:
            self.notice = (
                "the robot's data seemed frozen as its episode ended, so that is discarded"
            )
        return not doubtful

    # What the operator and the guard do.

    def halt(self, fault: str) -> None:
        self.phase, self.fault = Phase.IDLE, self.fault or fault

    def resume(self) -> str:
        """Empty, or why not."""
        if not (blocker := self._blocker(self._clock())):
            self.fault = ""
            self._tracking.restart()
        return blocker

    def on_guard(self, objection: str) -> None:
        self._guard_time, self._guard_objection = self._clock(), objection

    @property
    def at_rest(self) -> bool:
        return not any(self._safety.command)

    def tick(self) -> Vector | None:
        """The command to send. None until the robot is ours: even a zero could fight its owner."""
        now = self._clock()
        elapsed, self._last_tick = now - self._last_tick, now
        share = (self._driver.speed_scaling or 100) / 100
        self._tracking.on_command(self._safety.command, share, now)
        if elapsed > SILENCE and not self.at_rest:
            self.halt(f"the env node stalled for {elapsed:.2f} s")
            return self._safety.stop(braking_time(elapsed))
        self._supervise(now)
        if self.phase is Phase.HOMING:
            self._wanted = self._homeward(now)
        if self.phase in (Phase.HOMING, Phase.RUNNING):
            # After a late tick the wish still ramps by little; braking makes up for lost time.
            seconds = min(elapsed, 2 / self._robot.rate)
            self._safety.limit(self._wanted, self._driver.position, seconds)
        else:
            self._safety.stop(elapsed)
        if not self.at_rest:
            self._last_motion = now
        return self._safety.command if self.started else None

    def _supervise(self, now: float) -> None:
        blocker, misbehaviour = self._blocker(now), self._misbehaviour(now)
        if not self.started:
            if now - self._moved_unasked < STANDING:
                blocker = blocker or f"the {self._robot.kind} is moving by itself; stop it"
            self.waiting = blocker or self._driver.pending
        elif blocker and self.fault == self._stalled:
            self.fault = blocker  # the cause comes later than its effect
        if self.started and (blocker or misbehaviour):
            self.halt(blocker if blocker and misbehaviour in ("", self._stalled) else misbehaviour)
        elif self.running and now > self._deadline:
            self.phase, self.notice = (
                Phase.IDLE,
                "the agent fell silent, so its episode is discarded",
            )
        elif self.phase is Phase.IDLE and self._wants_home and not (blocker or self.fault):
            self._start_reset(now)

    def _start_reset(self, now: float) -> None:
        if not self.at_rest or self._driver.pending or self._driver.mismatch():
            return
        if hesitation := self._hesitation():
            self.halt(hesitation)
        else:
            self.started, self.waiting, self.phase, self._set_off = True, "", Phase.HOMING, now

    def _blocker(self, now: float) -> str:
        if now - self._guard_time > SILENCE:
            return "guard_node is not there; start it in this namespace, on the driver's host"
        return next(iter(self._driver.problems(now)), self._guard_objection)

    def _misbehaviour(self, now: float) -> str:
        """What a new state shows. A driver that has lost its robot repeats the last values."""
        driver, tracking = self._driver, self._tracking
        if driver.state_time == self._state_time:
            return ""
        self._state_time = driver.state_time
        tracking.on_state(driver.travel, self.at_rest)
        if tracking.disobedience:
            self._moved_unasked = now
        if self.fault or not self.started:  # it may be jogged, or carried
            return ""
        if violation := self._out_of_bounds():
            return violation
        if tracking.disobedience:
            return f"{tracking.disobedience}; check {self.suspects}"
        return self._stalled if tracking.stalled or (self.running and tracking.frozen) else ""
