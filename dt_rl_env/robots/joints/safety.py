"""Between any wish and the arm: limits on speed and acceleration, and braking before a bound.

A command goes out only if the arm could keep it for `REACTION` and then still stop inside its
joint limits and its box. Braking keeps the direction in joint space, so the way to a stop is a
straight line, and braking is always a part of a line that has already been found safe.
"""

from math import ceil, isfinite

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.safety import REACTION, SafetyFilter, Vector, ramp

JOINT_MARGIN = 0.02  # rad. The margins cover a creep that goes unnoticed, and the sag below.
BOX_MARGIN = 0.02  # m
SAG = 0.004  # m by which the tip's curve may stray between two points that we test


class JointsFilter(SafetyFilter):
    _robot: JointsConfig

    def __init__(self, robot: JointsConfig) -> None:
        super().__init__(robot)
        self._stride = (8 * SAG / robot.kinematics.reach) ** 0.5  # rad, summed over the joints

    def limit(self, wanted: Vector, angles: Vector, seconds: float) -> list[float]:
        robot = self._robot
        sane = len(wanted) == len(angles) == len(self.command)
        if not (sane and isfinite(sum(wanted) + sum(angles))):
            return self.stop(seconds)
        fastest = max(map(abs, wanted))
        if fastest > robot.max_speed:
            wanted = [speed / fastest * robot.max_speed for speed in wanted]
        # Failing the whole wish, the wish less one joint: the arm slides along a bound.
        for dropped in (None, *(joint for joint, speed in enumerate(wanted) if speed)):
            goal = [0.0 if joint == dropped else speed for joint, speed in enumerate(wanted)]
            command = ramp(self.command, goal, robot.max_acceleration * seconds)
            if self._can_stop(command, angles):
                self.command = command
                return command
        return self.stop(seconds)

    def _can_stop(self, command: Vector, angles: Vector) -> bool:
        """An arm that is already inside a margin, or past it, may go no deeper."""
        robot = self._robot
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
