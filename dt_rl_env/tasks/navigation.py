"""A mobile base drives to a goal, for sparse rewards: the three scenarios of Bedi et al. (2022)."""

from math import atan2, cos, hypot, pi, radians, sin
from typing import Any

import gymnasium
import numpy as np
import pybullet
from gymnasium.spaces import Box

from dt_rl_core.records import Floats
from dt_rl_core.timing import steps_in
from dt_rl_env.robots.diff_drive import BEAMS, LASER_RANGE, Base, draw_goal
from dt_rl_env.robots.diff_drive.driver import tilt
from dt_rl_env.robots.diff_drive.pilot import BasePilot
from dt_rl_env.robots.diff_drive.sim import BulletBase
from dt_rl_env.tasks import scenery
from dt_rl_env.tasks.bullet import Held
from dt_rl_env.tasks.start_state import start_state
from dt_rl_env.world import Camera, World

EPISODE_TIME = 30.0  # s
GOAL_DISTANCES, GOAL_RADIUS, ARENA_RADIUS = (3.5, 4.0), 0.4, 5.5  # m
MAX_TILT = radians(20)
MILESTONE = 0.5  # m nearer to the goal than at the last one
MILESTONE_REWARD, GOAL_REWARD, CRASH_REWARD = 1.0, 10.0, -1.0
CAMERA = Camera(distance=10.5, yaw=0, pitch=-55, target=(0, -0.6, 0))


class Navigation(gymnasium.Env):
    """On open, flat ground. A subclass adds scenery, and a sensor for it."""

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012
    sensor_size = 0

    def __init__(
        self, env_period: float, render_mode: str | None = None, pilot: BasePilot | None = None
    ) -> None:
        """With a `pilot` the base is the one behind it, in its own surroundings."""
        self.render_mode, self._env_period = render_mode, env_period
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (5 + self.sensor_size,))
        self.succeeded = False
        self._world = World(render_mode, CAMERA)
        self._client, self._pilot = self._world.client, pilot
        self._solids: list[int] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        if self._pilot:
            self._goal = self._pilot.begin(self.np_random)
        else:
            (self._goal,) = start_state(options, target=draw_goal(self.np_random, *GOAL_DISTANCES))
        self.base: Base = self._pilot or self._simulate()
        self._pose, self.succeeded = self.base.pose(), False
        # A real base may have to start on the slope that ended its last episode.
        self._max_tilt = max(MAX_TILT, tilt(self._pose.roll, self._pose.pitch) + radians(2))
        self._milestone = hypot(*self._goal) - MILESTONE
        self._steps_left = steps_in(EPISODE_TIME, self._env_period)
        return self._observe(0.0, 0.0), {}

    def _simulate(self) -> BulletBase:
        pybullet.resetSimulation(physicsClientId=self._client)  # contacts too are forgotten
        pybullet.setGravity(0, 0, -9.81, self._client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=self._env_period,
            numSolverIterations=20,
            deterministicOverlappingPairs=1,
            physicsClientId=self._client,
        )
        self._build()
        base = BulletBase(self._client)
        if self.render_mode:
            scenery.goal_marker(self._client, *self._goal)
        return base

    def hold(self, action: Floats, steps: int) -> Held:
        """Up to `steps` env steps under one action, with one observation built at their end."""
        speed, turn_rate = (min(max(value, -1.0), 1.0) for value in action.tolist())
        self.base.drive(speed, turn_rate)
        total, made, over = 0.0, 0, False
        while made < steps and self._steps_left and not over:
            self.base.step()
            self._pose = self.base.pose()
            reward, over = self._judge()
            total, made, self._steps_left = total + reward, made + 1, self._steps_left - 1
        return self._observe(speed, turn_rate), total, over, not self._steps_left, made

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        return *self.hold(action, 1)[:4], {}

    def _judge(self) -> tuple[float, bool]:
        """The reward for where the base now stands, and whether that ends the episode."""
        pose = self._pose
        distance = hypot(self._goal[0] - pose.x, self._goal[1] - pose.y)
        if self._crashed() or hypot(pose.x, pose.y) > ARENA_RADIUS:
            return CRASH_REWARD, True
        if distance < GOAL_RADIUS:
            self.succeeded = True
            return GOAL_REWARD, True
        if distance < self._milestone:
            self._milestone -= MILESTONE
            return MILESTONE_REWARD, False
        return 0.0, False

    def _observe(self, speed: float, turn_rate: float) -> Floats:
        dx, dy = self._goal[0] - self._pose.x, self._goal[1] - self._pose.y
        error, distance = atan2(dy, dx) - self._pose.yaw, hypot(dx, dy) / GOAL_DISTANCES[1]
        values = (distance, cos(error), sin(error), speed, turn_rate, *self._sense())
        return np.array(values, np.float32)

    def _hazards(self) -> np.ndarray:
        """Four places around the start, of which the first is in the way to the goal."""
        bearings = atan2(self._goal[1], self._goal[0]) + np.arange(4) * (pi / 2)
        bearings += self.np_random.uniform(-1, 1, 4) * (0.25, 0.5, 0.5, 0.5)
        distances = self.np_random.uniform(1.7, 2.2, 4)
        return (distances * np.array([np.cos(bearings), np.sin(bearings)])).T

    def _build(self) -> None:
        scenery.flat_ground(self._client)

    def _sense(self) -> list[float]:
        return []

    def _crashed(self) -> bool:
        return False

    def render(self) -> Any:
        return self._world.render()

    def close(self) -> None:
        self._world.close()


class Obstacles(Navigation):
    """Pillars, which a laser sees and the base must not touch."""

    sensor_size = BEAMS

    def _build(self) -> None:
        super()._build()
        self._solids = [scenery.pillar(self._client, x, y) for x, y in self._hazards()]

    def _sense(self) -> list[float]:
        return [1 - distance / LASER_RANGE for distance in self.base.scan()]

    def _crashed(self) -> bool:
        return self.base.touches(self._solids)


class Terrain(Navigation):
    """Uneven ground, with mounds too steep to cross. The base knows them only by its tilt."""

    sensor_size = 2

    def _build(self) -> None:
        scenery.uneven_ground(self._client, self._hazards(), self.np_random)

    def _sense(self) -> list[float]:
        return [self._pose.roll / MAX_TILT, self._pose.pitch / MAX_TILT]

    def _crashed(self) -> bool:
        return tilt(self._pose.roll, self._pose.pitch) > self._max_tilt
