"""How far a robot's measured motion may differ from its commands before that is a fault."""

from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.commands import Vector

USUAL_LAG = 0.05  # seconds

PerAxis = float | Vector


class Tolerances(NamedTuple):
    """Distances are in the axes' units, rad or m, and times in seconds."""

    lag: float  # from a command to the state that shows it, at the most
    slack: Vector  # how far an axis may stray from its commands; its measured noise is added
    drift: Vector  # how far an axis may creep in a second
    # Commanded this far, for this long, and not moved by this much, is frozen or blocked.
    stall_travel: PerAxis
    stall_time: float
    stall_motion: PerAxis
    # So is a state that repeats to the last bit, although an axis was commanded this far.
    repeat_travel: Vector
    repeat_time: float
    # One axis is stuck if it is commanded this far, and has not moved by this much.
    stuck_travel: PerAxis
    stuck_motion: PerAxis = 0.0
    usual_lag: float = USUAL_LAG  # for this long, a command is not yet expected to show
    gain: PerAxis = 1.0  # the motion that is expected, over the commanded motion
    dead_band: PerAxis = 0.0  # commanded travel that may have no effect, as after a reversal
    rest_motion: PerAxis = 0.01  # an axis that moves less in a tenth of a second is at rest

    def per_axis(self, name: str) -> list[float]:
        """Return one of the tolerances as a number for each axis."""
        return np.broadcast_to(getattr(self, name), len(self.slack)).tolist()
