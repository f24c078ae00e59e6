"""UR-Reacher-2 (Mahmood et al. 2018), as Farrahi (2021, section 6.3) ran it, on any `Arm`."""

from math import atan2, cos, exp, hypot, sin
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from dt_rl_core.errors import InputError
from dt_rl_core.records import Floats
from dt_rl_core.timing import steps_in
from dt_rl_env.robots.joints import Arm
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.sim import SimulatedArm
from dt_rl_env.robots.safety import Vector
from dt_rl_env.tasks.start_state import start_state

EPISODE_TIME = 4.0  # s
REWARD_PERIOD = 0.008  # s; the reward is given for this much time
MAX_DRAWS = 10_000


class ArmReacher(gymnasium.Env):
    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        env_period: float,
        render_mode: str | None,
        robot: JointsConfig,
        pilot: Arm | None = None,
    ) -> None:
        self.render_mode = render_mode
        self.action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = Box(-np.inf, np.inf, (8,))
        self._robot, self._period = robot, env_period
        self._episode_steps = steps_in(EPISODE_TIME, env_period)
        self._draw_target()  # refuses a rectangle out of reach before anything moves
        self._arm = pilot or SimulatedArm(robot, env_period, render_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        home = np.array(self._robot.home)[self._robot.moving]
        self._target, joints = start_state(
            options, target=np.array(self._draw_target()), joints=home
        )
        self._arm.begin(self._pose(joints), self._target)
        self._steps_left = self._episode_steps
        return self._observe(self.np_random.uniform(-1, 1, 2).tolist())[0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        clipped = [min(max(value, -1.0), 1.0) for value in action.tolist()]
        self._arm.hold(clipped, self._period)
        observation, distance = self._observe(clipped)
        reward = (exp(-(distance**2) / 0.01) - distance) * self._period / REWARD_PERIOD
        self._steps_left -= 1
        return observation, reward, False, self._steps_left <= 0, {}

    def render(self) -> Any:
        return self._arm.render()

    def close(self) -> None:
        self._arm.close()

    def _observe(self, action: Vector) -> tuple[Floats, float]:
        robot, angles, speeds = self._robot, self._arm.angles, self._arm.speeds
        _, y, z = robot.kinematics.tip(angles)
        offset = (y - self._target[0], z - self._target[1])
        moving = [angles[joint] for joint in robot.moving]
        moving += [speeds[joint] / robot.max_speed for joint in robot.moving]
        return np.array((*moving, *offset, *action), np.float32), hypot(*offset)

    def _pose(self, moving_angles: Vector) -> list[float]:
        pose = list(self._robot.home)
        for joint, angle in zip(self._robot.moving, moving_angles, strict=True):
            pose[joint] = angle
        return pose

    def _target_at(self, moving_angles: Vector) -> Vector | None:
        robot, pose = self._robot, self._pose(moving_angles)
        place = robot.kinematics.tip(pose)[1:]
        corners = zip(robot.target_low, place, robot.target_high, strict=True)
        inside = all(low <= value <= high for low, value, high in corners)
        return place if inside and not robot.limit_violation(pose) else None

    def _draw_target(self) -> Vector:
        """Uniform in the two angles, not in the rectangle, and bent as at home where it can be."""
        robot = self._robot
        lows, highs = (
            [limits[joint] for joint in robot.moving] for limits in (robot.lower, robot.upper)
        )
        upper_arm, forearm = (abs(robot.dh_a[joint]) for joint in robot.moving)
        for _ in range(MAX_DRAWS):
            shoulder, elbow = self.np_random.uniform(lows, highs).tolist()
            if not (target := self._target_at((shoulder, elbow))):
                continue
            if elbow * robot.home[robot.moving[1]] >= 0:
                return target
            turn = 2 * atan2(forearm * sin(elbow), upper_arm + forearm * cos(elbow))
            return self._target_at((shoulder + turn, -elbow)) or target
        raise InputError(
            "the moving joints cannot bring the tip between target_low and target_high; "
            "correct the robot file"
        )
