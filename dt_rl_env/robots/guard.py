"""The stop that outlives the env node. A driver holds its last velocity for ever."""

from math import inf, isfinite

from dt_rl_env.robots.description import Robot
from dt_rl_env.robots.kinematics import Vector
from dt_rl_env.robots.safety import SILENCE, brake


class Guard:
    def __init__(self, robot: Robot) -> None:
        self.latched = False
        self.heard = -inf  # when the env node last spoke
        self._robot = robot
        self._command: Vector = [0.0] * len(robot.joints)
        self._last_tick = -inf

    @property
    def at_rest(self) -> bool:
        return not any(self._command)

    def on_heartbeat(self, command: Vector, now: float) -> None:
        self.heard = now
        if not self.latched and len(command) == len(self._command) and isfinite(sum(command)):
            self._command = list(command)

    def tick(self, now: float) -> Vector | None:
        """The command to send, if any. Silence after a zero needs no stop."""
        elapsed, self._last_tick = now - self._last_tick, now
        self.latched |= now - self.heard > SILENCE and not self.at_rest
        if not self.latched:
            return None
        self._command = brake(self._command, self._robot, min(elapsed, SILENCE))
        return self._command

    def rearm(self) -> bool:
        """Not before the stop is complete."""
        self.latched &= not self.at_rest
        return not self.latched
