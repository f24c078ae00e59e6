"""The tutorial's task: an arm brings its tip to a point near home, in the y–z plane."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, TipVelocity


class Reach(RobotTask):
    episode_time = 2.0  # seconds
    action_space = Box(-1, 1, (2,))
    observation_space = Box(-np.inf, np.inf, (2,))

    def reset(self, rng):
        self.target = self.robot.tip(self.robot.home) + np.r_[0, rng.uniform(-0.12, 0.12, 2)]
        return self.robot.home  # the start pose

    def command(self, action, state):
        return TipVelocity([0, *0.15 * action])  # m/s

    def observe(self, state):
        return (self.target - state.tip)[1:]

    def reward(self, state, seconds):
        return -100 * seconds * np.linalg.norm(self.target - state.tip)

    def succeeded(self, state):
        return np.linalg.norm(self.target - state.tip) < 0.02
