"""Reacher, as Farrahi (2021, section 4.1) ran it: bring a two-link arm's fingertip to a target."""

from math import cos, hypot, sin
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pybullet import TORQUE_CONTROL, getJointStates, setJointMotorControlArray, stepSimulation

from dt_rl_core.records import Floats
from dt_rl_env.tasks.bullet import BulletTask, Camera, StepResult, start_state

UPPER_ARM, FOREARM = 0.1, 0.11  # m
MAX_TORQUE = 0.05  # N·m
ELBOW_LIMIT = 3.0  # rad


class Reacher(BulletTask):
    model = "mjcf/reacher.xml"
    joint_names = ("joint0", "joint1")
    gravity = 0.0
    episode_time = 2.4
    camera = Camera(distance=0.75, yaw=0, pitch=-80, target=(0, 0, 0))

    def __init__(self, env_period: float, render_mode: str | None = None) -> None:
        super().__init__(env_period, render_mode)
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (9,))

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
            self._place(*self._find(("target_x", "target_y")), self._target)
        self._steps = 0
        return self._observe(*self._angles, 0.0, 0.0), {}

    def step(self, action: Floats) -> StepResult:
        a0, a1 = action.tolist()
        torques = (
            MAX_TORQUE * (1.0 if a0 > 1.0 else -1.0 if a0 < -1.0 else a0),
            MAX_TORQUE * (1.0 if a1 > 1.0 else -1.0 if a1 < -1.0 else a1),
        )
        body, joints, client = self._body, self._joints, self._client
        setJointMotorControlArray(
            body, joints, TORQUE_CONTROL, forces=torques, physicsClientId=client
        )
        stepSimulation(client)
        shoulder, elbow = getJointStates(body, joints, client)
        v0, v1 = 0.1 * shoulder[1], 0.1 * elbow[1]
        before = self._distance
        observation = self._observe(shoulder[0], elbow[0], v0, v1)
        # The action is charged as it was sent, unclipped.
        cost = 0.1 * (abs(a0 * v0) + abs(a1 * v1)) + 0.01 * (abs(a0) + abs(a1))
        if abs(elbow[0]) > 0.99 * ELBOW_LIMIT:
            cost += 0.1
        reward = 100.0 * (before - self._distance) - self._reward_scale * cost
        self._steps += 1
        return observation, reward, False, self._steps >= self._episode_steps, {}

    def _observe(self, q0: float, q1: float, v0: float, v1: float) -> Floats:
        # The thesis read the fingertip from PyBullet's cache, which is a step behind the joints.
        shoulder, elbow = self._angles
        self._angles = [q0, q1]
        x, y = self._target
        dx = UPPER_ARM * cos(shoulder) + FOREARM * cos(shoulder + elbow) - x
        dy = UPPER_ARM * sin(shoulder) + FOREARM * sin(shoulder + elbow) - y
        self._distance: float = hypot(dx, dy)
        return np.array((x, y, dx, dy, cos(q0), sin(q0), v0, q1 / ELBOW_LIMIT, v1), np.float32)
