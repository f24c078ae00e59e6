"""Detects faults from the driver's reports, the guard's state and the robot's measured motion."""

from math import inf

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.filter import SILENCE, SafetyFilter
from dt_rl_env.safety.guard import LATCHED
from dt_rl_env.safety.states import Fault, FaultKind
from dt_rl_env.safety.tracking import Tracking

STANDING = 0.5  # seconds without uncommanded motion before the control loop may take control


class FaultDetector:
    """Reports at each control tick why the robot must not move. The control loop acts on that."""

    def __init__(self, robot: DriverState, safety: SafetyFilter) -> None:
        # The most seconds needed to detect a fault.
        self.delay = 1.25 * robot.tolerances.repeat_time
        self._stall = Fault(
            f"the {robot.config.kind} is commanded but does not move: "
            f"its data are frozen, or it is halted{robot.stall_advice}",
            FaultKind.STALL,
        )
        self.tracking = Tracking(robot.axes, robot.tolerances)
        self._robot, self._safety = robot, safety
        self._guard_time, self._guard_objection = -inf, ""
        self._state_time = self._moved_unasked = -inf

    def on_guard(self, objection: str, now: float) -> None:
        """Record the guard's state. `objection` is its reason to forbid motion, or ""."""
        self._guard_time, self._guard_objection = now, objection

    @property
    def guard_is_latched(self) -> bool:
        """Whether the guard has stopped the robot, and has not been rearmed."""
        return self._guard_objection == LATCHED

    def on_command(self, command: Vector, now: float) -> None:
        """Record that `command` has been in force since the last tick."""
        self.tracking.on_command(command, (self._robot.speed_scaling or 100) / 100, now)

    def reported_fault(self, now: float) -> str:
        """Return the first problem that the guard or the driver reports, or "".

        Missing messages count as a problem. The result is not latched: it clears with its cause.
        """
        if now - self._guard_time > SILENCE:
            return "guard_node is not there; start it in this namespace, on the driver's host"
        robot = self._robot
        return next(iter(robot.problems(now)), self._guard_objection or robot.mismatch())

    def motion_fault(self, now: float, ours: bool, in_episode: bool) -> Fault | None:
        """Return the fault that a new state shows, or None.

        `ours` says that the control loop is in control. If it is not, motion is no fault, since a
        person may jog or carry the robot.
        """
        robot, tracking = self._robot, self.tracking
        if robot.gripper and (failure := robot.gripper.take_fault()):
            return Fault(failure)
        if robot.state_time == self._state_time:
            return None
        self._state_time = robot.state_time
        tracking.on_state(robot.travel, resting=not any(self._safety.command))
        if tracking.disobedience:
            self._moved_unasked = now
        if not ours:
            return None
        if violation := self._safety.overload or self._safety.limit_violation(robot.position):
            return Fault(violation)
        if tracking.disobedience:
            return Fault(f"{tracking.disobedience}; check {robot.suspects}")
        # A driver that has lost its robot repeats the last values.
        return self._stall if tracking.stalled or (in_episode and tracking.frozen) else None

    def moving_by_itself(self, now: float) -> str:
        """Return a message if the robot has recently moved without a command, or ""."""
        if now - self._moved_unasked >= STANDING:
            return ""
        return (
            f"the {self._robot.config.kind} is moving by itself; stop it{self._robot.noise_advice}"
        )
