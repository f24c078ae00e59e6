"""The lab's task."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, TipVelocity


class Lift(RobotTask):
    """Bring the tip to a height."""

    episode_time = 2.0
    action_space = Box(-1, 1, (1,))
    observation_space = Box(-np.inf, np.inf, (1,))

    def reset(self, rng):
        self.target = self.robot.tip(self.robot.home) + np.array([0, 0, rng.uniform(-0.1, 0.1)])
        return self.robot.home

    def command(self, action, state):
        return TipVelocity([0, 0, 0.15 * action[0]])

    def observe(self, state):
        return [10 * (self.target[2] - state.tip[2])]

    def reward(self, state, seconds):
        return -100 * seconds * abs(self.target[2] - state.tip[2])
