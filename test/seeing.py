"""A Gymnasium task whose answer is only in its image."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Spot(gymnasium.Env):
    """The best action is the x of a bright spot. `layout` says how the image is observed."""

    env_period = 0.1
    action_space = Box(-1, 1, (1,))

    def __init__(self, layout="dict", side=12):
        self.layout, self.side = layout, side
        shape = {"grey": (side, side), "first": (3, side, side)}.get(layout, (side, side, 3))
        image = Box(0, 255, shape, np.uint8)
        parts = {"count": Box(0, 9, (1,)), "eye": image}
        self.observation_space = Dict(parts) if layout in ("dict", "floats") else image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        reward, self.steps = -abs(action[0] - self.x), self.steps + 1
        return self._observe(), reward, False, self.steps == 5, {}

    def _observe(self):
        row, column = self.np_random.integers(1, self.side - 2, size=2)
        image, self.x = np.zeros((self.side, self.side, 3), np.uint8), (column - 5) / 5
        image[row : row + 2, column : column + 2] = 255, 200, self.steps
        return {
            "dict": {"count": np.float32([self.steps]), "eye": image},
            "floats": {"count": np.float32([self.steps]), "eye": image / 255},
            "grey": image[..., 0],
            "first": image.transpose(2, 0, 1),
        }.get(self.layout, image)
