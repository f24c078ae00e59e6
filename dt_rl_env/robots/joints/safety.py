"""An arm's safety filter: limits on speed and acceleration, and braking before a bound.

A command goes out only if the arm could keep it for `REACTION` and then still stop inside its
joint limits and its box. Braking keeps the direction in joint space, so the way to a stop is a
straight line, and braking is always a part of a line that has already been found safe.
"""

from math import ceil, inf, isfinite

import numpy as np

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.robot import Command, Position, TipVelocity, Vector
from dt_rl_env.robots.safety import REACTION, SafetyFilter, approach, ramp

JOINT_MARGIN = 0.02  # rad. The margins cover a creep that goes unnoticed, and the sag below.
BOX_MARGIN = 0.02  # m
SAG = 0.004  # m by which the tip's curve may stray between two points that we test
PAST_A_LIMIT = 0.01  # rad or m; less may be noise
GAIN = 8.0  # 1/s, toward a `Position`
DAMPING = 0.02  # m; it keeps a `TipVelocity` from asking for wild speeds near a singularity
MAX_TIP_SPEED = 1000.0  # m/s; no arm is as fast, and more could overflow


class JointsFilter(SafetyFilter):
    """Keeps an arm within its speeds, its joint limits and its tip's box."""

    _config: JointsConfig

    def __init__(self, robot: JointsConfig) -> None:
        super().__init__(robot)
        self._stride = (8 * SAG / robot.kinematics.reach) ** 0.5  # rad, summed over the joints
        self._excess = inf  # the least since it was taken over: it may begin outside its limits

    def desired_velocity(self, command: Command, position: Vector) -> Vector:
        config, (kind, values) = self._config, command
        if kind is Position:
            goal = np.clip(values, config.lower, config.upper).tolist()
            return approach(position, goal, GAIN, config.max_speed, config.max_acceleration)
        if kind is TipVelocity:
            linear = np.divide(values, max(1.0, max(map(abs, values)) / MAX_TIP_SPEED))
            jacobian = config.kinematics.jacobian(position)
            damped = jacobian @ jacobian.T + DAMPING**2 * np.eye(3)
            return (jacobian.T @ np.linalg.solve(damped, linear)).tolist()
        return values

    def limit_violation(self, position: Vector) -> str:
        excess = self._config.excess(position)
        self._excess = min(self._excess, excess)
        if excess <= self._excess + PAST_A_LIMIT:
            return ""
        return self._config.limit_violation(position, self._excess + PAST_A_LIMIT)

    def restart(self, position: Vector) -> None:
        self._excess = inf

    def limit(self, desired: Vector, angles: Vector, seconds: float) -> list[float]:
        robot = self._config
        sane = len(desired) == len(angles) == len(self.command)
        if not (sane and all(map(isfinite, desired)) and isfinite(sum(angles))):
            return self.stop(seconds)
        fastest = max(map(abs, desired))
        if fastest > robot.max_speed:
            desired = [speed / fastest * robot.max_speed for speed in desired]
        # If the desired velocity is unsafe, try again with one joint held still. The arm then
        # slides along a limit.
        for dropped in (None, *(joint for joint, speed in enumerate(desired) if speed)):
            goal = [0.0 if joint == dropped else speed for joint, speed in enumerate(desired)]
            command = ramp(self.command, goal, robot.max_acceleration * seconds)
            if self._can_stop(command, angles):
                self.command = command
                return command
        return self.stop(seconds)

    def _can_stop(self, command: Vector, angles: Vector) -> bool:
        """An arm that is already inside a margin, or past it, may go no deeper."""
        robot = self._config
        time = REACTION + max(map(abs, command)) / (2 * robot.stop_acceleration)
        for angle, speed, low, high in zip(angles, command, robot.lower, robot.upper, strict=True):
            end = angle + speed * time
            if (speed < 0 and end < low + JOINT_MARGIN) or (
                speed > 0 and end > high - JOINT_MARGIN
            ):
                return False
        tip, here = robot.kinematics.tip, robot.kinematics.tip(angles)
        lows = [
            min(low + BOX_MARGIN, now) for low, now in zip(robot.workspace_low, here, strict=True)
        ]
        highs = [
            max(top - BOX_MARGIN, now) for top, now in zip(robot.workspace_high, here, strict=True)
        ]
        room = min(
            min(now - low, top - now) for low, now, top in zip(lows, here, highs, strict=True)
        )
        count = ceil(sum(map(abs, command)) * time / self._stride)
        times = [time * point / count for point in range(count, 0, -1)]
        if room < SAG:  # so that it cannot creep outward through a dip between two points
            times.append(1 / robot.rate)
        for then in times:
            x, y, z = tip(
                [angle + speed * then for angle, speed in zip(angles, command, strict=True)]
            )
            if not (
                lows[0] <= x <= highs[0] and lows[1] <= y <= highs[1] and lows[2] <= z <= highs[2]
            ):
                return False
        return True
