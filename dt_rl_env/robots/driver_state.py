"""The state of a robot as its driver reports it, and the problems that forbid motion."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import exp, inf, isfinite
from operator import sub
from typing import Any, NamedTuple

from dt_rl_core.settings.fields import shortened
from dt_rl_env.robots.camera import CameraState
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig, SensorConfig
from dt_rl_env.robots.rest import RestDetector
from dt_rl_env.robots.robot import Robot
from dt_rl_env.robots.tolerances import Tolerances

TARED = "; each episode takes its first reading for zero"
TARE_TIME = 0.05  # seconds over which the readings before a tare are averaged


@dataclass
class Listener:
    """What is known about a ROS node that subscribes to the robot's command topic."""

    name: str  # with its namespace
    relays: bool = False  # it publishes joint states or commands, like a driver or a bridge
    # `joints` and `interface` come from the node's parameters, and are empty if it has none.
    joints: tuple[str, ...] = ()
    interface: str = ""
    # The queried parameters that the node declares.
    parameters: dict[str, Any] = field(default_factory=dict)


class Measurement(NamedTuple):
    """A sensor's values, their arrival time, and their age in seconds when they were published."""

    values: Vector
    arrival: float
    delay: float
    frame: str = ""  # the message's frame_id


NO_READING = Measurement((), -inf, 0.0)


class DriverState(Robot):
    """A robot's state as its driver reports it. A `RobotTopics` passes the messages in.

    Times are seconds on the steady clock. Message stamps are not used to detect stale data, because
    a frozen driver keeps sending fresh stamps.
    """

    axes: tuple[str, ...]  # the names of the entries of `travel`
    tolerances: Tolerances
    suspects: str  # what the operator should check if the robot does not move as commanded
    # Text appended to the stall and noise messages, to name another possible cause.
    stall_advice = noise_advice = ""

    def __init__(self, config: RobotConfig) -> None:
        self.config = config
        # The arrival time of the last position, and the number of positions received.
        self.state_time, self.states = -inf, 0
        self.state_delay = 0.0  # seconds from measuring that position to publishing it
        self.speed_scaling: float | None = None  # percent
        self.other_publishers: list[str] = []  # other nodes that publish commands
        self.listeners: list[Listener] = []
        self.pending = ""  # the driver query that must finish before the robot may move, if any
        self.rest = RestDetector(self.tolerances.per_axis("rest_motion"))
        self._first_travel: Vector = ()
        self._readings = dict.fromkeys(config.sensors, NO_READING)
        self.readers = {name: partial(self._read, name) for name in config.sensors}
        self.cameras: list[CameraState] = []  # those that the task uses
        self._objects: Collection[str] = ()
        self._bad_sensors: set[str] = set()
        self._averages: dict[str, Vector] = {}  # a running average of each sensor that is zeroed
        self._zeros: dict[str, Vector] = {}  # the averages at the last tare
        self._force_zero: Vector = ()  # the force sensor's average at the last `zero_force`

    @property
    @abstractmethod
    def travel(self) -> Vector:
        """Positions of the commanded axes, then of the passive ones."""

    @abstractmethod
    def has_settled(self, last_motion: float) -> bool:
        """Return whether the robot is known to be at rest since the last commanded motion."""

    @property
    def is_paused(self) -> bool:
        """Whether the driver reports a speed scaling of zero."""
        return self.speed_scaling is not None and not self.speed_scaling > 0

    def at_slider(self, velocities: Vector) -> Vector:
        """Return the velocities scaled by the robot's speed slider."""
        if self.speed_scaling is None or not self.speed_scaling < 100:
            return velocities
        return [speed * max(self.speed_scaling, 0) / 100 for speed in velocities]

    def state_age(self, now: float) -> float:
        """Return the seconds since the oldest part of the robot's state was measured."""
        others = (reading.arrival - reading.delay for reading in self._readings.values())
        return now - min([self.state_time - self.state_delay, *others])

    def on_sensor(self, name: str, measurement: Measurement) -> None:
        """Store a sensor reading. An empty or non-finite one is flagged, and no task sees it."""
        if measurement.values and all(map(isfinite, measurement.values)):
            if self.config.sensors[name].tare or name == self.config.force_sensor:
                self._average(name, measurement)
            self._readings[name] = measurement
            self._bad_sensors.discard(name)
        else:
            self._bad_sensors.add(name)

    @property
    def objects(self) -> Collection[str]:
        return self._objects

    def track(self, objects: Mapping[str, SensorConfig]) -> None:
        """Replace the sensors of the simulated driver's objects. The new ones have no reading."""
        kept = {k: v for k, v in self.config.sensors.items() if k not in self._objects}
        self.config = self.config.model_copy(update={"sensors": {**kept, **objects}})
        self._readings = {name: self._readings[name] for name in kept}
        self._readings |= dict.fromkeys(objects, NO_READING)
        self.readers = {name: partial(self._read, name) for name in self._readings}
        self._objects = tuple(objects)

    def has_heard_all_since(self, time: float) -> bool:
        """Return whether a position, each sensor's reading and each frame are newer than this."""
        if any(camera.frame.arrival - camera.frame.delay <= time for camera in self.cameras):
            return False
        return (
            min([self.state_time, *(reading.arrival for reading in self._readings.values())]) > time
        )

    def tare(self) -> None:
        sensors = self.config.sensors
        self._zeros = {name: mean for name, mean in self._averages.items() if sensors[name].tare}

    def zero_force(self) -> None:
        """Take the force sensor's reading for no contact, unless the sensor has `tare: false`."""
        name = self.config.force_sensor
        if name and self.config.sensors[name].tare is not False:
            self._force_zero = self._averages.get(name, ())

    def force(self) -> tuple[Vector, str]:
        """Return the force since `zero_force`, and its frame. It is zero until that is called."""
        name = self.config.force_sensor
        sensor, (values, _, _, frame) = self.config.sensors[name], self._readings[name]
        if sensor.tare is not False:
            values = list(map(sub, values, self._force_zero))
        return sensor.force_in(values) if values else (0.0, 0.0, 0.0), frame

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
        """Describe how the driver's robot differs from the robot file, or return ""."""
        return ""

    def unchecked(self) -> list[str]:
        """Return a note on each thing that could not be verified with the driver."""
        return []

    def problems(self, now: float) -> list[str]:
        """Return every current reason why the robot must not move, each with its fix."""
        found = []
        for name, sensor in self.config.sensors.items():
            where = f"sensor {name} on {sensor.topic}"
            if name in self._bad_sensors:
                found.append(f"{where} has a {sensor.field} that is missing or not finite")
            elif now - self._readings[name].arrival > sensor.timeout:
                state = "has gone stale" if self._readings[name].values else "gives nothing"
                found.append(f"{where} {state}; check its node, its type and its timeout")
        found += filter(None, (camera.problem(now) for camera in self.cameras))
        if others := ", ".join(self.other_publishers):
            found.append(f"{others} also publishes on {self.config.command_topic}; stop it")
        return found

    def recovery(self) -> list[str]:
        """Return the steps that the operator must now take at the robot before it can resume."""
        return []

    def warning(self) -> str:
        """Return a warning for the operator that does not stop the robot, or ""."""
        return ""

    @abstractmethod
    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        """Return the problems, the warnings and the robot's location, for `dt-rl check`."""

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
        """Return a problem for `findings` if the robot is moving or has left its first pose."""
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
