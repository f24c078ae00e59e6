"""The robot interface: it reports state and takes commands, in PyBullet or through a driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dt_rl_core.errors import InputError
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.filter import SafetyFilter
from dt_rl_env.robots.gripper import Gripper
from dt_rl_env.robots.model import JointModel

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

Readers = Mapping[str, Callable[[], Any]]  # maps a sensor's name to the function that reads it
NO_READERS: Readers = {}
NO_GRIPPER = (
    "the robot has none; give a robot_file with a `gripper`, which on a real robot needs its "
    "controller's action or topic"
)


class Sensors(Mapping[str, np.ndarray]):
    """A robot's sensor values by name. Each sensor is read on first access, and then cached."""

    _kind: type = float
    _missing = (
        "sensor {}; it has {}. List it under the robot file's sensors, or return it from "
        "simulate_sensors"
    )

    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._values: dict[str, ArrayLike] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._values:
            if name not in self._readers:
                known = ", ".join(self) or "none"
                raise KeyError(f"the robot has no {self._missing.format(name, known)}")
            self._values[name] = self._readers[name]()
        return np.array(self._values[name], self._kind)

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


class Images(Sensors):
    """The frames of a robot's cameras by name, each as height × width × 3 bytes of RGB."""

    _kind, _missing = np.uint8, "camera {}; it has {}. List it under the robot file's cameras"


class RobotState:
    """The robot's state at one moment, for a task. Each array is a copy, safe to change."""

    __slots__ = (
        "_cameras",
        "_config",
        "_images",
        "_opening",
        "_position",
        "_readers",
        "_sensors",
        "_velocity",
    )

    def __init__(
        self,
        position: Vector,
        velocity: Vector,
        config: RobotConfig,
        readers: Readers,
        opening: float | None = None,
        cameras: Readers = NO_READERS,
    ) -> None:
        self._position, self._velocity, self._config = position, velocity, config
        self._readers, self._opening = readers, opening
        self._sensors: Sensors | None = None
        self._cameras = cameras
        self._images: Images | None = None

    def _supplied(self, values: Mapping[str, ArrayLike]) -> "RobotState":
        """Return a copy of this state that also has the sensor values that a task simulates."""
        more = {name: partial(np.atleast_1d, value) for name, value in values.items()}
        readers: Readers = {**self._readers, **more}
        return RobotState(
            self._position, self._velocity, self._config, readers, self._opening, self._cameras
        )

    @property
    def sensors(self) -> Sensors:
        """The values of the robot's additional sensors, by name."""
        if self._sensors is None:
            self._sensors = Sensors(self._readers)
        return self._sensors

    @property
    def images(self) -> Images:
        """The newest frame of each camera, by name."""
        if self._images is None:
            self._images = Images(self._cameras)
        return self._images

    @property
    def position(self) -> np.ndarray:
        """An arm's joint positions, or a base's x and y (from where the run began) and yaw."""
        return np.array(self._position)

    @property
    def velocity(self) -> np.ndarray:
        """An arm's joint speeds; a base's forward speed and turn rate."""
        return np.array(self._velocity)

    @property
    def tip(self) -> np.ndarray:
        """The x, y and z of an arm's tip, or of the point that a base turns about."""
        return np.array(self._config.tip(self._position))

    @property
    def tip_rotation(self) -> np.ndarray:
        """The 3 × 3 matrix whose columns are the x, y and z axes of an arm's tip, or of a base."""
        return self._config.tip_rotation(self._position)

    @property
    def gripper(self) -> float:
        """The gripper's measured opening, from 0 (closed) to 1 (open)."""
        if self._opening is None:
            raise InputError(f"the task reads state.gripper, and {NO_GRIPPER}")
        return self._opening


class Robot(ABC):
    """What the control loop needs of any robot."""

    config: RobotConfig
    gripper: Gripper | None = None

    @property
    @abstractmethod
    def position(self) -> Vector:
        """The robot's position, in the coordinates that its safety filter uses."""

    @property
    @abstractmethod
    def velocity(self) -> Vector:
        """The measured velocities, one for each entry of a velocity command."""

    @property
    def setpoint(self) -> Vector:
        """The position controller's setpoint; empty if there is none apart from `position`."""
        return ()

    @abstractmethod
    def state(self) -> RobotState:
        """Return the robot's current state, for the task."""

    @abstractmethod
    def make_filter(self) -> SafetyFilter:
        """Create a safety filter for this robot."""

    @property
    def objects(self) -> Collection[str]:
        """The names of the simulated objects, each of which is a sensor."""
        return ()

    def tare(self) -> None:  # noqa: B027
        """Zero the sensors that have `tare` set, at their current readings."""


class SimulatedRobot(Robot):
    """A robot simulated in this process. It moves only in `step`, and `place` resets it."""

    world: "World"
    period: float  # seconds in one `step`
    randomize = 0.0  # the setting of that name, which `seed` applies

    def follow_models(self, joints: Sequence[JointModel]) -> None:
        """Simulate these joint models from the next episode on, instead of the robot file's."""
        raise NotImplementedError

    def expect_no_scene(self) -> None:
        """Note that the task adds nothing to the world, which may allow a quicker simulation."""

    def seed(self, random: np.random.Generator) -> None:
        """Seed the next episode's noise from a child of `random`, without drawing from `random`."""

    @abstractmethod
    def place(
        self,
        start: Vector | None,
        build_scene: Callable[["World"], Any],
        last: Vector | None = None,
    ) -> None:
        """Put the robot at rest at `start`, in a new scene.

        Without `start`, an arm is put at `last` if that is given, and otherwise at home. A
        gripper is put at its goal.
        """

    @abstractmethod
    def step(self, velocities: Vector) -> None:
        """Follow a velocity command for one `period`."""
