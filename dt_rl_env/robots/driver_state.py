"""A robot behind a driver: what its topics have told us, and what of that forbids motion."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial
from math import exp, inf, isfinite
from operator import sub
from typing import Any, NamedTuple

from dt_rl_core.settings.fields import shortened
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.rest import RestDetector
from dt_rl_env.robots.robot import Robot
from dt_rl_env.robots.tolerances import Tolerances

TARED = "; each episode takes its first reading for zero"
TARE_TIME = 0.05  # seconds over which the readings before a tare are averaged


@dataclass
class Listener:
    """A node that subscribes to the command topic."""

    name: str  # with its namespace
    relays: bool = False  # it publishes joint states or commands, as a driver or a bridge does
    joints: tuple[str, ...] = ()  # these two as its parameters say; empty if they do not
    interface: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)  # those asked for that it declares


class Measurement(NamedTuple):
    """A sensor's numbers, when they came, and how old they were as they were sent."""

    values: Vector
    arrival: float
    delay: float


class DriverState(Robot):
    """What is known of a robot from its driver. A `RobotTopics` feeds it.

    Times are seconds on the steady clock: a frozen driver's own stamps stay fresh.
    """

    axes: tuple[str, ...]  # the names of the entries of `travel`
    tolerances: Tolerances
    suspects: str  # what to check when it does not move as commanded
    # Each of these continues a message, with another cause that the symptom may have.
    stall_advice = noise_advice = ""

    def __init__(self, config: RobotConfig) -> None:
        self.config = config
        self.state_time, self.states = -inf, 0  # of its position
        self.state_delay = 0.0  # from its measurement until the driver sent it
        self.speed_scaling: float | None = None  # percent
        self.other_publishers: list[str] = []  # other nodes that publish commands
        self.listeners: list[Listener] = []
        self.pending = ""  # what the driver has yet to tell us, before the robot may set off
        self.rest = RestDetector(self.tolerances.per_axis("rest_motion"))
        self._first_travel: Vector = ()
        self._readings = dict.fromkeys(config.sensors, Measurement((), -inf, 0.0))
        self.readers = {name: partial(self._read, name) for name in config.sensors}
        self._bad_sensors: set[str] = set()
        self._averages: dict[str, Vector] = {}  # of each tared sensor's latest readings
        self._zeros: dict[str, Vector] = {}  # those averages, as they were at the last tare

    @property
    @abstractmethod
    def travel(self) -> Vector:
        """What the commands are the velocities of, and then any axis that takes no command."""

    @abstractmethod
    def has_settled(self, last_motion: float) -> bool:
        """Whether it is known to stand still, after a motion that was commanded until then."""

    @property
    def is_paused(self) -> bool:
        """Whether the driver reports a speed scaling of zero."""
        return self.speed_scaling is not None and not self.speed_scaling > 0

    def at_slider(self, velocities: Vector) -> Vector:
        """Return what the robot's speed slider leaves of these velocities."""
        if self.speed_scaling is None or not self.speed_scaling < 100:
            return velocities
        return [speed * max(self.speed_scaling, 0) / 100 for speed in velocities]

    def state_age(self, now: float) -> float:
        """Seconds since the oldest part of its state was measured."""
        others = (each.arrival - each.delay for each in self._readings.values())
        return now - min([self.state_time - self.state_delay, *others])

    def on_sensor(self, name: str, measurement: Measurement) -> None:
        """Takes in one of the robot file's sensors. A task never sees a bad value."""
        if measurement.values and all(map(isfinite, measurement.values)):
            if self.config.sensors[name].tare:
                self._average(name, measurement)
            self._readings[name] = measurement
            self._bad_sensors.discard(name)
        else:
            self._bad_sensors.add(name)

    def tare(self) -> None:
        self._zeros = dict(self._averages)

    def sensor_readings(self) -> list[str]:
        """Describe the latest raw value of each sensor, for `dt-rl check`."""
        lines = []
        for name, reading in self._readings.items():
            if reading.values:
                numbers = shortened(", ".join(f"{value:.4g}" for value in reading.values))
                tared = self.config.sensors[name].tare
                lines.append(f"sensor {name} reads {numbers}" + (TARED if tared else ""))
        return lines

    def mismatch(self) -> str:
        """How the driver's robot differs from the robot file's, or else empty."""
        return ""

    def unchecked(self) -> list[str]:
        """What the driver could not be asked, and so is taken on trust."""
        return []

    def problems(self, now: float) -> list[str]:
        """Each reason not to move, with its fix."""
        found = []
        for name, sensor in self.config.sensors.items():
            where = f"sensor {name} on {sensor.topic}"
            if name in self._bad_sensors:
                found.append(f"{where} has a {sensor.field} that is missing or not finite")
            elif now - self._readings[name].arrival > sensor.timeout:
                state = "has gone stale" if self._readings[name].values else "gives nothing"
                found.append(f"{where} {state}; check its node, its type and its timeout")
        if others := ", ".join(self.other_publishers):
            found.append(f"{others} also publishes on {self.config.command_topic}; stop it")
        return found

    def recovery(self) -> list[str]:
        """The steps that an operator has to take at the robot, as things stand."""
        return []

    def warning(self) -> str:
        """What an operator should know while it moves, or else empty."""
        return ""

    @abstractmethod
    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        """For `dt-rl check`: problems, warnings, and where the robot is."""

    def _read(self, name: str) -> Vector:
        values, zero = self._readings[name].values, self._zeros.get(name, ())
        return list(map(sub, values, zero)) if len(zero) == len(values) else values

    def _average(self, name: str, new: Measurement) -> None:
        old = self._averages.get(name, ())
        kept = exp((self._readings[name].arrival - new.arrival) / TARE_TIME)
        self._averages[name] = (
            [value + kept * (mean - value) for mean, value in zip(old, new.values, strict=True)]
            if len(old) == len(new.values)
            else new.values
        )

    def _note_state(self, now: float, delay: float) -> None:
        self.state_time, self.state_delay, self.states = now, delay, self.states + 1
        self._first_travel = self._first_travel or self.travel
        self.rest.on_state(self.travel, now)

    def _is_moving(self) -> list[str]:
        """Return a problem for `findings`, if it moves or has moved since its first state."""
        moves = map(sub, self.travel, self._first_travel or self.travel)
        strayed = any(
            abs(move) > slack for move, slack in zip(moves, self.tolerances.slack, strict=True)
        )
        if not (strayed or self.rest.is_moving(self.state_time)):
            return []
        return [
            f"the {self.config.kind} is moving; stop it at the robot, since its driver may hold "
            f"the last command of a run that was killed{self.noise_advice}"
        ]
