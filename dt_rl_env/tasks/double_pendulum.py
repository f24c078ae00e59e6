"""The inverted double pendulum of Farrahi (2021, section 6.1): push a cart to balance two poles."""

from math import cos, sin
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pybullet import stepSimulation

from dt_rl_core.records import Floats, Held
from dt_rl_env.robots.world import Camera
from dt_rl_env.tasks.bullet import BulletTask
from dt_rl_env.tasks.start_state import start_state

POLE = 0.6  # m
MAX_FORCE = 200.0  # N
FALLEN = 0.7  # m; an episode ends when the upper pole's centre falls to this height


def upper_centre(cart: float, lower: float, upper: float) -> tuple[float, float]:
    """Return the x and z of the upper pole's centre."""
    return (
        cart + POLE * sin(lower) + POLE / 2 * sin(lower + upper),
        POLE * cos(lower) + POLE / 2 * cos(lower + upper),
    )


class DoublePendulum(BulletTask):
    """A cart balances two poles."""

    model = "mjcf/inverted_double_pendulum.xml"
    joint_names = ("slider", "hinge", "hinge2")
    gravity = 9.8
    episode_time = 16.0
    camera = Camera(distance=2.4, yaw=0, pitch=-5, target=(0, 0, 0.5))

    def __init__(self, env_period: float, render_mode: str | None = None) -> None:
        super().__init__(env_period, render_mode)
        self.action_space = Box(-1.0, 1.0, (1,))
        self.observation_space = Box(-np.inf, np.inf, (9,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        drawn = np.append(0.0, self.np_random.uniform(-0.1, 0.1, 2))
        (self._positions,) = start_state(options, joints=drawn)
        self._place(self._body, self._joints, self._positions)
        self._steps_left = self._episode_steps
        return self._observe(upper_centre(*self._positions)[0], 0.0, 0.0, 0.0), {}

    def hold(self, action: Floats, steps: int) -> Held:
        drive = self._drive((MAX_FORCE * min(max(action.item(), -1.0), 1.0),))
        reward, made, fallen = 0.0, 0, False
        while made < min(steps, self._steps_left) and not fallen:
            # The thesis read the pole from PyBullet's cache, which is a step behind the joints.
            x, z = upper_centre(*self._positions)
            drive()
            stepSimulation(self._client)
            cart, lower, upper = self._read()
            self._positions = [cart[0], lower[0], upper[0]]
            reward += self._reward_scale * (10.0 - 0.01 * x * x - (z - 1.7) ** 2)
            made, fallen = made + 1, z <= FALLEN
        self._steps_left -= made
        observation = self._observe(x, cart[1], lower[1], upper[1])
        return observation, reward, fallen, not self._steps_left, made

    def _observe(self, x: float, speed: float, lower_speed: float, upper_speed: float) -> Floats:
        cart, lower, upper = self._positions
        poles = (cos(lower), sin(lower), lower_speed, cos(upper), sin(upper), upper_speed)
        return np.array((cart, speed, x, *poles), np.float32)
