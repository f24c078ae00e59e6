"""The `Arm` on a driver: it goes home for each episode, but from afar only with consent."""

from collections.abc import Callable
from typing import Any

from dt_rl_env.robots.arm.description import ArmFile
from dt_rl_env.robots.arm.safety import ArmFilter
from dt_rl_env.robots.arm.view import NEAR_HOME, ArmView
from dt_rl_env.robots.motion import Vector, gap
from dt_rl_env.robots.pilot import Phase, Pilot

AT_HOME, AT_REST = 0.002, 0.02  # rad, rad/s
HOMING_GAIN = 4.0  # 1/s


class ArmPilot(Pilot):
    unanswered_travel, unanswered_time, moved = 0.008, 0.1, 0.001
    _driver: ArmView
    _robot: ArmFile

    def __init__(self, driver: ArmView, dt: float, clock: Callable[[], float]) -> None:
        super().__init__(driver, ArmFilter(driver.robot), dt, clock)
        self._asked = False
        self._known_pose: Vector = driver.robot.home  # where we, or the operator, last had it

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
        consents = self.fault and (self._started or self._asked)  # never in advance
        if not (refusal := super().resume()) and consents:
            self._known_pose = self.angles
        return refusal

    def tick(self) -> Vector | None:
        command = super().tick()
        if not self.at_rest:
            self._known_pose = self.angles
        return command

    def _hesitation(self) -> str:
        distance = self._driver.distance_from_home
        if min(distance, gap(self.angles, self._known_pose)) <= NEAR_HOME:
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
