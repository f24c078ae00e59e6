"""The task `lift`: an arm with a gripper picks up a cube, and holds it above the table."""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box, Space

from dt_rl_env import Ask, Position, RobotInfo, RobotState, RobotTask, TipVelocity

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

SIDE = 0.04  # m
SPREAD = 0.08  # m; the cube lies this far, in x and in y, from under the tip at home
LIFTED = 0.08  # m above the table
CEILING = 0.16  # m above the table, past which the tip is not driven
SPEEDS = np.array([0.15, 0.15, 0.1])  # m/s


class Lift(RobotTask):
    """An action is the tip's velocity, and the gripper's opening from −1 (closed) to 1."""

    episode_time = 4.0
    robot_kind = "arm"
    action_space = Box(-1.0, 1.0, (4,))
    observation_space: Space = Box(-np.inf, np.inf, (5,))

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        self.middle = np.array([*robot.tip(robot.home)[:2], robot.floor or 0.0])  # on the table

    def reset(self, rng: np.random.Generator) -> list[Position]:
        self.place = self.middle + np.append(rng.uniform(-SPREAD, SPREAD, 2), SIDE / 2)
        return [Position(self.robot.home, gripper=1)]

    def build_scene(self, world: "World") -> None:
        world.add_object("cube", size=[SIDE] * 3, position=self.place, mass=0.05)

    def ready(self, state: RobotState) -> bool | Ask:
        in_reach = np.abs(state.sensors["cube"][:3] - self.middle).max() < SPREAD + 0.01
        return bool(in_reach) or Ask("put the cube on the table, under the gripper")

    def command(self, action: np.ndarray, state: RobotState) -> TipVelocity:
        linear = SPEEDS * action[:3]
        linear[2] = min(linear[2], 5 * (self.middle[2] + CEILING - state.tip[2]))
        return TipVelocity(linear, angular=[0, 0, 0], gripper=(action[3] + 1) / 2)

    def observe(self, state: RobotState) -> np.ndarray:
        """Return the cube's offset from the tip and its height, in dm, and the opening."""
        cube = state.sensors["cube"][:3]
        return np.array([*10 * (cube - state.tip), 10 * (cube[2] - self.middle[2]), state.gripper])

    def reward(self, state: RobotState, seconds: float) -> float:
        return 10 * seconds * self.succeeded(state)

    def succeeded(self, state: RobotState) -> bool:
        return bool(state.sensors["cube"][2] > self.middle[2] + LIFTED)


def teacher(observation: np.ndarray) -> list[float]:
    """Move over the cube, go down, close the gripper, and go up."""
    x, y, z, _, opening = observation[:5]
    aside = np.hypot(x, y)
    if opening < 0.6 and aside < 0.25 and z > -0.25:
        return [0, 0, 1, -1]
    if aside < 0.15 and z > -0.15:
        return [3 * x, 3 * y, -0.5, -1]
    return [4 * x, 4 * y, np.clip(4 * (z + min(3 * aside, 0.45)), -1, 1), 1]
