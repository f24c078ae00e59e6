"""What we know of a robot from its driver's topics, and what of that forbids motion."""

from abc import ABC, abstractmethod
from math import inf

from dt_rl_env.robots.description import RobotFile
from dt_rl_env.robots.motion import Vector


class View(ABC):
    """Times are seconds on the steady clock: a frozen driver's own stamps stay fresh."""

    def __init__(self, robot: RobotFile) -> None:
        self.robot = robot
        self.state_time, self.states = -inf, 0  # of its position
        self.speed_scaling: float | None = None  # percent
        self.rivals: list[str] = []  # other nodes that publish commands
        self.listeners = 0  # of commands

    @property
    @abstractmethod
    def position(self) -> Vector: ...

    def problems(self, now: float) -> list[str]:
        """Each reason not to move, with its fix."""
        if not self.rivals:
            return []
        return [f"{', '.join(self.rivals)} also publishes on {self.robot.command_topic}; stop it"]

    def warning(self) -> str:
        """What an operator should know while it moves, or else empty."""
        return ""

    @abstractmethod
    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        """For `dt-rl check`: problems, warnings, and where the robot is."""
