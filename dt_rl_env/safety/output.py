"""Decides what a driver is sent at each control tick, and when it is sent nothing.

A controller keeps its last command. So once a stop is complete, the output falls silent: whatever
subscribes to the command topic after that cannot be moved by us.
"""

from collections.abc import Callable

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.setpoint import HOLD, SetpointStream


class DriverOutput:
    """Follows the filtered commands, and sees each stop through to its end."""

    def __init__(
        self, robot: DriverState, stream: SetpointStream | None, clock: Callable[[], float]
    ) -> None:
        self.stream = stream
        self.is_silent = True
        self.is_stopping = False  # a fault's stop is not complete, so no reset may begin
        self.held_back = False  # the robot was seen to be blocked during its last motion
        self._robot, self._clock = robot, clock
        self._last_motion = self._motion_began = clock()

    @property
    def setpoint(self) -> Vector:
        """The setpoint that is held, if the driver takes positions."""
        return self.stream.setpoint if self.stream else ()

    @property
    def lacks_setpoint(self) -> bool:
        """Whether the driver takes positions, and `take_setpoint` has yet to be called."""
        return bool(self.stream and not self.stream.setpoint)

    def has_settled(self, margin: float = 0.0) -> bool:
        """Return whether the robot is at rest, by states from `margin` seconds after its motion."""
        return self._robot.has_settled(self._last_motion + margin)

    def take_setpoint(self) -> None:
        """Begin to hold the resting arm where it is."""
        assert self.stream
        self.stream.take()
        self._last_motion = self._clock()

    def move(self, command: Vector, setting_off: bool, in_flight: Vector) -> None:
        """Account for a tick whose command is not zero."""
        self._last_motion, self.is_silent = self._clock(), False
        if setting_off:
            self._motion_began, self.held_back = self._last_motion, False
        if self.stream:
            self.stream.advance(self._robot.at_slider(command), in_flight)

    def come_to_rest(self, let_go: bool) -> None:
        """Account for a tick at rest with nobody in command.

        With `let_go`, the setpoint is then dropped, since the operator may move the arm.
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
        """Account for a stall of this process, during which the guard has been braking."""
        self._last_motion = self._clock()
        self.leave_setpoint()

    def leave_setpoint(self) -> None:
        """Stop any stream of setpoints at once, because the guard has sent its own."""
        if self.stream:
            self.stream.release()
            self.is_silent = True

    def may_send(self) -> bool:
        """Return whether this tick's command goes out.

        A driver that has gone during a stop may come back with another controller on the same
        topic. So the stop's last command is repeated only while the right one is seen to move.
        """
        robot, now = self._robot, self._clock()
        if self.is_silent or not self.is_stopping or now - self._last_motion <= 2 * HOLD:
            return not self.is_silent
        return robot.rest.is_moving(now) and not (robot.pending or robot.mismatch())

    def _retract(self) -> bool:
        """Bring back a setpoint that the resting arm has not reached. Return whether it had to."""
        stream = self.stream
        if not (stream and stream.setpoint):
            return False
        if not stream.has_live_states(self._motion_began):
            return False  # The robot may be anywhere, so its last state is no place to send it.
        held_back, self.held_back = self.held_back or self._robot.is_paused, False
        if not stream.is_short_of_setpoint(held_back):
            stream.measure_offset()
            return False
        stream.retract()
        self._last_motion = self._clock()
        return True
