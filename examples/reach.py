"""The tutorial's task: an arm brings its tip to a point near home."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, TipVelocity


class Reach(RobotTask):
    episode_time = 2.0  # seconds
    action_space = Box(-1, 1, (3,))
    observation_space = Box(-np.inf, np.inf, (3,))

    def reset(self, rng):
        self.target = self.robot.tip(self.robot.home) + rng.uniform(-0.08, 0.08, 3)
        return self.robot.home  # the start pose

    def command(self, action, state):
        return TipVelocity(0.15 * action)  # m/s

    def observe(self, state):
        return self.target - state.tip

    def reward(self, state, seconds):
        return -100 * seconds * np.linalg.norm(self.target - state.tip)

    def succeeded(self, state):
        return np.linalg.norm(self.target - state.tip) < 0.02
