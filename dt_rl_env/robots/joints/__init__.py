"""The little that a task needs of an arm, simulated or real."""

from typing import Any, Protocol

from dt_rl_env.robots.safety import Vector


class Arm(Protocol):
    @property
    def angles(self) -> Vector: ...

    @property
    def speeds(self) -> Vector: ...

    def begin(self, angles: Vector, target: Vector) -> None:
        """An episode starts at rest here. A real arm has made its own way home by now."""

    def hold(self, action: Vector, seconds: float) -> None:
        """Lets an env step pass. A real arm has been following the action since it came."""

    def render(self) -> Any: ...

    def close(self) -> None: ...
