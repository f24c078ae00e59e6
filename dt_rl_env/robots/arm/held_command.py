"""Decides how to drop a command that a halted UR would otherwise follow when it comes back.

Zero commands cannot do this. The driver sends the robot nothing during a pause, and while the
robot's data are lost, nobody knows which setpoint would hold the arm where it is.
"""

from enum import Enum, auto

from dt_rl_env.robots.arm.state import ArmState

RECOVERED = 0.5  # seconds for which the robot must be back before its controller is activated


class Request(Enum):
    """A request to the driver. None of them moves the arm."""

    STOP_PROGRAM = auto()  # a paused program keeps its last command, and a stopped one does not
    DEACTIVATE = auto()  # an inactive controller has no setpoint
    ACTIVATE = auto()  # the controller's first setpoint is then the measured pose


class HeldCommand:
    """Watches an arm with a `program_topic`, from when a run has taken control of it."""

    def __init__(self, arm: ArmState) -> None:
        self._arm, self._was_playing = arm, False
        self._halted: float | None = None  # while deactivated, when the robot was last not back

    def request(self, is_stalled: bool) -> Request | None:
        """Return the request that is due. `is_stalled` says that the arm did not follow."""
        arm, was_playing = self._arm, self._was_playing
        self._was_playing = bool(arm.program_running) and not arm.is_paused
        # Only a change counts, because a new program may be reported before its speed scaling.
        if was_playing and arm.program_running and arm.is_paused:
            return Request.STOP_PROGRAM
        if self._halted is None:
            is_lost = arm.has_lost_robot or (is_stalled and arm.repeats_state)
            has_setpoint = arm.config.takes_positions and arm.activity.state in (None, "active")
            if is_lost and has_setpoint and self._was_playing:
                self._halted = arm.state_time
                return Request.DEACTIVATE
        elif arm.repeats_state or not (self._was_playing and arm.rest.is_still):
            self._halted = arm.state_time
        elif arm.state_time > self._halted + RECOVERED:
            self._halted = None
            return Request.ACTIVATE
        return None
