"""The tasks and the hidden arms on which choose_dt.py checks `dt-rl choose-dt`."""

from math import copysign

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotTask, Velocity
from dt_rl_env.robots.model import Servo


class TwoJoints(RobotTask):
    """The shoulder and the elbow move to angles that `self.goal` gives, relative to home."""

    action_space = Box(-1, 1, (2,))
    observation_space = Box(-np.inf, np.inf, (4,))
    speed = 0.5  # rad/s

    def __init__(self, robot):
        super().__init__(robot)
        self.home = robot.home[1:3]

    def command(self, action, state):
        return Velocity([0, *self.speed * action, 0, 0, 0])

    def offset(self, state):
        return self.goal + self.home - state.position[1:3]

    def observe(self, state):
        return np.r_[10 * self.offset(state), state.velocity[1:3] / self.speed]


class Chase(TwoJoints):
    """The goal jumps every 0.37 s, so a quick reaction pays."""

    episode_time = 2.0

    def reset(self, rng):
        self.goals, self.time = rng.uniform(-0.05, 0.05, (6, 2)), 0.0
        self.goal = self.goals[0]
        return self.robot.home

    def reward(self, state, seconds):
        distance = np.hypot(*self.offset(state))
        self.time += seconds
        self.goal = self.goals[int(self.time / 0.37)]
        return -100 * seconds * distance


class Find(TwoJoints):
    """Only a region far from home is rewarded, so long moves of exploration pay."""

    episode_time = 3.0

    def reset(self, rng):
        self.goal = np.array([0.22, -0.22])
        return self.robot.home

    def reward(self, state, seconds):
        return seconds * (np.hypot(*self.offset(state)) < 0.16)


class SpringyServo(Servo):
    """A joint that no `model` describes: it rings at 3 Hz, and sticks below 0.01 rad/s."""

    RATE, DAMPING, STICKS = 2 * np.pi * 3, 0.3, 0.01

    def __init__(self, joint, home, position):
        super().__init__(joint, home, position)
        self._stretch = self._speed = 0.0

    def step(self, setpoint, seconds):
        self._stretch += super().step(setpoint, seconds)
        pull = self.RATE**2 * self._stretch - 2 * self.DAMPING * self.RATE * self._speed
        self._speed += pull * seconds
        moved = copysign(max(abs(self._speed) - self.STICKS, 0), self._speed) * seconds
        self._stretch -= moved
        return moved
