"""The task `insert`: an arm feels for a hole whose place it knows only roughly, and puts a peg in.

The hole is in a fixture that never moves. Each episode adds a random error to the estimate of its
place that the policy and the teacher get, so the same task runs on a real fixture.
"""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box

from dt_rl_core.errors import InputError
from dt_rl_env import RobotInfo, RobotState, RobotTask, TipVelocity

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

CLEARANCE = 0.001  # m by which the square hole is wider than the peg
MAX_ERROR = 0.003  # m
TOP, WALL = 0.05, 0.04  # m; the fixture's height, and its width around the hole
ABOVE, DEPTH = 0.005, 0.01  # m; the peg's end starts this far above the hole, and must go so deep
ROAM = 0.008  # m; the peg is not driven further aside, or further up from its start
SPEEDS = np.array([0.005, 0.005, 0.015])  # m/s


class Insert(RobotTask):
    """An action is the peg's velocity. The hole lies under the tip at home."""

    episode_time = 2.0
    robot_kind = "arm"
    action_space = Box(-1.0, 1.0, (3,))
    observation_space = Box(-np.inf, np.inf, (6,))

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        if not robot.tool:
            raise InputError("task insert needs a peg; add it to the robot file as `tool`")
        self.table, self.width = robot.floor or 0.0, 2 * robot.tool.radius + CLEARANCE
        # Where the tip is when the peg's end is level with the mouth of the hole.
        height = self.table + TOP + robot.tool.length + robot.tool.radius
        self.hole = np.append(robot.tip(robot.home)[:2], height)

    def reset(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Pull the peg straight out of the hole, and then go above the hole's estimated place."""
        error = MAX_ERROR * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        self.told = self.hole + np.array([error.real, error.imag, 0])
        rotation, up = self.robot.tip_rotation(self.robot.home), np.array([0, 0, ABOVE])
        return [self.robot.inverse_kinematics(at + up, rotation) for at in (self.hole, self.told)]

    def build_scene(self, world: "World") -> None:
        for side in np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
            centre = self.hole[:2] + side * (self.width + WALL) / 2
            size = np.where(side, WALL, self.width + 2 * WALL)
            world.add_box([*centre, self.table + TOP / 2], [*size, TOP])

    def command(self, action: np.ndarray, state: RobotState) -> TipVelocity:
        offset = state.tip - self.told
        low, high = np.array([[-ROAM, -ROAM, -2 * DEPTH], [ROAM, ROAM, ABOVE + ROAM]])
        linear = np.clip(SPEEDS * action, 5 * (low - offset), 5 * (high - offset))
        return TipVelocity(linear, angular=[0, 0, 0])

    def observe(self, state: RobotState) -> np.ndarray:
        """Return the tip's offset from the hole's estimated place, and the force on the peg."""
        force = state.tip_rotation @ state.sensors["wrench"][:3]
        return np.concatenate([(state.tip - self.told) / [0.003, 0.003, 0.01], force / 10])

    def reward(self, state: RobotState, seconds: float) -> float:
        return 10.0 * self.succeeded(state)

    def terminated(self, state: RobotState) -> bool:
        return self.succeeded(state)

    def succeeded(self, state: RobotState) -> bool:
        return bool(state.tip[2] < self.hole[2] - DEPTH)


def teacher(observation: np.ndarray) -> np.ndarray:
    """Go straight down at the hole's estimated place, ignoring the force."""
    return np.array([0, 0, -0.8])
