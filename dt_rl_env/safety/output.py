"""Decides at each control tick whether a command is published, and maintains the setpoint.

A controller keeps its last command, so publishing ends once a stop is complete. A controller that
subscribes to the command topic later then gets no command that could move the robot.
"""

from collections.abc import Callable

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.setpoint import HOLD, SetpointStream


class DriverOutput:
    """Tracks the filtered commands, and keeps publishing until each stop is complete."""

    def __init__(
        self, robot: DriverState, stream: SetpointStream | None, clock: Callable[[], float]
    ) -> None:
        self.stream = stream
        self.is_silent = True
        self.is_stopping = False  # a fault's stop is not complete, so no reset may begin
        self.held_back = False  # the robot was blocked or lagged too far during its last motion
        self._robot, self._clock = robot, clock
        self._last_motion = self._motion_began = clock()

    @property
    def setpoint(self) -> Vector:
        """The current position setpoint; empty if there is none."""
        return self.stream.setpoint if self.stream else ()

    @property
    def lacks_setpoint(self) -> bool:
        """Whether the driver takes positions, and `take_setpoint` has yet to be called."""
        return bool(self.stream and not self.stream.setpoint)

    def has_settled(self, margin: float = 0.0) -> bool:
        """Return whether the robot is at rest, at least `margin` seconds after its last motion."""
        return self._robot.has_settled(self._last_motion + margin)

    def take_setpoint(self) -> None:
        """Start a setpoint stream that holds the resting arm where it is."""
        assert self.stream
        self.stream.take()
        self._last_motion = self._clock()

    def move(self, command: Vector, setting_off: bool, in_flight: Vector) -> None:
        """Record a tick with a nonzero command, and advance the setpoint if there is one."""
        self._last_motion, self.is_silent = self._clock(), False
        if setting_off:
            self._motion_began, self.held_back = self._last_motion, False
        if self.stream:
            self.stream.advance(self._robot.at_slider(command), in_flight)

    def come_to_rest(self, let_go: bool) -> None:
        """Handle a tick with a zero command and nobody in control: stop publishing once at rest.

        With `let_go`, the setpoint is then released too, since the operator may move the arm.
        """
        if not self.is_silent:
            at_rest = self.has_settled(HOLD) and not self._robot.rest.is_moving(self._clock())
            if not at_rest or self._retract():
                return
            self.is_silent = True
        if self.stream and (let_go or self.is_stopping):
            self.stream.release()
        self.is_stopping = False

    def after_stall(self) -> None:
        """Record a stall of this process, and drop the setpoint: the guard has been braking."""
        self._last_motion = self._clock()
        self.leave_setpoint()

    def leave_setpoint(self) -> None:
        """Stop publishing setpoints at once, because the guard has published newer ones."""
        if self.stream:
            self.stream.release()
            self.is_silent = True

    def may_send(self) -> bool:
        """Return whether to publish this tick's command.

        A driver that is lost during a stop may restart with another controller on the same topic.
        So after `2 * HOLD` seconds, the stop's last command is repeated only while the robot is
        still moving and the controller matches the robot file.
        """
        robot, now = self._robot, self._clock()
        if self.is_silent or not self.is_stopping or now - self._last_motion <= 2 * HOLD:
            return not self.is_silent
        return robot.rest.is_moving(now) and not (robot.pending or robot.mismatch())

    def _retract(self) -> bool:
        """Move the setpoint back to the resting arm if it fell short. Return whether it did so."""
        stream = self.stream
        if not (stream and stream.setpoint):
            return False
        if not stream.has_live_states(self._motion_began):
            return False  # the states may be frozen, so the last one is not a safe setpoint
        held_back, self.held_back = self.held_back or self._robot.is_paused, False
        if not stream.is_short_of_setpoint(held_back):
            stream.measure_offset()
            return False
        stream.retract()
        self._last_motion = self._clock()
        return True
