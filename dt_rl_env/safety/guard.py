"""The guard's logic, which brakes the robot if the env node stops sending heartbeats.

Without it, a driver may hold its last velocity command indefinitely.
"""

from math import inf, isfinite

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.filter import SILENCE, brake, braking_time
from dt_rl_env.robots.setpoint import HOLD, advanced, lookahead

# Seconds of zero heartbeats after which the robot counts as stopped. One is not enough: a heartbeat
# is published before its command, so that command may never have been sent.
ZEROS_NEEDED = 0.03
ZEROS_TIME = 0.3  # seconds of zero commands that end a stop; the guard then stops publishing
LATCHED = "the guard is latched; call its rearm service"


class Guard:
    """Keeps a copy of the last command, and brakes from that command if heartbeats stop."""

    def __init__(self, robot: RobotConfig) -> None:
        self.latched = False
        self.heard = -inf  # the time of the last heartbeat
        # Whether the last heartbeat was empty or had this robot's number of axes.
        self.understands = True
        self._robot = robot
        self.command: Vector = robot.zeros
        self.setpoint: Vector = ()  # empty unless the driver takes positions
        self._last_tick = self._moved = self._braked = -inf

    @property
    def at_rest(self) -> bool:
        """Whether the guard's current command is zero."""
        return not any(self.command)

    def on_heartbeat(self, command: Vector, now: float, setpoint: Vector = ()) -> None:
        """Record the command that the env node is about to send. An empty one means no command."""
        self.heard, self.understands = now, len(command) in (0, len(self.command))
        is_valid = len(command) == len(self.command) and isfinite(sum(command) + sum(setpoint))
        if not self.latched and is_valid:
            self.command, self.setpoint = list(command), list(setpoint)
            self._moved = self._moved if self.at_rest else now
        elif not (self.latched or len(command)) and self._robot.takes_positions:
            # The env node has stopped sending setpoints, perhaps after a stall. The controller
            # holds the robot still, so there is nothing to brake.
            self.command, self.setpoint = self._robot.zeros, ()

    def tick(self, now: float) -> Vector | None:
        """Return the braking velocities to publish, or None.

        The guard latches if heartbeats stop, unless they had been zero for `ZEROS_NEEDED` seconds.
        """
        elapsed, self._last_tick, was_latched = now - self._last_tick, now, self.latched
        self.latched |= now - self.heard > SILENCE and self.heard - self._moved < ZEROS_NEEDED
        if not self.latched:
            return None
        if self._robot.takes_positions:
            return self._ramp_setpoint(now, elapsed, was_latched)
        if not (was_latched and self.at_rest):
            self._braked = now
        self.command = brake(self.command, self._robot, braking_time(elapsed))
        return self.command if now - self._braked < ZEROS_TIME else None

    def _ramp_setpoint(self, now: float, elapsed: float, was_latched: bool) -> Vector | None:
        """Continue the braking ramp from the last heartbeat, then stop publishing."""
        robot, before = self._robot, self.command
        # If the guard itself has stalled, its setpoint is too old to send.
        if not (self.setpoint and elapsed <= SILENCE):
            self.command, self.setpoint = robot.zeros, ()
            return None
        if not was_latched and robot.command_message == "trajectory":
            # The controller is already in the braking part of the last trajectory. Continue from
            # the point that it has reached.
            braked = min(
                now - self.heard - lookahead(robot), max(map(abs, before)) / robot.stop_acceleration
            )
            self.command = brake(before, robot, braked)
            self.setpoint = advanced(self.setpoint, before, lookahead(robot) + braked / 2)
            self.setpoint = advanced(self.setpoint, self.command, braked / 2)
        else:
            self.command = brake(before, robot, elapsed if was_latched else now - self.heard)
            self.setpoint = advanced(self.setpoint, self.command, 1 / robot.rate)
        if any(before) or not was_latched:
            self._braked = now
        return self.command if now - self._braked < HOLD else None

    def rearm(self) -> bool:
        """Clear the latch if braking has finished, and return whether the guard is armed."""
        if self.latched and self.at_rest:
            self.latched, self._moved, self.setpoint = False, -inf, ()
        return not self.latched
