"""The stop that outlives the env node. A driver may hold its last velocity for ever."""

from math import inf, isfinite

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.filter import SILENCE, brake, braking_time
from dt_rl_env.robots.setpoint import HOLD, advanced, lookahead

# Seconds. A heartbeat goes out before its command, so one zero does not prove that it was sent.
ZEROS_NEEDED = 0.03
ZEROS_TIME = 0.3  # seconds of zeros that end a stop; after them the guard sends nothing
LATCHED = "the guard is latched; call its rearm service"


class Guard:
    """Keeps a copy of the last command, and brakes from it if no new one comes."""

    def __init__(self, robot: RobotConfig) -> None:
        self.latched = False
        self.heard = -inf  # when the env node last spoke
        self.understands = True  # its last command had this robot's length
        self._robot = robot
        self.command: Vector = robot.zeros
        self.setpoint: Vector = ()  # of a robot that takes positions
        self._last_tick = self._moved = self._braked = -inf

    @property
    def at_rest(self) -> bool:
        """Whether its command is zero."""
        return not any(self.command)

    def on_heartbeat(self, command: Vector, now: float, setpoint: Vector = ()) -> None:
        """Takes in the command that the env node is about to send."""
        self.heard, self.understands = now, len(command) in (0, len(self.command))
        whole = len(command) == len(self.command) and isfinite(sum(command) + sum(setpoint))
        if not self.latched and whole:
            self.command, self.setpoint = list(command), list(setpoint)
            self._moved = self._moved if self.at_rest else now
        elif not (self.latched or len(command)) and self._robot.takes_positions:
            # It has let go. If that was after a stall, its controller has been holding still.
            self.command, self.setpoint = self._robot.zeros, ()

    def tick(self, now: float) -> Vector | None:
        """The velocities to send, if any. Silence after a few zeros needs no stop."""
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
        if not (self.setpoint and elapsed <= SILENCE):  # after our own stall, a pose is too old
            self.command, self.setpoint = robot.zeros, ()
            return None
        if not was_latched and robot.command_message == "trajectory":
            # The controller has been following the last message, and is in its braking part.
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
        """Not before the stop is complete."""
        if self.latched and self.at_rest:
            self.latched, self._moved, self.setpoint = False, -inf, ()
        return not self.latched
