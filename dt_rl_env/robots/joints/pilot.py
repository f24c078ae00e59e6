"""The `Arm` on a driver: it goes home for each episode, but from afar only with consent."""

from collections.abc import Callable
from math import inf
from typing import Any

from dt_rl_env.robots.control_loop import Phase, Pilot
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.driver import AT_REST, NEAR_HOME, PAST_A_LIMIT, ArmDriver
from dt_rl_env.robots.joints.safety import JointsFilter
from dt_rl_env.robots.safety import Vector, max_abs_difference

AT_HOME = 0.002  # rad
HOMING_GAIN = 4.0  # 1/s


class ArmPilot(Pilot):
    suspects = "the order of the robot file's joints, and the controller's signs and units"
    _driver: ArmDriver
    _robot: JointsConfig

    def __init__(self, driver: ArmDriver, dt: float, clock: Callable[[], float]) -> None:
        super().__init__(driver, JointsFilter(driver.robot), dt, clock)
        self._asked = False
        self._known_pose: Vector = driver.robot.home  # where we, or the operator, last had it
        self._excess = inf  # the least since it set off: a reset may begin outside the limits

    @property
    def angles(self) -> Vector:
        return self._driver.angles

    @property
    def speeds(self) -> Vector:
        return self._driver.speeds

    def begin(self, angles: Vector, target: Vector) -> None:
        self._begin()

    def hold(self, action: Vector, seconds: float) -> None:
        pass

    def render(self) -> Any:
        return None

    def close(self) -> None:
        pass

    def resume(self) -> str:
        consents = self.fault and (self.started or self._asked)  # never in advance
        if not (refusal := super().resume()) and consents:
            self._known_pose, self._excess = self.angles, inf
        return refusal

    def tick(self) -> Vector | None:
        command = super().tick()
        if not self.at_rest:
            self._known_pose = self.angles
        return command

    def _out_of_bounds(self) -> str:
        excess = self._robot.excess(self.angles)
        self._excess = min(self._excess, excess)
        if excess <= self._excess + PAST_A_LIMIT:
            return ""
        return self._robot.limit_violation(self.angles, self._excess + PAST_A_LIMIT)

    def _hesitation(self) -> str:
        distance = self._driver.distance_from_home
        if min(distance, max_abs_difference(self.angles, self._known_pose)) <= NEAR_HOME:
            return ""
        self._asked = True
        return f"the arm is {distance:.2f} rad from its start pose, and would move there"

    def _homeward(self, now: float) -> Vector:
        robot, distance = self._robot, self._driver.distance_from_home
        if now > self._set_off + robot.reset_timeout:
            self.halt(
                f"the reset is still {distance:.2f} rad from home after {robot.reset_timeout:g} s; "
                "check the speed slider and the controller, or jog the arm nearer"
            )
        if distance > AT_HOME:
            speed = min(
                robot.reset_speed,
                HOMING_GAIN * distance,
                (robot.max_acceleration * distance) ** 0.5,
            )
            return [
                speed * (home - at) / distance
                for at, home in zip(self.angles, robot.home, strict=True)
            ]
        settled = self.at_rest and max(map(abs, self.speeds)) < AT_REST
        if (
            settled
            and self.phase is Phase.HOMING
            and self._driver.state_time > self._last_motion + 1 / robot.rate
        ):
            self.phase = Phase.READY
        return robot.velocities(())
