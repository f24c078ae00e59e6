"""The task `push`: an arm pushes a block across the table to a goal, with the peg on its tip."""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import Ask, RobotInfo, RobotState, RobotTask, TipVelocity

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

BLOCK = (0.08, 0.08, 0.04)  # m
# Places on the table, as x and y from under the tip at home, in metres.
START, BLOCK_PLACE, GOAL = (0.0, -0.14), (0.0, -0.05), (0.0, 0.07)
BLOCK_SPREAD, GOAL_SPREAD = (0.03, 0.01), (0.05, 0.02)
TOLERANCE = 0.025  # m
GAP = 0.015  # m between the peg's end and the table
SPEED = 0.12  # m/s


class Push(RobotTask):
    """An action is the peg's velocity along the table."""

    episode_time = 5.0
    robot_kind = "arm"
    action_space = Box(-1.0, 1.0, (2,))
    observation_space = Box(-np.inf, np.inf, (6,))

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        self.middle, self.table = robot.tip(robot.home)[:2], robot.floor or 0.0
        self.height = (
            self.table + GAP + (robot.tool.length + robot.tool.radius if robot.tool else 0)
        )
        start = [*self.middle + START, self.height]
        self.start = robot.inverse_kinematics(start, robot.tip_rotation(robot.home))

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self.place = self.middle + BLOCK_PLACE + BLOCK_SPREAD * rng.uniform(-1, 1, 2)
        goal = self.middle + GOAL + GOAL_SPREAD * rng.uniform(-1, 1, 2)
        self.target = np.append(goal, self.table)
        return self.start

    def build_scene(self, world: "World") -> None:
        centre = [*self.place, self.table + BLOCK[2] / 2]
        world.add_object("block", BLOCK, centre, mass=0.1, friction=0.4, colour=(0.1, 0.6, 0.3, 1))

    def ready(self, state: RobotState) -> bool | Ask:
        offset = state.sensors["block"][:2] - self.middle - BLOCK_PLACE
        is_back = (np.abs(offset) < np.add(BLOCK_SPREAD, 0.01)).all()
        return bool(is_back) or Ask("put the block back, 9 cm ahead of the peg")

    def command(self, action: np.ndarray, state: RobotState) -> TipVelocity:
        return TipVelocity([*SPEED * action, 5 * (self.height - state.tip[2])], angular=[0, 0, 0])

    def observe(self, state: RobotState) -> np.ndarray:
        """Return the peg-to-block and block-to-goal offsets in dm, and the block's yaw."""
        x, y, _, _, _, qz, qw = state.sensors["block"]
        block, yaw = np.array([x, y]), 8 * np.arctan2(qz, qw)  # a square repeats four times a turn
        ways = np.concatenate([block - state.tip[:2], self.target[:2] - block])
        return np.array([*10 * ways, np.sin(yaw) / 2, np.cos(yaw) / 2])

    def reward(self, state: RobotState, seconds: float) -> float:
        return 10.0 * self.succeeded(state)

    def terminated(self, state: RobotState) -> bool:
        return self.succeeded(state)

    def succeeded(self, state: RobotState) -> bool:
        return bool(np.linalg.norm(state.sensors["block"][:2] - self.target[:2]) < TOLERANCE)


def teacher(observation: np.ndarray) -> np.ndarray:
    """Get behind the block as seen from the goal, and push until it is level with the goal."""
    to_block, to_goal = observation[:2], observation[2:4]
    forward = to_goal / (np.linalg.norm(to_goal) + 0.01)
    aside = to_block - forward * (to_block @ forward)
    if to_block[1] > 0.52:  # the peg has yet to reach the block
        return np.clip(forward * (1 - 3 * np.linalg.norm(aside)) + 6 * aside, -1, 1)
    return np.clip(3 * to_goal[1], 0, 0.8) * (forward + 3 * aside)
