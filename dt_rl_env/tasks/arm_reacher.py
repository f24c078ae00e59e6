"""UR-Reacher-2 (Mahmood et al. 2018), as Farrahi (2021, section 6.3) ran it."""

from math import atan2, cos, exp, hypot, sin

import numpy as np
from gymnasium.spaces import Box

from dt_rl_core.errors import InputError
from dt_rl_env import RobotInfo, RobotState, RobotTask, Velocity
from dt_rl_env.tasks.start_state import start_state

REWARD_PERIOD = 0.008  # s; rewards are scaled to a step of this length
MAX_DRAWS = 10_000


class ArmReacher(RobotTask):
    """Two joints bring the tip to a target in the vertical y-z plane."""

    episode_time = 4.0

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        for key in ("moving_joints", "target_low", "target_high"):
            if not len(getattr(robot, key)):
                raise InputError(f"task ur5_reacher needs the robot file's {key}; set it")
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (8,))
        self._moving = [robot.joints.index(name) for name in robot.moving_joints]
        self._home = robot.home.tolist()
        self._max_speeds = np.broadcast_to(robot.max_speed, len(self._home)).tolist()
        self._draw_target(np.random.default_rng(0))  # fail early if no target is reachable

    def reset(self, rng: np.random.Generator) -> list[float]:
        self._target, joints = start_state(
            self.reset_options, target=self._draw_target(rng), joints=self.robot.home[self._moving]
        )
        self._action = [0.0, 0.0]
        self.target = self.robot.tip(self._home)[0], *self._target
        # As in the thesis's code, the first observation shows a random last action.
        self._first_action: list[float] | None = rng.uniform(-1, 1, 2).tolist()
        return self._pose(*joints)

    def command(self, action: np.ndarray, state: RobotState) -> Velocity:
        self._action, speeds = action.tolist(), [0.0] * len(self._home)
        for joint, value in zip(self._moving, self._action, strict=True):
            speeds[joint] = self._max_speeds[joint] * value
        return Velocity(speeds)

    def observe(self, state: RobotState) -> list[float]:
        action, self._first_action = self._first_action or self._action, None
        angles, speeds = state.position.tolist(), state.velocity.tolist()
        moving = [angles[joint] for joint in self._moving]
        moving += [speeds[joint] / self._max_speeds[joint] for joint in self._moving]
        return [*moving, *self._offset(state), *action]

    def reward(self, state: RobotState, seconds: float) -> float:
        distance = hypot(*self._offset(state))
        return (exp(-(distance**2) / 0.01) - distance) * seconds / REWARD_PERIOD

    def _offset(self, state: RobotState) -> tuple[float, float]:
        _, y, z = state.tip.tolist()
        return y - self._target[0], z - self._target[1]

    def _pose(self, shoulder: float, elbow: float) -> list[float]:
        pose = list(self._home)
        pose[self._moving[0]], pose[self._moving[1]] = shoulder, elbow
        return pose

    def _target_at(self, shoulder: float, elbow: float) -> np.ndarray | None:
        robot, pose = self.robot, self._pose(shoulder, elbow)
        place = robot.tip(pose)[1:]
        inside = (robot.target_low <= place).all() and (place <= robot.target_high).all()
        return place if inside and robot.allows(pose) else None

    def _draw_target(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a target uniformly in the two joint angles, not uniformly in the rectangle.

        Where possible, the pose is mirrored so that the elbow bends the same way as at home.
        """
        lows, highs = self.robot.lower[self._moving], self.robot.upper[self._moving]
        for _ in range(MAX_DRAWS):
            shoulder, elbow = rng.uniform(lows, highs).tolist()
            if (target := self._target_at(shoulder, elbow)) is None:
                continue
            if elbow * self._home[self._moving[1]] >= 0 or not len(self.robot.dh_a):
                return target
            upper_arm, forearm = np.abs(self.robot.dh_a[self._moving]).tolist()
            turn = 2 * atan2(forearm * sin(elbow), upper_arm + forearm * cos(elbow))
            mirrored = self._target_at(shoulder + turn, -elbow)
            return target if mirrored is None else mirrored
        raise InputError(
            "the moving joints cannot bring the tip between target_low and target_high; "
            "correct the robot file"
        )
