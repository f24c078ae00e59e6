"""An arm's way to the pose where an episode starts."""

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.robot import Vector
from dt_rl_env.robots.safety import approach, max_abs_difference

AT_START = 0.002  # rad
NEAR_HOME = 0.1  # rad, for every joint
GAIN = 4.0  # 1/s


class Homing:
    """Moves the arm to its start pose. From a pose that we did not leave it in, it asks first."""

    def __init__(self, config: JointsConfig, speed_limit: float) -> None:
        self.start: Vector | None = config.home  # None to stay where it is
        self._config = config
        slower = max(1.0, config.reset_speed / (speed_limit * config.max_speed))
        self._timeout = slower * config.reset_timeout
        self._known_pose: Vector = config.home  # where we, or the operator, last had it

    def trust(self, position: Vector) -> None:
        """We have moved the arm here, or the operator has confirmed that it may start from here."""
        self._known_pose = position

    def needs_confirmation(self, position: Vector) -> str:
        """Why the arm should wait for the operator before it moves, or else empty."""
        distance = max_abs_difference(position, self.start or self._config.home)
        if min(distance, max_abs_difference(position, self._known_pose)) <= NEAR_HOME:
            return ""
        if not self.start:
            return f"the arm is {distance:.2f} rad from home, and the task would start there"
        return f"the arm is {distance:.2f} rad from its start pose, and would move there"

    def velocity(self, position: Vector) -> Vector:
        """The desired velocity on the way; zeros once the arm is there."""
        config = self._config
        if not self.start or max_abs_difference(position, self.start) <= AT_START:
            return config.zeros
        return approach(position, self.start, GAIN, config.reset_speed, config.max_acceleration)

    def overdue(self, position: Vector, seconds: float) -> str:
        """The fault of a reset that has taken too long, or else empty."""
        if seconds <= (timeout := self._timeout):
            return ""
        distance = max_abs_difference(position, self.start or position)
        return (
            f"the reset is still {distance:.2f} rad from its start pose after {timeout:g} s; "
            "check the speed slider and the controller, or jog the arm nearer"
        )
