"""How far an arm's motion may differ from its commands before that is a fault.

The values suit an ordinary industrial arm. The robot file's `model` widens them.
"""

import numpy as np

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.tolerances import USUAL_LAG, Tolerances

NOISE_RANGE = 8  # standard deviations between the least and the greatest of many readings


def response_time(robot: ArmConfig) -> float:
    """Return the seconds by which the arm's slowest joint trails its commands."""
    return max(joint.delay + joint.lag for joint in robot.tolerated_models)


def tolerances_of(robot: ArmConfig) -> Tolerances:
    """Return the tolerances of an arm's motion check."""
    delay, lag, gain, noise, sag, play = np.transpose(robot.tolerated_models)
    scale, spread, response = np.array(robot.scales), NOISE_RANGE * noise, response_time(robot)
    # A real joint's sag follows its load, and so can change its sign while other joints move.
    unasked = 2 * np.abs(sag) * robot.takes_positions + play
    return Tolerances(
        lag=max(0.25, 0.1 + (delay + 3 * lag).max().item()),
        slack=(0.012 * scale + unasked + spread).tolist(),
        drift=(0.002 * scale).tolist(),
        stall_travel=(0.008 * scale + 2 * spread).tolist(),
        stall_time=0.1 + response,
        stall_motion=(0.001 * scale + spread).tolist(),
        repeat_travel=(0.004 * scale).tolist(),
        repeat_time=0.4 + response,
        stuck_travel=(0.08 * scale + 2 * spread).tolist(),
        stuck_motion=(0.006 * scale + spread).tolist(),
        usual_lag=USUAL_LAG + response,
        gain=gain.tolist(),
        dead_band=(2 * play).tolist(),
        rest_motion=(0.002 * scale + 2 * noise).tolist(),
    )
