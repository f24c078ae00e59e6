"""Moves an arm to the pose where an episode starts."""

from math import inf

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import approach
from dt_rl_env.robots.homing import Homing

AT_START = 0.002  # rad
# An arm with coarse encoders, or one that the filter holds back, may never get within AT_START. It
# also counts as arrived after staying within NEAR_START for NEAR_TIME.
NEAR_START, NEAR_TIME = 0.02, 2.0  # rad, seconds
NEAR_HOME = 0.1  # rad, for every joint
GAIN = 4.0  # 1/s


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
        slower = max(1.0, config.reset_speed / (speed_limit * max(config.max_speeds)))
        self._timeout = slower * config.reset_timeout
        # The last pose that the control loop reached or the operator confirmed.
        self._known_pose: Vector = config.home
        joints = list(zip(config.joint_models, config.scales, strict=True))
        self._at_start = [AT_START * scale + 2 * model.noise for model, scale in joints]
        self._near_start = [
            NEAR_START * scale + abs(model.sag) + model.play + 4 * model.noise
            for model, scale in joints
        ]
        self.begin()

    def trust(self, position: Vector) -> None:
        self._known_pose = position

    def needs_confirmation(self, position: Vector) -> str:
        distance, words = furthest_joint(self._config, position, self.start or self._config.home)
        if min(distance, furthest_joint(self._config, position, self._known_pose)[0]) <= NEAR_HOME:
            return ""
        if not self.start:
            return f"the arm is {words} from home, and the task would start there"
        return f"the arm is {words} from its start pose, and would move there"

    def begin(self) -> None:
        self._arrived, self._near_since = False, inf

    def velocity(self, position: Vector, seconds: float) -> Vector:
        config = self._config
        if not self.start or self._arrived:
            return config.zeros
        if self._is_within(position, self._near_start):
            self._near_since = min(self._near_since, seconds)
        else:
            self._near_since = inf
        near_for = seconds - self._near_since
        self._arrived = near_for > NEAR_TIME or self._is_within(position, self._at_start)
        if self._arrived:
            return config.zeros
        return approach(position, self.start, GAIN, config.reset_speed, config.max_acceleration)

    def overdue(self, position: Vector, seconds: float) -> str:
        if seconds <= (timeout := self._timeout):
            return ""
        _, distance = furthest_joint(self._config, position, self.start or position)
        return (
            f"the reset is still {distance} from its start pose after {timeout:g} s; "
            "check the speed slider and the controller, or jog the arm nearer"
        )

    def _is_within(self, position: Vector, tolerances: Vector) -> bool:
        assert self.start
        joints = zip(position, self.start, tolerances, strict=True)
        return all(abs(to - at) <= tolerance for at, to, tolerance in joints)
