"""An arm's safety filter: limits on speed, acceleration and force, and braking before a bound.

A command is allowed only if the arm could keep it for `REACTION` seconds and then still stop inside
every limit of `limits.py`. Braking keeps the direction in joint space, so the arm always brakes
along a straight line that has already been checked, and the guard needs no geometry.

The pose passed to the filter includes the motion that the arm's `model` says is still to come.
"""

from collections.abc import Iterator
from math import inf, isfinite
from operator import mul

import numpy as np

from dt_rl_env.robots.arm.config import PAST_A_LIMIT, ArmConfig
from dt_rl_env.robots.arm.force import ForceLimit, ForceSensor
from dt_rl_env.robots.arm.limits import Boxes, Collisions, JointRanges, Limit, RateBound
from dt_rl_env.robots.arm.tip_motion import TipControl, TipMotion
from dt_rl_env.robots.commands import Command, Position, TipVelocity, Vector
from dt_rl_env.robots.filter import REACTION, SafetyFilter, approach, ramp

NOISE_BAND = 3  # standard deviations of a measured position
GAIN = 8.0  # 1/s; the proportional gain toward a `Position`
SLIDE_STEPS = 2  # the most corrections to a velocity that leads into a collision
SLIDE_SLACK = 0.002  # m/s by which each correction overshoots, since the path is not straight
MAX_CORRECTION = 1.2  # times the commanded speed toward the obstacle


class ArmFilter(SafetyFilter):
    """Keeps an arm within its speeds, its limits and its force."""

    _config: ArmConfig

    def __init__(self, robot: ArmConfig, force_sensor: ForceSensor | None = None) -> None:
        super().__init__(robot)
        models, self._max_speeds = robot.joint_models, robot.max_speeds
        uncertainty = [abs(joint.sag) + joint.play + NOISE_BAND * joint.noise for joint in models]
        self._limits: list[Limit] = [JointRanges(robot, uncertainty), Boxes(robot, uncertainty)]
        self._collisions = robot.collisions and Collisions(robot, robot.collisions, uncertainty)
        self._limits += [self._collisions] if self._collisions else []
        limit = robot.force_limit
        self._force = ForceLimit(robot, limit, force_sensor) if limit and force_sensor else None
        self._gains = [joint.gain for joint in models] if robot.model else []
        self._noise = NOISE_BAND * 2 * max(joint.noise for joint in models)
        # The smallest excess over the limits since `restart`; the arm may start outside its limits.
        self._excess = inf
        self._tip = TipControl(robot)
        self._tip_motion: TipMotion | None = None  # set in each tick that has a `TipVelocity`
        self._load_kernels()

    def sense(self, seconds: float) -> None:
        if not self._tip_motion:
            self._tip.release_orientation()
        self._tip_motion = None
        if self._force:
            self._force.measure(seconds)
            self.force, self.overload = self._force.force, self._force.overload()
            self.is_in_contact = self._force.is_in_contact

    def desired_velocity(self, command: Command, position: Vector, setpoint: Vector = ()) -> Vector:
        config, (kind, values, _), self._tip_motion = self._config, command, None
        if kind is Position:
            goal = np.clip(values, config.lower, config.upper).tolist()
            fastest = max(self._max_speeds)
            return approach(setpoint or position, goal, GAIN, fastest, config.max_acceleration)
        if kind is TipVelocity:
            speeds, self._tip_motion = self._tip.joint_speeds(values, position)
            return speeds
        return values

    def limit_violation(self, position: Vector) -> str:
        excess = self._config.excess(position)
        self._excess = min(self._excess, excess)
        allowed = self._excess + PAST_A_LIMIT + self._noise
        return self._config.limit_violation(position, allowed) if excess > allowed else ""

    def restart(self, position: Vector) -> None:
        self._excess, self.overload = inf, ""
        if self._force:
            self._force.restart()

    def limit(self, desired: Vector, angles: Vector, seconds: float) -> list[float]:
        self.overrode = ""
        sane = len(desired) == len(angles) == len(self.command)
        if not (sane and all(map(isfinite, desired)) and isfinite(sum(angles))):
            return self.stop(seconds)
        for limit in self._limits:
            limit.start_from(angles, self.resetting)
        contacts = self._force.contact_bounds(angles) if self._force else []
        # An arm that is too fast for its contact slows down as quickly as it can.
        too_fast = contacts and any(bound.shortfall(self.command) > 0 for bound in contacts)
        step = seconds * (
            self._config.stop_acceleration if too_fast else self._config.max_acceleration
        )
        self._blocking_limit: Limit | None = None
        for goal in self._goals(self._within_speed_limits(desired)):
            if contacts and any(bound.shortfall(goal) > 0 for bound in contacts):
                goal = self._within_force(goal, contacts)
                self.overrode = self.overrode or "max_force"
            command = ramp(self.command, goal, step)
            if self._can_stop(command):
                self.command = command
                return command
        return self.stop(seconds)

    def _goals(self, desired: Vector) -> Iterator[Vector]:
        """Yield the desired velocity, and then velocities that slide along the limit in its way.

        At a collision, the motion toward it is removed. At another limit, one joint is held still,
        or one axis of the tip if stopping a joint would turn the tip against its command.
        """
        yield desired
        for _ in range(SLIDE_STEPS):
            if not (self._collisions and self._blocking_limit is self._collisions):
                break
            slopes, rate = self._collisions.sliding_bound(self._stopping_motion(desired)[1])
            bound = RateBound(list(map(mul, slopes, self._gains)) or slopes, rate + SLIDE_SLACK)
            if bound.shortfall(desired) <= 0:
                break  # only the arm's present motion is in the way, so it must brake
            yield (desired := self._slowed(desired, bound))
        if self._blocking_limit is self._collisions:
            return
        if self._tip_motion and self._tip_motion.controls_rotation:
            yield from map(self._within_speed_limits, self._tip_motion.without_axes(desired))
        else:
            for joint, speed in enumerate(desired):
                if speed:
                    yield [*desired[:joint], 0.0, *desired[joint + 1 :]]

    def _within_force(self, velocity: Vector, contacts: list[RateBound]) -> Vector:
        """Return `velocity` without its motion into a contact, or zeros if the arm cannot slide."""
        for bound in contacts:
            velocity = self._slowed(velocity, bound) if bound.shortfall(velocity) > 0 else velocity
        presses = any(bound.shortfall(velocity) > SLIDE_SLACK for bound in contacts)
        return (
            self._config.zeros if presses or (self._force and self._force.is_jammed) else velocity
        )

    def _slowed(self, velocity: Vector, bound: RateBound) -> Vector:
        """Return `velocity`, changed so that it satisfies `bound`.

        A joint or axis with a zero command stays still. Joints that close the distance are slowed.
        A `TipVelocity` loses its motion toward the obstacle, each axis in proportion to its speed.
        """
        rates, missing = list(map(mul, bound.slopes, velocity)), bound.shortfall(velocity)
        if self._tip_motion is None:
            closing = sum(rate for rate in rates if rate < 0)
            share = max(0.0, 1 + missing / closing) if closing else 1.0
            pairs = zip(velocity, rates, strict=True)
            return [speed * share if rate < 0 else speed for speed, rate in pairs]
        jacobian, inverse, _ = self._tip_motion
        normal = inverse @ bound.slopes
        direction = np.abs(jacobian @ velocity) * normal
        # Cap the correction, so that the tip is never sent away faster than it was told to move.
        missing = min(missing, MAX_CORRECTION * sum(map(abs, rates)))
        change = missing * direction / max(direction @ normal, 1e-12)
        return self._within_speed_limits((velocity + change @ inverse).tolist())

    def _within_speed_limits(self, desired: Vector) -> Vector:
        """Scale all joint speeds by one factor to meet the limits, which keeps the direction."""
        size, limit = max(
            zip(map(abs, desired), self._max_speeds, strict=True),
            key=lambda pair: pair[0] / pair[1],
        )
        top = self.speed_limit * limit
        return [speed / size * top for speed in desired] if size > top else desired

    def _stopping_motion(self, command: Vector) -> tuple[Vector, float]:
        """Return a velocity and a time that together cover the arm's path to rest."""
        time = REACTION + max(map(abs, command)) / (2 * self._config.stop_acceleration)
        return list(map(mul, command, self._gains)) if self._gains else command, time

    def _can_stop(self, command: Vector) -> bool:
        """Return whether no limit objects to `command`. Record the one that does."""
        velocity, time = self._stopping_motion(command)
        for limit in self._limits:
            if name := limit.objection(velocity, time):
                self._blocking_limit, self.overrode = limit, self.overrode or name
                return False
        return True

    def _load_kernels(self) -> None:
        """Call each compiled function once, so that none is compiled while the arm moves."""
        home = self._config.home
        for size in (6, 3):
            self.limit(self.desired_velocity(Command(TipVelocity, [0.0] * size), home), home, 0.0)
        self._tip_motion = None
        if self._config.collisions:
            self._config.collisions.warm_up(home)
