"""A teacher for `ur5_reacher`: it drives the tip straight at the target. In this folder:

dt-rl train ur5_fast_sac teacher:=teacher:jacobian warmup_time:=20 duration:=60
"""

import numpy as np

# The UR5's upper arm and forearm, and its wrist as it stands at home, in the plane of the task.
UPPER_ARM, FOREARM = 0.425, 0.515 - 0.016j
GAIN = 4.0  # 1/s


def jacobian(observation):
    shoulder, elbow, _, _, y, z = observation[:6]
    lower = FOREARM * np.exp(-1j * (shoulder + elbow))
    turned = -1j * np.array([UPPER_ARM * np.exp(-1j * shoulder) + lower, lower])
    slopes = np.array([turned.real, turned.imag])
    speeds = slopes.T @ np.linalg.solve(slopes @ slopes.T + 0.002 * np.eye(2), [-y, -z]) * GAIN
    return speeds / max(1, np.abs(speeds).max())
