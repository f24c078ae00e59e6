"""A task with a camera: bring the Panda's hand over a ball that only the camera shows. Run it here:

dt-rl train task:=look:Look robot_file:=panda algorithm:=fast_sac dt:=0.08 duration:=200 \
    mode:=direct
"""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, TipVelocity


class Look(RobotTask):
    episode_time = 2.0  # seconds
    action_space = Box(-1, 1, (2,))
    observation_space = Box(0, 255, (48, 48, 3), np.uint8)

    def reset(self, rng):
        self.place = self.robot.tip(self.robot.home)[:2] + rng.uniform(-0.08, 0.08, 2)
        return self.robot.home

    def build_scene(self, world):
        world.add_object("ball", [0.04] * 3, [*self.place, 0.02], shape="sphere")

    def command(self, action, state):
        return TipVelocity([*0.15 * action, 0], angular=[0, 0, 0])

    def observe(self, state):
        return state.images["wrist"]

    def reward(self, state, seconds):
        return -100 * seconds * self.error(state)

    def succeeded(self, state):
        return self.error(state) < 0.02

    def error(self, state):
        return np.linalg.norm(state.sensors["ball"][:2] - state.tip[:2])
