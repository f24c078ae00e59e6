"""Flies a real arm: decides at each tick of the driver's rate whether, and how, it may move."""

from collections.abc import Callable
from enum import Enum
from math import inf
from typing import Any

from dt_rl_core.records import Floats
from dt_rl_env.robots.driver_view import NEAR_HOME, DriverView
from dt_rl_env.robots.kinematics import Vector, gap
from dt_rl_env.robots.safety import SILENCE, SafetyFilter, braking_time

AGENT_GRACE = 0.1  # seconds past δt
AT_HOME, AT_REST = 0.002, 0.02  # rad, rad/s
HOMING_GAIN = 4.0  # 1/s
# Commanded this far, for this long, with no joint moving this much, is frozen or blocked.
UNANSWERED_TRAVEL, UNANSWERED_TIME, MOVED = 0.008, 0.1, 0.001


class Phase(Enum):
    IDLE = "idle"
    HOMING = "resetting"
    READY = "ready"
    RUNNING = "running"


class Pilot:
    """The `Arm` on a driver, and the `Machine` of the real-time pacing."""

    def __init__(self, driver: DriverView, dt: float, clock: Callable[[], float]) -> None:
        self.phase = Phase.IDLE
        self.fault = ""  # stands until the operator resumes
        self.waiting = ""  # why it has not started; clears by itself
        self.notice = ""  # why the last episode was dropped, where no operator is needed
        self._driver, self._robot, self._clock = driver, driver.robot, clock
        self._safety = SafetyFilter(driver.robot)
        self._patience = dt + AGENT_GRACE
        self._guard_time, self._guard_objection = -inf, ""
        self._started = self._asked = self._wants_home = False
        self._known_pose: Vector = driver.robot.home  # where we, or the operator, last had it
        self._last_tick = self._last_motion = self._deadline = clock()
        self._wanted: Vector = self._safety.command
        self._travel: list[float] = []
        self._anchor(self._last_tick)

    # What the task sees.

    @property
    def angles(self) -> Vector:
        return self._driver.angles

    @property
    def speeds(self) -> Vector:
        return self._driver.speeds

    def begin(self, angles: Vector, target: Vector) -> None:
        self.phase, self._wants_home, self.notice = Phase.RUNNING, False, ""
        self._wanted, self._deadline = self._robot.velocities(()), self._clock() + self._patience

    def hold(self, action: Vector, seconds: float) -> None:
        pass

    def render(self) -> Any:
        return None

    def close(self) -> None:
        pass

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
            if self.fault and (self._started or self._asked):  # no consent is given in advance
                self._known_pose = self.angles
            self.fault = ""
        return blocker

    def on_guard(self, objection: str) -> None:
        self._guard_time, self._guard_objection = self._clock(), objection

    @property
    def at_rest(self) -> bool:
        return not any(self._safety.command)

    def tick(self) -> Vector | None:
        """The command to send. None until the arm is ours: even a zero could fight its owner."""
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
            self._safety.follow(self._wanted, self.angles, min(elapsed, 2 / self._robot.rate))
        else:
            self._safety.stop(elapsed)
        if not self.at_rest:
            self._last_motion, self._known_pose = now, self.angles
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
            self._set_off(now)

    def _set_off(self, now: float) -> None:
        if not self.at_rest:
            return
        distance = self._driver.distance_from_home
        if min(distance, gap(self.angles, self._known_pose)) > NEAR_HOME:
            self._asked = True
            self.halt(f"the arm is {distance:.2f} rad from its start pose, and would move there")
        else:
            self._started = True
            self.phase, self._deadline = Phase.HOMING, now + self._robot.reset_timeout

    def _homeward(self, now: float) -> Vector:
        robot, distance = self._robot, self._driver.distance_from_home
        if now > self._deadline:
            self.halt(
                f"the reset is still {distance:.2f} rad from home after {robot.reset_timeout:g} s; "
                "check the speed slider and the controller, or jog the arm nearer"
            )
        if distance > AT_HOME:
            speed = min(
                robot.reset_speed,
                HOMING_GAIN * distance,
                (robot.max_acceleration * distance) ** 0.5,
            )
            return [
                speed * (home - at) / distance
                for at, home in zip(self.angles, robot.home, strict=True)
            ]
        settled = self.at_rest and max(map(abs, self.speeds)) < AT_REST
        if (
            settled
            and self.phase is Phase.HOMING
            and self._driver.state_time > self._last_motion + 1 / robot.rate
        ):
            self.phase = Phase.READY
        return robot.velocities(())

    def _blocker(self, now: float) -> str:
        if now - self._guard_time > SILENCE:
            return "guard_node is not there; start it in this namespace, on the driver's host"
        return next(iter(self._driver.problems(now)), self._guard_objection)

    def _unanswered(self, now: float, elapsed: float) -> str:
        """A driver that has lost its robot repeats the last values, with fresh stamps."""
        if gap(self.angles, self._anchor_angles) > MOVED or self.at_rest:
            self._anchor(now)
            return ""
        share = elapsed * (self._driver.speed_scaling or 100) / 100
        self._travel = [
            so_far + speed * share
            for so_far, speed in zip(self._travel, self._safety.command, strict=True)
        ]
        if (
            max(map(abs, self._travel)) > UNANSWERED_TRAVEL
            and now - self._anchor_time > UNANSWERED_TIME
        ):
            return "the arm is commanded but does not move: its data are frozen, or it is halted"
        return ""

    def _anchor(self, now: float) -> None:
        self._anchor_angles, self._anchor_time = self.angles, now
        self._travel = [0.0] * len(self.angles)
