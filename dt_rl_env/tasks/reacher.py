"""Reacher, as Farrahi (2021, section 4.1) ran it: bring a two-link arm's fingertip to a target."""

from math import cos, hypot, sin
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pybullet import stepSimulation

from dt_rl_core.records import Floats, Held
from dt_rl_env.robots.world import RED, Camera
from dt_rl_env.tasks.bullet import BulletTask
from dt_rl_env.tasks.start_state import start_state

UPPER_ARM, FOREARM = 0.1, 0.11  # m
MAX_TORQUE = 0.05  # N·m
ELBOW_LIMIT = 3.0  # rad
STUCK = 0.99 * ELBOW_LIMIT


class Reacher(BulletTask):
    """A two-link arm brings its fingertip to a target, by torques."""

    model = "mjcf/reacher.xml"
    joint_names = ("joint0", "joint1")
    gravity = 0.0
    episode_time = 2.4
    camera = Camera(distance=0.75, yaw=0, pitch=-80, target=(0, 0, 0))

    def __init__(self, env_period: float, render_mode: str | None = None) -> None:
        super().__init__(env_period, render_mode)
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (9,))
        if render_mode:
            self._marker = self._find(("target_x", "target_y"))
            self._paint(self._marker[0], RED)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._target, self._angles = start_state(
            options,
            target=self.np_random.uniform(-0.27, 0.27, 2),
            joints=self.np_random.uniform(-3.14, 3.14, 2),
        )
        self._place(self._body, self._joints, self._angles)
        if self.render_mode:
            self._place(*self._marker, self._target)
        self._steps_left = self._episode_steps
        dx, dy = self._from_target(*self._angles)
        self._distance = hypot(dx, dy)
        return self._observe(dx, dy, 0.0, 0.0), {}

    def hold(self, action: Floats, steps: int) -> Held:
        a0, a1 = action.tolist()
        torques = (MAX_TORQUE * min(max(a0, -1.0), 1.0), MAX_TORQUE * min(max(a1, -1.0), 1.0))
        drive, read, client = self._drive(torques), self._read, self._client
        steps = min(steps, self._steps_left)
        q0, q1 = self._angles
        speed0 = speed1 = 0.0
        stuck = 0
        for _ in range(steps):
            previous = q0, q1
            drive()
            stepSimulation(client)
            (q0, v0, _, _), (q1, v1, _, _) = read()
            speed0 += abs(v0)
            speed1 += abs(v1)
            stuck += abs(q1) > STUCK
        self._angles = [q0, q1]
        self._steps_left -= steps
        # The thesis read the fingertip from PyBullet's cache, which is a step behind the joints.
        dx, dy = self._from_target(*previous)
        before, self._distance = self._distance, hypot(dx, dy)
        # Electricity, stall torque and a stuck elbow. The action is charged as sent, unclipped.
        cost = 0.01 * (abs(a0) * (speed0 + steps) + abs(a1) * (speed1 + steps)) + 0.1 * stuck
        reward = 100.0 * (before - self._distance) - self._reward_scale * cost
        return self._observe(dx, dy, v0, v1), reward, False, not self._steps_left, steps

    def _from_target(self, q0: float, q1: float) -> tuple[float, float]:
        x, y = self._target
        return (
            UPPER_ARM * cos(q0) + FOREARM * cos(q0 + q1) - x,
            UPPER_ARM * sin(q0) + FOREARM * sin(q0 + q1) - y,
        )

    def _observe(self, dx: float, dy: float, v0: float, v1: float) -> Floats:
        q0, q1 = self._angles
        values = (*self._target, dx, dy, cos(q0), sin(q0), 0.1 * v0, q1 / ELBOW_LIMIT, 0.1 * v1)
        return np.array(values, np.float32)
