"""What a robot is: it gives state and takes commands, in PyBullet or behind a driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.filter import SafetyFilter

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

Readers = Mapping[str, Callable[[], Any]]  # by the name of the sensor that each reads


class Sensors(Mapping[str, np.ndarray]):
    """A robot's sensors by name. Each is read when it is first asked for."""

    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._values: dict[str, ArrayLike] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._values:
            if name not in self._readers:
                raise KeyError(
                    f"the robot has no sensor {name}; it has {', '.join(self) or 'none'}. List it "
                    "under the robot file's sensors, or return it from simulate_sensors"
                )
            self._values[name] = self._readers[name]()
        return np.array(self._values[name], float)

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


class RobotState:
    """What a task sees of its robot at one moment. Each array is a new one, and the task's own."""

    __slots__ = ("_position", "_readers", "_sensors", "_tip_at", "_velocity")

    def __init__(
        self,
        position: Vector,
        velocity: Vector,
        tip_at: Callable[[Vector], Vector],
        readers: Readers,
    ) -> None:
        self._position, self._velocity, self._tip_at = position, velocity, tip_at
        self._readers = readers
        self._sensors: Sensors | None = None

    def _supplied(self, values: Mapping[str, ArrayLike]) -> "RobotState":
        """The same, with the sensors that a task simulates."""
        more = {name: partial(np.atleast_1d, value) for name, value in values.items()}
        return RobotState(self._position, self._velocity, self._tip_at, {**self._readers, **more})

    @property
    def sensors(self) -> Sensors:
        """Each further sensor's numbers, by its name."""
        if self._sensors is None:
            self._sensors = Sensors(self._readers)
        return self._sensors

    @property
    def position(self) -> np.ndarray:
        """An arm's joint positions; a base's x, y and yaw, from where the run began."""
        return np.array(self._position)

    @property
    def velocity(self) -> np.ndarray:
        """An arm's joint speeds; a base's forward speed and turn rate."""
        return np.array(self._velocity)

    @property
    def tip(self) -> np.ndarray:
        """The x, y and z of an arm's tip, or of the point that a base turns about."""
        return np.array(self._tip_at(self._position))


class Robot(ABC):
    """What the control loop needs of any robot."""

    config: RobotConfig

    @property
    @abstractmethod
    def position(self) -> Vector:
        """Where it is, as its safety filter takes it."""

    @property
    @abstractmethod
    def velocity(self) -> Vector:
        """Its measured speeds, one for each entry of a command."""

    @property
    def setpoint(self) -> Vector:
        """The pose that its position controller holds; empty if that is simply its position."""
        return ()

    @abstractmethod
    def state(self) -> RobotState:
        """Its present state, for the task."""

    @abstractmethod
    def make_filter(self) -> SafetyFilter:
        """A new safety filter that suits it."""

    def tare(self) -> None:  # noqa: B027
        """Take the present readings of the tared sensors for zero."""


class SimulatedRobot(Robot):
    """A robot in this process. It moves only when it is stepped, and is reset by placing it."""

    world: "World"
    period: float  # seconds in one `step`

    def seed(self, random: np.random.Generator) -> None:
        """Draw the noise of the next episode from a child of `random`, whose own stream stays."""

    @abstractmethod
    def place(
        self,
        start: Vector | None,
        build_scene: Callable[["World"], Any],
        last: Vector | None = None,
    ) -> None:
        """Put it at rest in a new scene. With no `start`, an arm stays at `last`, or is at home."""

    @abstractmethod
    def step(self, velocities: Vector) -> None:
        """Follows a command for one `period`."""
