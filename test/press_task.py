"""A task that presses on a box. Tests copy this file into their working directory."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, TipVelocity


class Press(RobotTask):
    """Presses on a box, whatever the action. The return is the peak force."""

    episode_time = 2.0
    action_space = observation_space = Box(-1, 1, (1,))

    def __init__(self, robot, speed=0.05):
        super().__init__(robot)
        self.speed = speed

    def reset(self, rng):
        self.peak = 0.0
        return self.robot.home

    def build_scene(self, world):
        world.add_box(self.robot.tip(self.robot.home) - [0, 0, 0.12], [0.3, 0.3, 0.1])

    def command(self, action, state):
        return TipVelocity([0, 0, -self.speed])

    def observe(self, state):
        return [0.0]

    def reward(self, state, seconds):
        before, self.peak = self.peak, max(self.peak, np.linalg.norm(state.sensors["wrench"]))
        return self.peak - before
