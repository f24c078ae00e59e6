"""`RobotTask`: the class that a task on a robot derives from, ours and a user's alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from dt_rl_env.robots.commands import Position, TipVelocity, Velocity
from dt_rl_env.robots.robot import RobotState

if TYPE_CHECKING:
    from dt_rl_env.robots.config import RobotConfig
    from dt_rl_env.robots.world import World

NO_BUTTONS = np.broadcast_to(False, 32)


class RobotInfo:
    """What a task knows of its robot: each key of the robot file, and an arm's kinematics.

    Lists of numbers come as new numpy arrays. Nothing here can move the robot.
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
        """Where an arm's tip (x, y, z) is at these joint positions."""
        return np.array(self._config.kinematics.tip(np.asarray(positions, float).tolist()))

    def allows(self, positions: ArrayLike, margin: float = 0.0) -> bool:
        """Return whether an arm's pose is within its limits and its box, by `margin` rad and m.

        A joint with little travel needs a smaller margin, in proportion.
        """
        return not self._config.limit_violation(np.asarray(positions, float).tolist(), -margin)


class RobotTask(ABC):
    """A task on a robot: it turns actions into commands, and states into observations and rewards.

    The same class runs in every mode, in simulation and on a driver. Its commands always pass the
    safety filter. `__init__` must set `action_space` and `observation_space`.
    """

    episode_time: float  # seconds, after which an episode is truncated
    env_period: float = 0.01  # seconds in an env step, at the most
    robot_kind: ClassVar[str] = ""  # "arm" or "base"; empty takes what the robot file describes
    action_space: Box
    observation_space: Box
    buttons = NO_BUTTONS  # whether each of the pad's is pressed, with `teleop_topic`
    target: Any = None  # if it is x, y and z, pictures and markers show it
    reset_options: Mapping[str, Any] = {}  # those of Gymnasium's `reset`, for this episode

    def __init__(self, robot: RobotInfo) -> None:
        self.robot = robot

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> ArrayLike | None:
        """Draws the episode from `rng`. Returns an arm's start pose, or None to stay."""

    @abstractmethod
    def command(self, action: np.ndarray, state: RobotState) -> Velocity | Position | TipVelocity:
        """What the action asks of the robot. Called at every control tick."""

    @abstractmethod
    def observe(self, state: RobotState) -> ArrayLike:
        """What the policy sees."""

    @abstractmethod
    def reward(self, state: RobotState, seconds: float) -> float:
        """The reward for an env step that lasted `seconds` and ended in `state`."""

    def ready(self, state: RobotState) -> bool:
        """Return whether the episode may start. On a driver, the robot waits at its start pose."""
        return True

    def on_start(self, state: RobotState) -> None:  # noqa: B027
        """Called once the robot stands at its start, before the first `observe`."""

    def terminated(self, state: RobotState) -> bool:
        """Whether the episode ends here, before its time."""
        return False

    def succeeded(self, state: RobotState) -> bool | None:
        """Whether the episode has reached its goal, for a success rate. None if there is none."""
        return None

    def metrics(self, state: RobotState) -> Mapping[str, float]:
        """Figures of an episode that ends in `state`. `dt-rl evaluate` reports their means."""
        return {}

    def simulate_sensors(self, state: RobotState) -> Mapping[str, ArrayLike]:
        """The values of sensors that a simulated robot lacks. Never called on a real one."""
        return {}

    def build_scene(self, world: "World") -> None:  # noqa: B027
        """Adds the episode's things to a simulated robot's world. Called after `reset`."""
