"""The task `point`: any arm moves its tip to a target in 3D, using all its joints."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env import RobotInfo, RobotState, RobotTask, Velocity

SPREAD = 0.4  # rad; a target is the tip position of a pose this close to home in each joint
ROAM = 0.8  # rad from home, beyond which a joint is not driven further out
MARGIN = 0.04  # m and rad that a target's pose keeps from every limit
MAX_MARGIN = 0.2  # the margin is at most this share of a joint's range
TOLERANCE = 0.02  # m
MAX_DRAWS = 1000


class Point(RobotTask):
    """An action is each joint's speed, as a share of the robot's `max_speed`."""

    episode_time = 3.0
    robot_kind = "arm"

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        self.home, count = robot.home, len(robot.joints)
        self.action_space = Box(-1.0, 1.0, (count,))
        self.observation_space = Box(-np.inf, np.inf, (2 * count + 6,))

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        lower, upper = self.robot.lower, self.robot.upper
        margin = np.minimum(MARGIN, MAX_MARGIN * (upper - lower))
        low = np.maximum(self.home - SPREAD, lower + margin)
        high = np.minimum(self.home + SPREAD, upper - margin)
        for _ in range(MAX_DRAWS):
            pose = low + (high - low) * rng.random(len(low))
            if self.robot.allows(pose, MARGIN):
                self.target = self.robot.tip(pose)
                return self.home
        raise ValueError("no pose near home is well inside the limits; widen them, or move home")

    def command(self, action: np.ndarray, state: RobotState) -> Velocity:
        outward = (state.position - self.home) * np.sign(action) > ROAM
        return Velocity(np.where(outward, 0.0, self.robot.max_speed * action))

    def observe(self, state: RobotState) -> np.ndarray:
        """Return the joint offsets from home, the joint speeds, and the offset to the target.

        The target offset appears twice: linearly, and magnified for the last few centimetres.
        """
        offset = self.target - state.tip
        near = offset / (np.linalg.norm(offset) + TOLERANCE)
        speeds = state.velocity / self.robot.max_speed
        return np.concatenate([state.position - self.home, speeds, 5 * offset, near])

    def reward(self, state: RobotState, seconds: float) -> float:
        error = self.error(state)
        return 25 * seconds * (TOLERANCE / (TOLERANCE + error) - 5 * error)

    def succeeded(self, state: RobotState) -> bool:
        return self.error(state) < TOLERANCE

    def metrics(self, state: RobotState) -> dict[str, float]:
        return {"final_error_mm": 1000 * self.error(state)}

    def error(self, state: RobotState) -> float:
        """Return the distance in metres from the tip to the target."""
        return float(np.linalg.norm(self.target - state.tip))
