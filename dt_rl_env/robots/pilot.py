"""Flies a real robot: decides at each tick of its rate whether, and how, it may move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from math import inf
from typing import ClassVar

from dt_rl_core.records import Floats
from dt_rl_env.robots.motion import SILENCE, Filter, Vector, braking_time, gap
from dt_rl_env.robots.view import View

AGENT_GRACE = 0.1  # seconds past δt


class Phase(Enum):
    IDLE = "idle"
    HOMING = "resetting"
    READY = "ready"
    RUNNING = "running"


class Pilot(ABC):
    """The `Machine` of the real-time pacing. A subclass is also what its task sees of the robot."""

    # Commanded this far, for this many seconds, and not moved by this much, is frozen or blocked.
    unanswered_travel: ClassVar[float]
    unanswered_time: ClassVar[float]
    moved: ClassVar[float]

    def __init__(self, driver: View, safety: Filter, dt: float, clock: Callable[[], float]) -> None:
        self.phase = Phase.IDLE
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # why it has not started; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self._driver, self._robot, self._clock = driver, driver.robot, clock
        self._safety, self.fault_delay = safety, driver.robot.fault_delay
        self._patience = dt + AGENT_GRACE
        self._guard_time, self._guard_objection = -inf, ""
        self._started = self._wants_home = False
        self._last_tick = self._last_motion = self._set_off = self._deadline = clock()
        self._wanted: Vector = self._safety.command
        self._travel: list[float] = []
        self._anchor(self._last_tick)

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

    def release(self) -> None:
        self.phase, self._wants_home = Phase.IDLE, False

    # What the operator and the guard do.

    def halt(self, fault: str) -> None:
        self.phase, self.fault = Phase.IDLE, self.fault or fault

    def resume(self) -> str:
        """Empty, or why not."""
        if not (blocker := self._blocker(self._clock())):
            self.fault = ""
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
        if elapsed > SILENCE and not self.at_rest:
            self.halt(f"the env node stalled for {elapsed:.2f} s")
            return self._safety.stop(braking_time(elapsed))
        self._supervise(now, elapsed)
        if self.phase is Phase.HOMING:
            self._wanted = self._homeward(now)
        if self.phase in (Phase.HOMING, Phase.RUNNING):
            # After a late tick the wish still ramps by little; braking makes up for lost time.
            seconds = min(elapsed, 2 / self._robot.rate)
            self._safety.follow(self._wanted, self._driver.position, seconds)
        else:
            self._safety.stop(elapsed)
        if not self.at_rest:
            self._last_motion = now
        return self._safety.command if self._started else None

    def _supervise(self, now: float, elapsed: float) -> None:
        blocker = self._blocker(now)
        self.waiting = "" if self._started else blocker
        if self._started and (blocker := blocker or self._unanswered(now, elapsed)):
            self.halt(blocker)
        elif self.running and now > self._deadline:
            self.phase, self.notice = (
                Phase.IDLE,
                "the agent fell silent, so its episode is discarded",
            )
        elif self.phase is Phase.IDLE and self._wants_home and not (blocker or self.fault):
            self._start_reset(now)

    def _start_reset(self, now: float) -> None:
        if not self.at_rest:
            return
        if hesitation := self._hesitation():
            self.halt(hesitation)
        else:
            self._started, self.phase, self._set_off = True, Phase.HOMING, now

    def _blocker(self, now: float) -> str:
        if now - self._guard_time > SILENCE:
            return "guard_node is not there; start it in this namespace, on the driver's host"
        return next(iter(self._driver.problems(now)), self._guard_objection)

    def _unanswered(self, now: float, elapsed: float) -> str:
        """A driver that has lost its robot repeats the last values, with fresh stamps."""
        if gap(self._driver.position, self._anchor_position) > self.moved or self.at_rest:
            self._anchor(now)
            return ""
        share = elapsed * (self._driver.speed_scaling or 100) / 100
        self._travel = [
            so_far + speed * share
            for so_far, speed in zip(self._travel, self._safety.command, strict=True)
        ]
        if (
            max(map(abs, self._travel)) > self.unanswered_travel
            and now - self._anchor_time > self.unanswered_time
        ):
            return (
                f"the {self._robot.kind} is commanded but does not move: "
                "its data are frozen, or it is halted"
            )
        return ""

    def _anchor(self, now: float) -> None:
        self._anchor_position, self._anchor_time = self._driver.position, now
        self._travel = self._robot.velocities(())
