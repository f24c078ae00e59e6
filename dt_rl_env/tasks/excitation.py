"""The motion of `dt-rl identify`: each joint sways around home, on a sum of sine waves."""

import numpy as np
from gymnasium.spaces import Box

from dt_rl_env.robots.commands import Velocity
from dt_rl_env.robots.model import RANGES
from dt_rl_env.robots.robot import RobotState
from dt_rl_env.tasks.task import RobotInfo, RobotTask

# Each part's start and end in seconds, and its frequencies in Hz. The arm rests between the parts.
# The model is fitted to the first part and judged on the second, which has other frequencies.
PARTS = ((1.5, 16.5, (0.15, 0.4, 0.9, 1.9)), (18.0, 25.5, (0.25, 0.65, 1.3)))
WAVE_SPEED = 0.06  # rad/s, or m/s; the peak speed of each wave
FADE = 1.0  # seconds in which a part fades in or out
STEP = 0.01  # seconds
SIZES = (1.0, 0.7, 0.5, 0.35, 0.25)  # shares of the full motion; the first that has room is used
MARGIN = 0.02  # rad and m from every limit
RESERVE = 0.2  # the share of max_speed and max_acceleration that is left for the safety filter


def offsets(times: np.ndarray, joints: int) -> np.ndarray:
    """Return each joint's distance from home in the full motion, with a row for each time."""
    total = np.zeros((len(times), joints))
    for start, end, frequencies in PARTS:
        fade = np.sin(np.pi / 2 * (np.minimum(times - start, end - times) / FADE).clip(0, 1)) ** 2
        for wave, frequency in enumerate(frequencies, 1):
            rate, phases = 2 * np.pi * frequency, 2.4 * wave * np.arange(joints)
            total += (fade * WAVE_SPEED / rate)[:, None] * np.sin(rate * times[:, None] + phases)
    return total


class Excitation(RobotTask):
    """Ignores its action and the arm's state, since feedback could make an unknown arm unstable."""

    episode_time = 27.0
    robot_kind = "arm"
    action_space = Box(-1.0, 1.0, (1,))
    observation_space = Box(0.0, np.inf, (1,))

    def __init__(self, robot: RobotInfo, speed_limit: float = 1.0) -> None:
        super().__init__(robot)
        self.speed_limit = speed_limit

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self.time, self.sizes = 0.0, self._sizes()
        return self.robot.home

    def _sizes(self) -> np.ndarray:
        """Return each joint's share of the full motion, so that an arm of any gain has room."""
        robot, home = self.robot, self.robot.home
        path = offsets(np.arange(0, self.episode_time, STEP), len(home))
        speed, acceleration = (np.abs(np.diff(path, n, axis=0)).max(0) / STEP**n for n in (1, 2))
        reach = RANGES["gain"][1] * path[::10]
        amplitude = np.abs(reach).max(0)
        room = np.minimum(home - robot.lower, robot.upper - home) - MARGIN
        is_cramped = room < SIZES[-1] * amplitude  # such a joint relies on the safety filter
        sizes = np.maximum(room, (robot.upper - robot.lower) / 8 * is_cramped) / amplitude
        sizes = np.minimum(sizes, np.where(is_cramped, SIZES[-1], 1.0))
        by_limits = (
            self.speed_limit * robot.max_speed / speed,
            robot.max_acceleration / acceleration,
        )
        sizes = np.minimum(sizes, (1 - RESERVE) * np.minimum(*by_limits))
        for size in SIZES:
            shares = np.minimum(sizes, size)
            if all(robot.allows(pose) for pose in home + reach * shares * ~is_cramped):
                break
        return shares

    def command(self, action: np.ndarray, state: RobotState) -> Velocity:
        now, then = offsets(np.array([self.time, self.time + STEP]), len(self.sizes))
        return Velocity(self.sizes * (then - now) / STEP)

    def observe(self, state: RobotState) -> list[float]:
        return [self.time]

    def reward(self, state: RobotState, seconds: float) -> float:
        self.time += seconds
        return 0.0
