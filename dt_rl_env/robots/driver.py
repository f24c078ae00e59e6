"""A robot behind a driver: what its topics have told us, and what of that forbids motion."""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf

from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.robot import Robot, Vector
from dt_rl_env.robots.safety import max_abs_difference
from dt_rl_env.robots.tracking import Tolerances


@dataclass
class Listener:
    """A node that subscribes to the command topic."""

    name: str  # with its namespace
    relays: bool = False  # it publishes joint states or commands, as a driver or a bridge does
    joints: tuple[str, ...] = ()  # these two as its parameters say; empty if they do not
    interface: str = ""


class DriverRobot(Robot):
    """What is known of a robot from its driver. A `RosRobot` feeds it.

    Times are seconds on the steady clock: a frozen driver's own stamps stay fresh.
    """

    axes: tuple[str, ...]  # the names of the entries of `travel`
    tolerances: Tolerances
    suspects: str  # what to check when it does not move as commanded

    def __init__(self, config: RobotConfig) -> None:
        self.config = config
        self.state_time, self.states = -inf, 0  # of its position
        self.state_delay = 0.0  # from its measurement until the driver sent it
        self.speed_scaling: float | None = None  # percent
        self.other_publishers: list[str] = []  # other nodes that publish commands
        self.listeners: list[Listener] = []
        self.pending = ""  # what the driver has yet to tell us, before the robot may set off
        self._first_travel: Vector = ()

    @property
    @abstractmethod
    def travel(self) -> Vector:
        """What the commands are the velocities of, and then any axis that takes no command."""

    @abstractmethod
    def has_settled(self, last_motion: float) -> bool:
        """Whether it is known to stand still, after a motion that was commanded until then."""

    def state_age(self, now: float) -> float:
        """Seconds since its newest state was measured."""
        return now - self.state_time + self.state_delay

    def mismatch(self) -> str:
        """How the driver's robot differs from the robot file's, or else empty."""
        return ""

    def unchecked(self) -> list[str]:
        """What the driver could not be asked, and so is taken on trust."""
        return []

    def problems(self, now: float) -> list[str]:
        """Each reason not to move, with its fix."""
        if not self.other_publishers:
            return []
        others = ", ".join(self.other_publishers)
        return [f"{others} also publishes on {self.config.command_topic}; stop it"]

    def recovery(self) -> list[str]:
        """The steps that an operator has to take at the robot, as things stand."""
        return []

    def warning(self) -> str:
        """What an operator should know while it moves, or else empty."""
        return ""

    @abstractmethod
    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        """For `dt-rl check`: problems, warnings, and where the robot is."""

    def _note_state(self, now: float, delay: float) -> None:
        self.state_time, self.state_delay, self.states = now, delay, self.states + 1
        self._first_travel = self._first_travel or self.travel

    def _is_moving(self) -> list[str]:
        """A problem for `findings`, if it has moved since its first state."""
        if max_abs_difference(self.travel, self._first_travel or self.travel) <= min(
            self.tolerances.slack
        ):
            return []
        return [
            f"the {self.config.kind} is moving; stop it at the robot, since its driver may hold "
            "the last command of a run that was killed"
        ]
