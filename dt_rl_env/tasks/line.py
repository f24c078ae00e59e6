"""Two one-dimensional tasks with sparse rewards and a speed as the action (Bedi et al. 2021)."""

from abc import abstractmethod
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from PIL import Image, ImageDraw

from dt_rl_core.records import Floats
from dt_rl_core.timing import steps_in
from dt_rl_env.tasks.start_state import start_state

BASE_PERIOD = 0.1  # s; the step length of the original tasks
WIDTH, HEIGHT, MARGIN = 480, 360, 40


class LineTask(gymnasium.Env):
    """A point on a line, whose speed is the action."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    ends: ClassVar[tuple[float, float]]
    start: ClassVar[float]
    goals: ClassVar[tuple[float, ...]]
    unit: ClassVar[float]  # the observation is the position divided by this
    max_action: ClassVar[float]
    episode_time: ClassVar[float]
    succeeded = False

    def __init__(self, env_period: float, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self._share = env_period / BASE_PERIOD
        self._episode_steps = steps_in(self.episode_time, env_period)
        self.action_space = Box(-self.max_action, self.max_action, (1,))
        self.observation_space = Box(self.ends[0] / self.unit, self.ends[1] / self.unit, (1,))

    @abstractmethod
    def _move(self, action: float) -> tuple[float, bool]:
        """Update the position and `succeeded`. Return the reward and whether the episode ends."""

    def _height(self, position: np.ndarray) -> np.ndarray:
        """Return the ground's height for rendering, from 0 to 1."""
        return np.zeros_like(position)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        ((position,),) = start_state(options, position=np.array([self.start]))
        self._place(position)
        self._steps_left, self.succeeded = self._episode_steps, False
        return self._observe(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        reward, over = self._move(min(max(float(action[0]), -self.max_action), self.max_action))
        self._steps_left -= 1
        return self._observe(), reward, over, not self._steps_left, {}

    def _place(self, position: float) -> None:
        self._position = min(max(position, self.ends[0]), self.ends[1])

    def _observe(self) -> Floats:
        return np.array([self._position / self.unit], np.float32)

    def render(self) -> Any:
        if not self.render_mode:
            return None
        picture = Image.new("RGB", (2 * WIDTH, 2 * HEIGHT), "white")
        pen = ImageDraw.Draw(picture)
        pen.line(self._pixels(np.linspace(*self.ends, 100)), "gray", 6)
        for x, y in self._pixels(np.array(self.goals)):
            pen.polygon([(x, y), (x, y - 70), (x + 40, y - 55), (x + 4, y - 40)], "red")
        ((x, y),) = self._pixels(np.array([self._position]))
        pen.ellipse((x - 18, y - 36, x + 18, y), "royalblue")
        return np.asarray(picture.reduce(2))

    def _pixels(self, positions: np.ndarray) -> list[tuple[float, float]]:
        across = np.interp(positions, self.ends, (MARGIN, WIDTH - MARGIN))
        down = np.interp(self._height(positions), (0, 1), (HEIGHT - MARGIN, 2 * MARGIN))
        return list(zip(2 * across, 2 * down, strict=True))


class MountainCar(LineTask):
    """Pathological Mountain Car: a small reward lies near the start, and a large one far away."""

    ends, start, goals, unit = (-4.0, 3.709), 2.26, (-4.0, 2.667), 4.0
    max_action, episode_time = 20.0, 20.0

    def _move(self, action: float) -> tuple[float, bool]:
        self._place(self._position + BASE_PERIOD * self._share * action)
        far, near = self.goals
        self.succeeded = self._position <= far
        prize = 500.0 if self.succeeded else 10.0 if abs(self._position - near) < 0.019 else 0.0
        return prize - 0.001 * self._share * action**2, prize > 0

    def _height(self, position: np.ndarray) -> np.ndarray:
        return (4 * position**2 - position**3) / 128


class Mario(LineTask):
    """Mario 1D: the only reward is for stepping off the left end."""

    ends, start, goals, unit = (0.0, 1.0), 0.9, (0.0,), 1.0
    max_action, episode_time = 0.1, 5.0

    def _move(self, action: float) -> tuple[float, bool]:
        position = self._position + self._share * action
        self.succeeded = position < 0
        self._place(position)
        return float(self.succeeded), self.succeeded
