"""An arm's safety filter: limits on speed and acceleration, and braking before a bound.

A command is allowed only if the arm could keep it for `REACTION` seconds and then still stop inside
its joint limits and its boxes. Braking keeps the direction in joint space, so the arm always brakes
along a straight line that has already been checked.

The pose passed to the filter includes the motion that the arm's `model` says is still to come.
"""

from collections.abc import Iterator
from math import ceil, inf, isfinite
from operator import mul
from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.arm.config import JOINT_MARGIN, ArmConfig
from dt_rl_env.robots.commands import Command, Position, TipVelocity, Vector
from dt_rl_env.robots.filter import REACTION, SafetyFilter, approach, ramp

BOX_MARGIN = 0.02  # m. The margins allow for undetected creep, and for BULGE.
BULGE = 0.004  # m by which the tip's curved path may deviate between two checked points
NOISE_BAND = 3  # standard deviations of a measured position
ROUNDING = 1e-14  # m; keeps rounding errors from making a stationary link appear to cross a bound
PAST_A_LIMIT = 0.01  # rad or m past a limit that is a fault; less may be noise
GAIN = 8.0  # 1/s; the proportional gain toward a `Position`
DAMPING = 0.02  # m; limits the joint speeds for a `TipVelocity` near a singularity
MAX_TIP_SPEED = 1000.0  # m/s; larger requests are scaled down to this, to avoid overflow


Intervals = list[tuple[float, float]]


class Bounds(NamedTuple):
    """An arm's limits, less their margins."""

    joints: Intervals
    box: Intervals  # one interval for each value of `ArmConfig.coordinates`


def bounds_of(robot: ArmConfig, uncertainty: Vector) -> Bounds:
    """Return the arm's limits less the margins, which grow with each joint's `uncertainty`."""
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
        # The distance between checked points of a stopping path, in rad summed over the joints.
        self._stride = (8 * BULGE / max(robot.kinematics.reach, BULGE)) ** 0.5
        models, self._max_speeds = robot.joint_models, robot.max_speeds
        uncertainty = [abs(joint.sag) + joint.play + NOISE_BAND * joint.noise for joint in models]
        self._bounds = bounds_of(robot, uncertainty)
        # A start pose is checked against the margins without uncertainty, so homing uses those too.
        self._reset_bounds = bounds_of(robot, robot.zeros)
        self._gains = [joint.gain for joint in models] if robot.model else []
        self._noise = NOISE_BAND * 2 * max(joint.noise for joint in models)
        # The smallest excess over the limits since `restart`; the arm may start outside its limits.
        self._excess = inf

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
        # An arm that is already inside a margin, or past a limit, may not move further out.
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
        """Scale all joint speeds by one factor to meet the limits, which keeps the direction."""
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
        # Also check the next tick, so that the arm cannot creep outward between two checked points.
        if at_a_bound:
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
