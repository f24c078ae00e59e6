"""An arm's force limit. It slows motion into a contact, and reports a force far past the limit."""

from collections.abc import Callable
from math import exp, hypot, inf

import numpy as np

from dt_rl_env.robots.arm.compiled import tip_jacobian, tip_pose_and_jacobian
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.kinematics import link_rotation
from dt_rl_env.robots.arm.limits import RateBound
from dt_rl_env.robots.arm.tolerances import response_time
from dt_rl_env.robots.commands import Vector

# Returns the force on the tool in N, and the name of the frame that it is given in.
ForceSensor = Callable[[], tuple[Vector, str]]

# These are shares of `max_force`.
NOISE = 0.1  # a smaller force is no contact
DRIFT = 0.25  # a smaller force at a start pose is taken for the sensor's drift
JAMMED = 1.2  # at a larger force the tool does not slide along the contact, but only retreats
OVERLOAD = 2.0  # a larger force is a fault
RISE = 0.5  # after a resume in contact, it is a fault if the force rises by this much more
# The tool may move into a contact at APPROACH_SPEED × (max_force / force − 1), in m/s.
APPROACH_SPEED = 0.03
# The limit acts on the force that is expected in this many seconds, plus the arm's response time.
LOOK_AHEAD = 0.1
SMOOTHING = 0.02  # seconds over which the force's rate of change is measured
# The seconds in which a fast rise is forgotten. This keeps a stiff contact from chattering.
MEMORY = 0.3
SHORT_TOOL = 0.02  # m; the far end of a shorter tool moves as the tip does


class ForceLimit:
    """Tracks the measured force, and gives the speed at which the tip may move into a contact."""

    def __init__(self, robot: ArmConfig, max_force: float, sensor: ForceSensor) -> None:
        self.force = 0.0  # N
        self._robot, self._max_force, self._sensor = robot, max_force, sensor
        # Where the tool touches is unknown, so both of its ends are limited.
        tip = robot.kinematics.point_table[:1]
        far = robot.collisions.far_end() if robot.collisions else tip
        self._ends = [tip, far] if np.abs(far - tip).max() > SHORT_TOOL else [tip]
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
    def is_in_contact(self) -> bool:
        """Whether the force is too large to be the sensor's drift."""
        return self.force > DRIFT * self._max_force

    @property
    def is_jammed(self) -> bool:
        """Whether the force has risen past the limit while the tool slid along a contact."""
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

    def contact_bounds(self, pose: Vector) -> list[RateBound]:
        """Return how fast each end of the tool may move into its contact, if it has one."""
        if self.force <= NOISE * self._max_force:
            return []
        (force, frame), robot = self._reading, self._robot
        joints, angles = robot.kinematics.joint_table, np.array(pose, float)
        if (chain := robot.chain_to_frame(frame)) == robot.chain:  # the usual case, and quicker
            tip = tip_pose_and_jacobian(joints, robot.kinematics.tip_in_last_body, angles)[0]
            rotation = tip[:3, :3]
        else:
            rotation = link_rotation(chain, robot.urdf_joints, pose)
        outward = rotation @ force / self.force
        expected = self.force + self._rise * self._look_ahead
        speed = APPROACH_SPEED * max(self._max_force / expected - 1, 0.0)
        slopes = (outward @ tip_jacobian(joints, end, angles) for end in self._ends)
        return [RateBound(gradient.tolist(), -speed) for gradient in slopes]
