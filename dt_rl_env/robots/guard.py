"""The stop that outlives the env node. A driver may hold its last velocity for ever."""

from math import inf, isfinite

from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.robot import Vector
from dt_rl_env.robots.safety import SILENCE, brake, braking_time

# Seconds. A heartbeat goes out before its command, so one zero does not prove that it was sent.
ZEROS_NEEDED = 0.03


class Guard:
    """Keeps a copy of the last command, and brakes from it if no new one comes."""

    def __init__(self, robot: RobotConfig) -> None:
        self.latched = False
        self.heard = -inf  # when the env node last spoke
        self.understands = True  # its last command had this robot's length
        self._robot = robot
        self.command: Vector = robot.zeros
        self._last_tick = self._moved = -inf

    @property
    def at_rest(self) -> bool:
        """Whether its command is zero."""
        return not any(self.command)

    def on_heartbeat(self, command: Vector, now: float) -> None:
        """Takes in the command that the env node is about to send."""
        self.heard, self.understands = now, len(command) in (0, len(self.command))
        if not self.latched and len(command) == len(self.command) and isfinite(sum(command)):
            self.command = list(command)
            self._moved = self._moved if self.at_rest else now

    def tick(self, now: float) -> Vector | None:
        """The command to send, if any. Silence after a few zeros needs no stop."""
        elapsed, self._last_tick = now - self._last_tick, now
        self.latched |= now - self.heard > SILENCE and self.heard - self._moved < ZEROS_NEEDED
        if not self.latched:
            return None
        self.command = brake(self.command, self._robot, braking_time(elapsed))
        return self.command

    def rearm(self) -> bool:
        """Not before the stop is complete."""
        if self.latched and self.at_rest:
            self.latched, self._moved = False, -inf
        return not self.latched
