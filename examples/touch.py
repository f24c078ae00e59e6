"""A task of your own on an arm: bring the tip to a target, and touch nothing. In this folder:

dt-rl train task:=touch:Touch algorithm:=sac mode:=direct dt:=0.04 env_steps:=3e4
"""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, Velocity


class Touch(RobotTask):
    episode_time = 4.0  # seconds

    def __init__(self, robot, force=5.0):
        super().__init__(robot)
        self.force = force
        self.action_space = Box(-1, 1, (len(robot.joints),))
        self.observation_space = Box(-np.inf, np.inf, (len(robot.joints) + 3,))

    def reset(self, rng):
        self.target = self.robot.tip(self.robot.home) + rng.uniform(-0.1, 0.1, 3)
        return self.robot.home

    def command(self, action, state):
        return Velocity(0.5 * action)

    def observe(self, state):
        return np.concatenate([state.position, self.target - state.tip])

    def reward(self, state, seconds):
        # Never negative, or ending the episode by a touch would pay.
        return seconds * np.exp(-np.linalg.norm(self.target - state.tip) / 0.1)

    def terminated(self, state):
        return np.linalg.norm(state.sensors["wrench"]) > self.force
