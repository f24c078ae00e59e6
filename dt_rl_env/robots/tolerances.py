"""How far a robot's measured motion may differ from its commands before that is a fault."""

from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.commands import Vector

USUAL_LAG = 0.05  # seconds

PerAxis = float | Vector


class Tolerances(NamedTuple):
    """The thresholds of the motion checks. Distances are in rad or m, and times in seconds."""

    lag: float  # the longest time from a command to the state that shows its effect
    slack: Vector  # how far an axis may stray from its commands; its measured noise is added
    drift: Vector  # how far an axis may creep in a second
    # The robot is stalled (frozen or blocked) if it is commanded to move `stall_travel`, and after
    # `stall_time` no axis has moved by `stall_motion`.
    stall_travel: PerAxis
    stall_time: float
    stall_motion: PerAxis
    # The state is frozen if it repeats exactly for `repeat_time`, although an axis was commanded to
    # move `repeat_travel`.
    repeat_travel: Vector
    repeat_time: float
    # An axis is stuck if it is commanded to move `stuck_travel`, and moves under `stuck_motion`.
    stuck_travel: PerAxis
    stuck_motion: PerAxis = 0.0
    usual_lag: float = USUAL_LAG  # a command newer than this is not yet expected to have an effect
    gain: PerAxis = 1.0  # the expected motion divided by the commanded motion
    dead_band: PerAxis = 0.0  # commanded travel that may have no effect, as after a reversal
    rest_motion: PerAxis = 0.01  # an axis that moves less in a tenth of a second is at rest

    def per_axis(self, name: str) -> list[float]:
        """Return one of the tolerances as a number for each axis."""
        return np.broadcast_to(getattr(self, name), len(self.slack)).tolist()
