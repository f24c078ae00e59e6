"""A mobile base drives to a goal, for sparse rewards: the three scenarios of Bedi et al. (2022)."""

from cmath import rect
from math import acos, atan2, cos, hypot, pi, radians, sin
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from dt_rl_core.errors import InputError
from dt_rl_env import RobotInfo, RobotState, RobotTask, Velocity
from dt_rl_env.tasks.start_state import start_state

GOAL_SCALE, GOAL_RADIUS, ARENA_RADIUS = 4.0, 0.4, 5.5  # m
# Near the fence, a goal is redrawn GOAL_DRAWS times to find one FENCE_MARGIN metres inside it.
FENCE_MARGIN, GOAL_DRAWS = 0.5, 50
MAX_TILT = radians(20)
MILESTONE = 0.5  # m of progress toward the goal that earns MILESTONE_REWARD
MILESTONE_REWARD, GOAL_REWARD, CRASH_REWARD = 1.0, 10.0, -1.0
BEAMS, LASER_RANGE = 24, 2.0  # the beam count and range in m of the sensor `scan`
PILLAR_RADIUS, PILLAR_HEIGHT = 0.25, 0.6  # m
# Coming within NEAR_MARGIN metres of the filter's obstacle stop costs NEAR_COST per second.
NEAR_MARGIN, NEAR_COST = 0.1, 1.0
GRID = np.arange(-6, 6.25, 0.25)  # m; the x and y of the terrain's height samples
MOUND_HEIGHT, MOUND_SPREAD = 0.45, 0.5  # m; its steepest slope is 29°
RIPPLE_HEIGHT, RIPPLE_WAVES = 0.015, 4  # m of amplitude per wave, and the number of waves


class Navigation(RobotTask):
    """Navigation on open, flat ground. A subclass adds scenery and a sensor that detects it."""

    episode_time = 30.0
    robot_kind = "base"
    sensor_size = 0

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (5 + self.sensor_size,))

    def reset(self, rng: np.random.Generator) -> None:
        self._rng, self._action = rng, [0.0, 0.0]
        self._failed = self._arrived = False
        ((x, y),) = start_state(self.reset_options, target=self._draw_goal())
        self._ahead = complex(x, y)  # the goal in the frame of the start pose

    def build_scene(self, world: Any) -> None:
        self._build(world)
        world.add_marker((self._ahead.real, self._ahead.imag, 0.4), 0.2)

    def on_start(self, state: RobotState) -> None:
        """Place the goal relative to the start pose, and redraw it if it is too near the fence.

        A real base starts wherever it stands, which may be near its fence.
        """
        x, y, yaw = state.position.tolist()
        self._start, heading = complex(x, y), rect(1, yaw)

        def excess(ahead: complex) -> float:
            return max(0, abs(self._start + heading * ahead) + FENCE_MARGIN - self.robot.fence)

        if excess(self._ahead) and not self.reset_options:
            self._ahead = min((complex(*self._draw_goal()) for _ in range(GOAL_DRAWS)), key=excess)
        self._goal = self._start + heading * self._ahead
        self._milestone = abs(self._ahead) - MILESTONE

    def command(self, action: np.ndarray, state: RobotState) -> Velocity:
        self._action = action.tolist()
        return Velocity(action)

    def observe(self, state: RobotState) -> list[float]:
        x, y, yaw = state.position.tolist()
        dx, dy = self._goal.real - x, self._goal.imag - y
        error, distance = atan2(dy, dx) - yaw, hypot(dx, dy) / GOAL_SCALE
        return [distance, cos(error), sin(error), *self._action, *self._sense(state)]

    def reward(self, state: RobotState, seconds: float) -> float:
        place = complex(*state.position[:2].tolist())
        distance = abs(self._goal - place)
        self._failed = self._crashed(state) or abs(place - self._start) > ARENA_RADIUS
        self._arrived = distance < GOAL_RADIUS and not self._failed
        if self._failed or self._arrived:
            return CRASH_REWARD if self._failed else GOAL_REWARD
        if distance < self._milestone:
            self._milestone -= MILESTONE
            return MILESTONE_REWARD
        return 0.0

    def terminated(self, state: RobotState) -> bool:
        return self._failed or self._arrived

    def succeeded(self, state: RobotState) -> bool:
        return self._arrived

    def _draw_goal(self) -> np.ndarray:
        distance = self._rng.uniform(*self.robot.goal_distances)
        bearing = self._rng.uniform(-pi, pi)
        return distance * np.array([cos(bearing), sin(bearing)])

    def _hazards(self) -> np.ndarray:
        """Return four positions around the start. The first blocks the way to the goal."""
        bearings = atan2(self._ahead.imag, self._ahead.real) + np.arange(4) * (pi / 2)
        bearings += self._rng.uniform(-1, 1, 4) * (0.25, 0.5, 0.5, 0.5)
        distances = self._rng.uniform(1.7, 2.2, 4)
        return (distances * np.array([np.cos(bearings), np.sin(bearings)])).T

    def _build(self, world: Any) -> None:
        world.add_ground()

    def _sense(self, state: RobotState) -> list[float]:
        return []

    def _crashed(self, state: RobotState) -> bool:
        return False


class Obstacles(Navigation):
    """Navigation among pillars, which a laser detects and the base must not touch."""

    sensor_size = BEAMS

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        if not robot.scan_topic:
            raise InputError("task obstacles needs the robot file's scan_topic; set it")

    def _build(self, world: Any) -> None:
        world.add_ground()
        for x, y in self._hazards():
            world.add_cylinder((x, y, PILLAR_HEIGHT / 2), PILLAR_RADIUS, PILLAR_HEIGHT)

    def _sense(self, state: RobotState) -> list[float]:
        return (1 - state.sensors["scan"] / LASER_RANGE).tolist()

    def _crashed(self, state: RobotState) -> bool:
        return bool(state.sensors["bumper"])


class FilteredObstacles(Obstacles):
    """`Obstacles` with the safety filter, which prevents crashes: being near a pillar costs."""

    def reward(self, state: RobotState, seconds: float) -> float:
        near = self.robot.radius + self.robot.clearance + NEAR_MARGIN
        cost = NEAR_COST * seconds if state.sensors["scan"].min() < near else 0.0
        return super().reward(state, seconds) - cost


class Terrain(Navigation):
    """Navigation on uneven ground with impassable mounds, which the base senses only by tilt."""

    sensor_size = 2

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        if not robot.imu_topic:
            raise InputError("task terrain needs the robot file's imu_topic; set it")

    def on_start(self, state: RobotState) -> None:
        """Raise the tilt limit if needed: a real base may start on the slope where it failed."""
        super().on_start(state)
        self._max_tilt = max(MAX_TILT, _tilt(state) + radians(2))

    def _build(self, world: Any) -> None:
        """Add ground with ripples and a mound at each hazard, and level at the origin."""
        mounds, rng = self._hazards(), self._rng
        points = np.stack(np.meshgrid(GRID, GRID), -1).reshape(-1, 2)
        waves, phases = rng.uniform(-4, 4, (2, RIPPLE_WAVES)), rng.uniform(0, 7, RIPPLE_WAVES)
        squares = np.square(points[:, None] - mounds).sum(-1).min(-1)
        heights = RIPPLE_HEIGHT * np.sin(points @ waves + phases).sum(-1)
        heights += MOUND_HEIGHT * np.exp(-squares / (2 * MOUND_SPREAD**2))
        heights *= np.interp(np.hypot(*points.T), (0.4, 1.0), (0, 1))
        world.add_ground(heights.reshape(len(GRID), -1))

    def _sense(self, state: RobotState) -> list[float]:
        return (state.sensors["tilt"] / MAX_TILT).tolist()

    def _crashed(self, state: RobotState) -> bool:
        return _tilt(state) > self._max_tilt


def _tilt(state: RobotState) -> float:
    roll, pitch = state.sensors["tilt"].tolist()
    return acos(cos(roll) * cos(pitch))
