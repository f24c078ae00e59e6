"""Moves an arm to the pose where an episode starts.

The arm moves there in a straight line in joint space. If that line is blocked, the arm first
retraces its recorded path. If that fails too, the operator is asked. There is no motion planner.
"""

from math import inf

import numpy as np

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.trail import Trail
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import approach, max_abs_difference
from dt_rl_env.robots.homing import Homing

AT_START = 0.002  # rad
# An arm with coarse encoders, or one that the filter holds back, may never get within AT_START. It
# also counts as arrived after staying within NEAR_START for NEAR_TIME.
NEAR_START, NEAR_TIME = 0.02, 2.0  # rad, seconds
NEAR_HOME = 0.1  # rad, for every joint
GAIN = 4.0  # 1/s
# An arm of unknown lag could oscillate, so it gets a lower gain and speed, and need not be exact.
GENTLE_GAIN, GENTLE_SPEED, GENTLE_TOLERANCE = 0.7, 0.2, 15  # 1/s, rad/s, times AT_START
AT_CORNER = 0.008  # rad from a corner of the way back, at which the arm turns to the next
MAX_SHORTCUTS = 30  # the most corners from which the straight way is checked, within one tick
# The way is blocked if the safety filter holds the arm back, and in STUCK_TIME it gets less than
# PROGRESS nearer.
PROGRESS, STUCK_TIME = 0.005, 1.0  # rad, seconds
JOG = "move the arm to where the way to its start pose is clear"


def furthest_joint(config: ArmConfig, pose: Vector, goal: Vector) -> tuple[float, str]:
    """Return the largest joint distance from `pose` to `goal`, as a number and as text.

    The number is divided by the joint's scale, so that it can be compared with a threshold in rad.
    """
    gaps = [abs(to - at) for at, to in zip(pose, goal, strict=True)]
    joint = max(range(len(gaps)), key=lambda index: gaps[index] / config.scales[index])
    return gaps[joint] / config.scales[joint], f"{gaps[joint]:.2f} {config.unit(joint)}"


class ArmHoming(Homing):
    """Moves the arm to its start pose. From an unexpected pose, the operator must confirm first."""

    _config: ArmConfig

    def __init__(self, config: ArmConfig, speed_limit: float) -> None:
        super().__init__(config, speed_limit)
        self.start = config.home
        self._gain, self._speed, at_start = GAIN, config.reset_speed, AT_START
        if config.is_unknown:
            self._gain, at_start = GENTLE_GAIN, GENTLE_TOLERANCE * AT_START
            self._speed = min(self._speed, GENTLE_SPEED)
        slower = config.reset_speed / min(self._speed, speed_limit * max(config.max_speeds))
        self._timeout = slower * config.reset_timeout
        # The last pose that the control loop reached or the operator confirmed.
        self._known_pose: Vector = config.home
        joints = list(zip(config.tolerated_models, config.scales, strict=True))
        self._at_start = [at_start * scale + 2 * model.noise for model, scale in joints]
        self._near_start = [
            NEAR_START * scale + abs(model.sag) + model.play + 4 * model.noise
            for model, scale in joints
        ]
        self._trail, self._collisions = Trail(), config.collisions_in_resets
        self._corners_left = 0  # the trail's corners that the arm has yet to go back through
        self._arrived = self._has_turned_back = False
        self._nearest = inf  # the least distance from the present goal so far
        # Seconds after `plan`.
        self._leg_began, self._progressed, self._near_since = 0.0, 0.0, inf

    def trust(self, position: Vector) -> None:
        self._forget_trail_if_moved(position)
        self._known_pose = position

    def note(self, position: Vector, commanded: Vector, homing: bool) -> None:
        self._known_pose = position
        if not (homing and self._corners_left):
            self._trail.add(commanded)

    def plan(self, position: Vector, commanded: Vector) -> str:
        self._forget_trail_if_moved(position)
        self._start_path(0)
        model, start = self._collisions, self.start
        if model and start and (pair := model.in_the_way(commanded, start)) is not None:
            self._trail.straighten(commanded)
            corners = list(reversed(self._trail.poses))
            tried = np.unique(
                np.linspace(0, len(corners) - 1, min(len(corners), MAX_SHORTCUTS), dtype=int)
            )
            clear = (at for at in tried.tolist() if model.in_the_way(corners[at], start) is None)
            if (shortcut := next(clear, None)) is None:
                return f"on the way to its start pose, {model.describe(pair, 'would hit')}; {JOG}"
            self._start_path(shortcut + 1)
        return self._confirmation(position)

    def velocity(self, position: Vector, seconds: float) -> Vector:
        config, corners = self._config, self._trail.poses
        if not self.start or self._arrived:
            return config.zeros
        while self._corners_left and max_abs_difference(position, corners[-1]) < AT_CORNER:
            corners.pop()
            self._corners_left, self._leg_began = self._corners_left - 1, seconds
            self._nearest = inf
        goal = corners[-1] if self._corners_left else self.start
        if (distance := max_abs_difference(position, goal)) < self._nearest - PROGRESS:
            self._nearest, self._progressed = distance, seconds
        if self._is_within(position, self._near_start):
            self._near_since, self._progressed = min(self._near_since, seconds), seconds
        else:
            self._near_since = inf
        near_for = seconds - self._near_since
        self._arrived = near_for > NEAR_TIME or self._is_within(position, self._at_start)
        if self._arrived:
            corners.clear()
            corners.append(position)
            return config.zeros
        return approach(position, goal, self._gain, self._speed, config.max_acceleration)

    def held_back(self, position: Vector, seconds: float, limit: str) -> str:
        if seconds - self._progressed <= STUCK_TIME:
            return ""
        if self._has_turned_back or not self._trail.poses:
            return f"the reset is held back by {limit}; {JOG}"
        # The obstacle may not be in the robot file, so take no shortcut and retrace the whole path.
        self._trail.straighten(position)
        self._start_path(len(self._trail.poses), seconds)
        self._has_turned_back = True
        return ""

    def overdue(self, position: Vector, seconds: float) -> str:
        if seconds - self._leg_began <= (timeout := self._timeout):
            return ""
        _, distance = furthest_joint(self._config, position, self.start or position)
        return (
            f"the reset is still {distance} from its start pose after {timeout:g} s; "
            "check the speed slider and the controller, or jog the arm nearer"
        )

    def _start_path(self, corners: int, seconds: float = 0.0) -> None:
        """Start a path to the start pose that first retraces this many corners of the trail."""
        self._corners_left, self._leg_began, self._progressed = corners, seconds, seconds
        self._arrived = self._has_turned_back = False
        self._near_since = self._nearest = inf

    def _forget_trail_if_moved(self, position: Vector) -> None:
        if furthest_joint(self._config, position, self._known_pose)[0] > NEAR_HOME:
            self._trail.poses.clear()

    def _confirmation(self, position: Vector) -> str:
        """Return why the operator must confirm before the arm moves, or ""."""
        distance, words = furthest_joint(self._config, position, self.start or self._config.home)
        if min(distance, furthest_joint(self._config, position, self._known_pose)[0]) <= NEAR_HOME:
            return ""
        if not self.start:
            return f"the arm is {words} from home, and the task would start there"
        return f"the arm is {words} from its start pose, and would move there"

    def _is_within(self, position: Vector, tolerances: Vector) -> bool:
        assert self.start
        joints = zip(position, self.start, tolerances, strict=True)
        return all(abs(to - at) <= tolerance for at, to, tolerance in joints)
