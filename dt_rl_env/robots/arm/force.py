"""An arm's force limit. It slows motion into a contact, and reports a force far past the limit."""

from collections.abc import Callable
from math import exp, hypot, inf

import numpy as np

from dt_rl_env.robots.arm.compiled import tip_jacobian
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.kinematics import link_rotation
from dt_rl_env.robots.arm.limits import Way
from dt_rl_env.robots.arm.tolerances import response_time
from dt_rl_env.robots.commands import Vector

# Returns the force on the tool in N, and the name of the frame that it is given in.
ForceSensor = Callable[[], tuple[Vector, str]]

# These are shares of `max_force`.
NOISE = 0.1  # a smaller force is no contact
JAMMED = 1.2  # at a larger force the tool does not slide along the contact, but only retreats
OVERLOAD = 2.0  # a larger force is a fault
RISE = 0.5  # after a resume in contact, it is a fault if the force rises by this much more
# m/s into a contact at half of `max_force`. The allowed speed is inversely proportional to the
# force, less this speed, and so is zero at `max_force`.
APPROACH_SPEED = 0.03
# The limit acts on the force that is expected in this many seconds, plus the arm's response time.
LOOK_AHEAD = 0.1
SMOOTHING = 0.02  # seconds over which the force's rate of change is measured
MEMORY = (
    0.3  # seconds in which a fast rise is forgotten; this keeps a stiff contact from chattering
)


class ForceLimit:
    """Follows the measured force, and gives the speed at which the tip may move into it."""

    def __init__(self, robot: ArmConfig, max_force: float, sensor: ForceSensor) -> None:
        self.force = 0.0  # N
        self._robot, self._max_force, self._sensor = robot, max_force, sensor
        self._look_ahead = LOOK_AHEAD + response_time(robot)
        self._reading: tuple[Vector, str] = (0.0, 0.0, 0.0), ""
        self._smoothed = self._rise = 0.0  # N, and N/s
        self._least = inf  # the least force since `restart`

    def measure(self, seconds: float) -> None:
        """Read the sensor, `seconds` after the last time."""
        self._reading = self._sensor()
        self.force = hypot(*self._reading[0])
        self._least = min(self._least, self.force)
        change = (self.force - self._smoothed) * (1 - exp(-seconds / SMOOTHING))
        self._smoothed += change
        self._rise = max(change / seconds if seconds else 0.0, self._rise * exp(-seconds / MEMORY))

    @property
    def is_jammed(self) -> bool:
        """Whether the force has risen past the limit although the arm only slid along."""
        return self.force > JAMMED * self._max_force

    def restart(self) -> None:
        """Accept the present force, so that an arm that was stopped in a contact can retreat."""
        self._least = inf

    def overload(self) -> str:
        """Describe a force that is far past the limit, or return ""."""
        limit = self._max_force
        if self.force <= max(OVERLOAD * limit, self._least + RISE * limit):
            return ""
        return (
            f"the force on the tool is {self.force:.0f} N, far past max_force {limit:g} N; "
            "approach more slowly, or list what the arm hit under obstacles"
        )

    def way_past(self, pose: Vector) -> Way | None:
        """Return how fast the tip may move into its contact, or None if it has none."""
        if self.force <= NOISE * self._max_force:
            return None
        (force, frame), robot = self._reading, self._robot
        chain = robot.chain_to_frame(frame)
        outward = link_rotation(chain, robot.urdf_joints, pose) @ force / self.force
        tables = robot.kinematics.joint_table, robot.kinematics.point_table
        expected = self.force + self._rise * self._look_ahead
        speed = APPROACH_SPEED * max(self._max_force / expected - 1, 0.0)
        return Way((outward @ tip_jacobian(*tables, np.array(pose, float))).tolist(), -speed)
