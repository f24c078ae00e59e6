"""The `Base` behind `cmd_vel`. It has no way home: each episode begins where it stands."""

from cmath import rect
from collections.abc import Callable
from math import tau

import numpy as np

from dt_rl_env.robots.control_loop import Phase, Pilot
from dt_rl_env.robots.diff_drive import BEAMS, LASER_RANGE, Pose, draw_goal
from dt_rl_env.robots.diff_drive.config import GOAL_MARGIN, DiffDriveConfig
from dt_rl_env.robots.diff_drive.driver import BaseDriver
from dt_rl_env.robots.diff_drive.safety import DiffDriveFilter
from dt_rl_env.robots.safety import Vector

SETTLING = 0.3  # seconds from the last motion to a new episode
ASTRAY = 0.5  # m past the fence, where no drive of ours would have left it
GOAL_DRAWS = 50


class BasePilot(Pilot):
    suspects = "the odometry, and the driver's signs and wheel size"
    _driver: BaseDriver
    _robot: DiffDriveConfig
    _safety: DiffDriveFilter

    def __init__(self, driver: BaseDriver, dt: float, clock: Callable[[], float]) -> None:
        super().__init__(driver, DiffDriveFilter(driver), dt, clock)
        self._fenced = False
        self._origin, self._yaw = 0j, 0.0  # of the episode

    def begin(self, random: np.random.Generator) -> list[float]:
        """Starts an episode here. Returns its goal, which lies inside the fence."""
        self._origin, self._yaw = self._driver.place, self._driver.yaw
        self._begin()

        def excess(goal: np.ndarray) -> float:
            place = self._origin + rect(1, self._yaw) * complex(*goal)
            return max(0, abs(place - self._safety.centre) + GOAL_MARGIN - self._robot.fence)

        draws = (draw_goal(random, *self._robot.goal_distances) for _ in range(GOAL_DRAWS))
        return min(draws, key=excess).tolist()

    def drive(self, speed: float, turn_rate: float) -> None:
        pass

    def step(self) -> None:
        pass

    def pose(self) -> Pose:
        driver = self._driver
        place = (driver.place - self._origin) / rect(1, self._yaw)
        return Pose(place.real, place.imag, driver.roll, driver.pitch, driver.yaw - self._yaw)

    def scan(self) -> list[float]:
        """Each beam is the nearest reading within a quarter of the way to its neighbours."""
        around = (self._driver.obstacles - self._driver.place) / rect(1, self._driver.yaw)
        bearings = np.angle(around) * (BEAMS / tau)
        on_beam = np.abs(bearings - bearings.round()) <= 0.25
        ranges = np.full(BEAMS, LASER_RANGE)
        np.minimum.at(ranges, bearings[on_beam].round().astype(int), np.abs(around[on_beam]))
        return ranges.tolist()

    def touches(self, bodies: list[int]) -> bool:
        return False  # the obstacle stop comes first

    def _out_of_bounds(self) -> str:
        distance = abs(self._driver.place - self._safety.centre)
        if not self._fenced or distance <= self._robot.fence + ASTRAY:
            return ""
        self._fenced = False
        return (
            f"odometry puts the base {distance:.1f} m from where it began, outside its fence; "
            "after resume the fence is around where it then stands"
        )

    def _hesitation(self) -> str:
        if not self._fenced:
            self._fenced, self._safety.centre = True, self._driver.place
        return ""

    def _homeward(self, now: float) -> Vector:
        if self._driver.state_time > self._last_motion + SETTLING:
            self.phase = Phase.READY
        return self._robot.velocities(())
