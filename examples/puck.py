"""A task of your own: push a puck to the middle of a table. In this folder:

dt-rl train task:=puck:Puck task_args:='{friction: 2}' env_steps:=1e5 dt:=0.05
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

EPISODE_TIME = 3.0  # s
MAX_PUSH = 4.0  # m/s²


class Puck(gymnasium.Env):
    env_period = 0.01  # the seconds in one `step`; δt is a multiple of this
    observation_space = Box(-np.inf, np.inf, (4,))  # place and velocity
    action_space = Box(-1.0, 1.0, (2,))  # dt_rl clips actions to this

    def __init__(self, friction=1.0):
        self.friction = friction

    def reset(self, *, seed=None, options=None):
        # Draw from np_random alone and keep nothing of the last episode: then resumes are exact.
        super().reset(seed=seed)
        self.place, self.velocity = self.np_random.uniform(-1, 1, 2), np.zeros(2)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.velocity += (MAX_PUSH * action - self.friction * self.velocity) * self.env_period
        self.place += self.velocity * self.env_period
        self.steps += 1
        distance = float(np.linalg.norm(self.place))
        reward = -distance * self.env_period
        truncated = self.steps >= EPISODE_TIME / self.env_period
        return self.observe(), reward, False, truncated, {"is_success": distance < 0.1}

    def observe(self):
        return np.concatenate([self.place, self.velocity], dtype=np.float32)
