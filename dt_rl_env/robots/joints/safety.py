"""An arm's safety filter: limits on speed and acceleration, and braking before a bound.

A command goes out only if the arm could keep it for `REACTION` and then still stop inside its
joint limits and its box. Braking keeps the direction in joint space, so the way to a stop is a
straight line, and braking is always a part of a line that has already been found safe.
"""

from collections.abc import Iterator
from math import ceil, inf, isfinite

import numpy as np

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.robot import Command, Position, TipVelocity, Vector
from dt_rl_env.robots.safety import REACTION, SafetyFilter, approach, ramp

JOINT_MARGIN = 0.02  # rad. The margins cover a creep that goes unnoticed, and the sag below.
BOX_MARGIN = 0.02  # m
SAG = 0.004  # m by which the tip's curve may stray between two points that we test
ROUNDING = 1e-14  # m; a link that a motion leaves in its place must not seem to go deeper
PAST_A_LIMIT = 0.01  # rad or m; less may be noise
GAIN = 8.0  # 1/s, toward a `Position`
DAMPING = 0.02  # m; it keeps a `TipVelocity` from asking for wild speeds near a singularity
MAX_TIP_SPEED = 1000.0  # m/s; no arm is as fast, and more could overflow


class JointsFilter(SafetyFilter):
    """Keeps an arm within its speeds, its joint limits and its boxes."""

    _config: JointsConfig

    def __init__(self, robot: JointsConfig) -> None:
        super().__init__(robot)
        self._stride = (
            8 * SAG / max(robot.kinematics.reach, SAG)
        ) ** 0.5  # rad, summed over the joints
        lows, highs = robot.boxes()
        self._inner = [(a + BOX_MARGIN, b - BOX_MARGIN) for a, b in zip(lows, highs, strict=True)]
        self._joint_limits = [
            (a + JOINT_MARGIN, b - JOINT_MARGIN)
            for a, b in zip(robot.lower, robot.upper, strict=True)
        ]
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
        fastest, top = max(map(abs, desired)), self.speed_limit * robot.max_speed
        if fastest > top:
            desired = [speed / fastest * top for speed in desired]
        # An arm that is already inside a margin, or past it, may go no deeper.
        box, at_a_bound = self._inner, False
        here = robot.coordinates(angles)
        for now, (low, high) in zip(here, box, strict=True):
            at_a_bound = at_a_bound or now - low < SAG or high - now < SAG
        if at_a_bound:
            box = [(min(a, now), max(b, now)) for now, (a, b) in zip(here, box, strict=True)]
        # If the desired velocity is unsafe, try again with one joint held still. The arm then
        # slides along a limit.
        self.overrode = False
        for goal in _each_less_a_joint(desired):
            command = ramp(self.command, goal, robot.max_acceleration * seconds)
            if self._can_stop(command, angles, box, at_a_bound):
                self.command = command
                return command
            self.overrode = True
        return self.stop(seconds)

    def _can_stop(
        self, command: Vector, angles: Vector, box: list[tuple[float, float]], at_a_bound: bool
    ) -> bool:
        robot, sizes = self._config, list(map(abs, command))
        time = REACTION + max(sizes) / (2 * robot.stop_acceleration)
        for angle, speed, (low, high) in zip(angles, command, self._joint_limits, strict=True):
            if speed and (angle + speed * time < low if speed < 0 else angle + speed * time > high):
                return False
        count = ceil(sum(sizes) * time / self._stride)
        times = [time * point / count for point in range(count, 0, -1)]
        if at_a_bound:  # so that it cannot creep outward through a dip between two points
            times.insert(1, 1 / robot.rate)
        for then in times:
            pose = [angle + speed * then for angle, speed in zip(angles, command, strict=True)]
            for value, (low, high) in zip(robot.coordinates(pose), box, strict=True):
                if not low - ROUNDING <= value <= high + ROUNDING:
                    return False
        return True


def _each_less_a_joint(desired: Vector) -> Iterator[Vector]:
    yield desired
    for joint, speed in enumerate(desired):
        if speed:
            yield [*desired[:joint], 0.0, *desired[joint + 1 :]]
