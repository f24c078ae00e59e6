"""An arm's safety filter: limits on speed and acceleration, and braking before a bound.

A command goes out only if the arm could keep it for `REACTION` and then still stop inside its
joint limits and its box. Braking keeps the direction in joint space, so the way to a stop is a
straight line, and braking is always a part of a line that has already been found safe.

The pose that the filter is given includes the motion that the arm's `model` says is still to come.
"""

from collections.abc import Iterator
from math import ceil, inf, isfinite
from operator import mul
from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.arm.config import JOINT_MARGIN, ArmConfig
from dt_rl_env.robots.commands import Command, Position, TipVelocity, Vector
from dt_rl_env.robots.filter import REACTION, SafetyFilter, approach, ramp

BOX_MARGIN = 0.02  # m. The margins cover a creep that goes unnoticed, and the bulge below.
BULGE = 0.004  # m by which the tip's curve may stray between two points that we test
NOISE_BAND = 3  # standard deviations of a measured position
ROUNDING = 1e-14  # m; a link that a motion leaves in its place must not seem to go deeper
PAST_A_LIMIT = 0.01  # rad or m; less may be noise
GAIN = 8.0  # 1/s, toward a `Position`
DAMPING = 0.02  # m; it keeps a `TipVelocity` from asking for wild speeds near a singularity
MAX_TIP_SPEED = 1000.0  # m/s; no arm is as fast, and more could overflow


Intervals = list[tuple[float, float]]


class Bounds(NamedTuple):
    """An arm's limits, less their margins."""

    joints: Intervals
    box: Intervals  # of the robot's `coordinates`


def bounds_of(robot: ArmConfig, uncertainty: Vector) -> Bounds:
    """Return the bounds of an arm whose joints may each be `uncertainty` from where they seem."""
    joints = []
    for low, high, share, extra in zip(
        robot.lower, robot.upper, robot.margin_shares, uncertainty, strict=True
    ):
        margin = JOINT_MARGIN * share + extra
        joints.append((low + margin, high - margin))
    levers = (1.0 if kind == "prismatic" else robot.kinematics.reach for kind in robot.joint_kinds)
    margin = BOX_MARGIN + max(map(mul, uncertainty, levers))
    return Bounds(
        joints, [(low + margin, high - margin) for low, high in zip(*robot.boxes(), strict=True)]
    )


class ArmFilter(SafetyFilter):
    """Keeps an arm within its speeds, its joint limits and its boxes."""

    _config: ArmConfig

    def __init__(self, robot: ArmConfig) -> None:
        super().__init__(robot)
        # In rad, summed over the joints.
        self._stride = (8 * BULGE / max(robot.kinematics.reach, BULGE)) ** 0.5
        models, self._max_speeds = robot.joint_models, robot.max_speeds
        uncertainty = [abs(joint.sag) + joint.play + NOISE_BAND * joint.noise for joint in models]
        self._bounds = bounds_of(robot, uncertainty)
        # A task's start pose need only keep the plain margins, so a reset may go as far as those.
        self._reset_bounds = bounds_of(robot, robot.zeros)
        self._gains = [joint.gain for joint in models] if robot.model else []
        self._noise = NOISE_BAND * 2 * max(joint.noise for joint in models)
        self._excess = inf  # the least since it was taken over: it may begin outside its limits

    def desired_velocity(self, command: Command, position: Vector, setpoint: Vector = ()) -> Vector:
        config, (kind, values) = self._config, command
        if kind is Position:
            goal = np.clip(values, config.lower, config.upper).tolist()
            fastest = max(self._max_speeds)
            return approach(setpoint or position, goal, GAIN, fastest, config.max_acceleration)
        if kind is TipVelocity:
            linear = np.divide(values, max(1.0, max(map(abs, values)) / MAX_TIP_SPEED))
            jacobian = config.kinematics.jacobian(position)
            damped = jacobian @ jacobian.T + DAMPING**2 * np.eye(3)
            return (jacobian.T @ np.linalg.solve(damped, linear)).tolist()
        return values

    def limit_violation(self, position: Vector) -> str:
        excess = self._config.excess(position)
        self._excess = min(self._excess, excess)
        allowed = self._excess + PAST_A_LIMIT + self._noise
        return self._config.limit_violation(position, allowed) if excess > allowed else ""

    def restart(self, position: Vector) -> None:
        self._excess = inf

    def limit(self, desired: Vector, angles: Vector, seconds: float) -> list[float]:
        robot = self._config
        sane = len(desired) == len(angles) == len(self.command)
        if not (sane and all(map(isfinite, desired)) and isfinite(sum(angles))):
            return self.stop(seconds)
        desired = self._within_speed_limits(desired)
        # An arm that is already inside a margin, or past it, may go no deeper.
        (joints, box), at_a_bound = self._reset_bounds if self.resetting else self._bounds, False
        here = robot.coordinates(angles)
        for now, (low, high) in zip(here, box, strict=True):
            at_a_bound = at_a_bound or now - low < BULGE or high - now < BULGE
        if at_a_bound:
            box = [(min(a, now), max(b, now)) for now, (a, b) in zip(here, box, strict=True)]
        # If the desired velocity is unsafe, try again with one joint held still. The arm then
        # slides along a limit.
        self.overrode = False
        for goal in _each_less_a_joint(desired):
            command = ramp(self.command, goal, robot.max_acceleration * seconds)
            if self._can_stop(command, angles, Bounds(joints, box), at_a_bound):
                self.command = command
                return command
            self.overrode = True
        return self.stop(seconds)

    def _within_speed_limits(self, desired: Vector) -> Vector:
        """Slow all joints alike, so that the direction stays."""
        size, limit = max(
            zip(map(abs, desired), self._max_speeds, strict=True),
            key=lambda pair: pair[0] / pair[1],
        )
        top = self.speed_limit * limit
        return [speed / size * top for speed in desired] if size > top else desired

    def _can_stop(self, command: Vector, angles: Vector, bounds: Bounds, at_a_bound: bool) -> bool:
        robot = self._config
        time = REACTION + max(map(abs, command)) / (2 * robot.stop_acceleration)
        if self._gains:
            command = list(map(mul, command, self._gains))
        for angle, speed, (low, high) in zip(angles, command, bounds.joints, strict=True):
            if speed and (angle + speed * time < low if speed < 0 else angle + speed * time > high):
                return False
        count = ceil(sum(map(abs, command)) * time / self._stride)
        times = [time * point / count for point in range(count, 0, -1)]
        if at_a_bound:  # so that it cannot creep outward through a dip between two points
            times.insert(1, 1 / robot.rate)
        for then in times:
            pose = [angle + speed * then for angle, speed in zip(angles, command, strict=True)]
            for value, (low, high) in zip(robot.coordinates(pose), bounds.box, strict=True):
                if not low - ROUNDING <= value <= high + ROUNDING:
                    return False
        return True


def _each_less_a_joint(desired: Vector) -> Iterator[Vector]:
    yield desired
    for joint, speed in enumerate(desired):
        if speed:
            yield [*desired[:joint], 0.0, *desired[joint + 1 :]]
