"""`RobotTask`, the base class of every task on a robot, whether shipped or a user's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike

from dt_rl_env.robots.commands import Ask, Position, TipVelocity, Velocity
from dt_rl_env.robots.kinds import kind_of
from dt_rl_env.robots.robot import RobotState

if TYPE_CHECKING:
    from dt_rl_env.robots.config import RobotConfig
    from dt_rl_env.robots.world import World

NO_BUTTONS = np.broadcast_to(False, 32)
Route = ArrayLike | Position | Ask | Sequence[ArrayLike | Position | Ask] | None


class RobotInfo:
    """A task's view of its robot: each robot file key as an attribute, and an arm's kinematics.

    Lists of numbers are returned as new numpy arrays. Nothing here can move the robot.
    """

    def __init__(self, config: "RobotConfig") -> None:
        self._config: Any = config

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or not (key == "kind" or key in type(self._config).model_fields):
            raise AttributeError(f"this robot's file has no key {key}")
        value = getattr(self._config, key)
        is_numbers = isinstance(value, tuple) and value and isinstance(value[0], float)
        return np.array(value) if is_numbers else value

    def tip(self, positions: ArrayLike) -> np.ndarray:
        """Return the position (x, y, z) of an arm's tip at these joint positions."""
        return np.array(self._config.kinematics.tip(np.asarray(positions, float).tolist()))

    def tip_rotation(self, positions: ArrayLike) -> np.ndarray:
        """Return the 3 × 3 rotation of an arm's tip at these joint positions."""
        return self._config.tip_rotation(np.asarray(positions, float).tolist())

    def inverse_kinematics(self, tip: ArrayLike, rotation: ArrayLike | None = None) -> np.ndarray:
        """Return a pose near `home` with this tip, and with this 3 × 3 rotation if one is given.

        The pose is allowed as a start pose. Raise ValueError if there is none.
        """
        if not (solver := kind_of(self._config).inverse_kinematics):
            raise ValueError(f"the {self.kind} has no inverse kinematics")
        return resolve_name(solver)(self._config, tip, rotation)

    def allows(self, positions: ArrayLike, margin: float = 0.0) -> bool:
        """Return whether an arm's pose is inside its limits and box by `margin` (rad and m).

        For a joint with a small range, the required margin shrinks in proportion.
        """
        return not self._config.limit_violation(np.asarray(positions, float).tolist(), -margin)


class RobotTask(ABC):
    """A task on a robot: it turns actions into commands, and states into observations and rewards.

    The same class runs in every mode, in simulation and on a driver. Its commands always pass the
    safety filter. `__init__` must set `action_space` and `observation_space`.
    """

    episode_time: float  # seconds, after which an episode is truncated
    env_period: float = 0.01  # the longest env step in seconds; shortened to divide δt
    robot_kind: ClassVar[str] = ""  # "arm" or "base"; empty accepts either
    action_space: Box
    observation_space: Space
    buttons = NO_BUTTONS  # whether each gamepad button is pressed, with `teleop_topic`
    target: Any = None  # if set to (x, y, z), it is drawn in renderings and markers
    reset_options: Mapping[str, Any] = {}  # the `options` of Gymnasium's `reset` for this episode

    def __init__(self, robot: RobotInfo) -> None:
        self.robot = robot

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> Route:
        """Set up an episode, drawing from `rng`. Return an arm's start pose, or None to stay.

        A list of poses, `Position`s and `Ask`s is passed in order.
        """

    @abstractmethod
    def command(self, action: np.ndarray, state: RobotState) -> Velocity | Position | TipVelocity:
        """Return the robot command for an action. Called at every control tick."""

    @abstractmethod
    def observe(self, state: RobotState) -> ArrayLike:
        """Return the observation that the policy gets for this state."""

    @abstractmethod
    def reward(self, state: RobotState, seconds: float) -> float:
        """Return the reward for an env step that lasted `seconds` and ended in `state`."""

    def ready(self, state: RobotState) -> bool | Ask:
        """Return whether the episode may start. On a driver, the robot waits at its start pose.

        After an `Ask`, this is called again once the operator has resumed.
        """
        return True

    def inform_teacher(self, state: RobotState) -> ArrayLike | None:
        """Return the numbers that a teacher gets in a task with images. The policy sees none."""
        return None

    def on_start(self, state: RobotState) -> None:  # noqa: B027
        """Handle an episode's start. Called at the start pose, before the first `observe`."""

    def terminated(self, state: RobotState) -> bool:
        """Return whether the episode ends in this state, before its time limit."""
        return False

    def succeeded(self, state: RobotState) -> bool | None:
        """Return whether the goal is reached, for the success rate; None if there is no goal."""
        return None

    def metrics(self, state: RobotState) -> Mapping[str, float]:
        """Return metrics of an episode that ends in `state`. `dt-rl evaluate` averages them."""
        return {}

    def simulate_sensors(self, state: RobotState) -> Mapping[str, ArrayLike]:
        """Return values for sensors that a simulated robot lacks. Never called on a real robot."""
        return {}

    def build_scene(self, world: "World") -> None:  # noqa: B027
        """Add the episode's objects to a simulated robot's world. Called after `reset`."""
