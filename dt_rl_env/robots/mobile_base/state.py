"""A mobile base's state, from its odometry, its laser and its IMU.

A point on the floor is stored as a complex number, x + iy in the odometry frame.
"""

from cmath import rect
from collections import deque
from collections.abc import Callable
from functools import partial
from math import acos, asin, atan2, cos, inf, isfinite, pi, radians, remainder, sin, tau
from typing import NamedTuple

import numpy as np

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.robots.mobile_base.controller import braking_mismatch, open_loop_warnings
from dt_rl_env.robots.mobile_base.filter import MobileBaseFilter
from dt_rl_env.robots.robot import Readers, RobotState
from dt_rl_env.robots.tolerances import Tolerances

STATE_SILENCE, SCAN_SILENCE = 0.25, 0.5  # seconds without a message before a topic is stale
SETTLING = 0.3  # seconds from the last motion to a new episode
# The number of beams in the scan that a task sees, and their range in m.
BEAMS, LASER_RANGE = 24, 2.0
# The bearings around the direction of travel at which the laser must have readings.
LOOKOUT = np.radians(np.arange(-30, 31))
MAX_HOLE = radians(10)  # the largest allowed gap between readings at those bearings
GRID = 0.02  # m; remembered obstacles are thinned to one per grid square of this size


class Scan(NamedTuple):
    """The fields of a sensor_msgs/LaserScan that dt_rl uses."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Vector
    time_increment: float = 0.0
    scan_time: float = 0.0


def roll_pitch_yaw(x: float, y: float, z: float, w: float) -> tuple[float, float, float] | None:
    """Convert a quaternion to roll, pitch and yaw. Return None if it is not of unit length."""
    if not abs(x * x + y * y + z * z + w * w - 1) < 0.05:
        return None
    return (
        atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        asin(min(max(2 * (w * y - z * x), -1), 1)),
        atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )


def quaternion(roll: float, pitch: float, yaw: float) -> Vector:
    """Convert roll, pitch and yaw to a quaternion (x, y, z, w)."""
    about_x, about_y = (sin(roll / 2), 0, 0, cos(roll / 2)), (0, sin(pitch / 2), 0, cos(pitch / 2))
    return product((0, 0, sin(yaw / 2), cos(yaw / 2)), product(about_y, about_x))


def product(first: Vector, second: Vector) -> Vector:
    """Return the product of two quaternions, each given as (x, y, z, w)."""
    (x, y, z, w), (i, j, k, r) = first, second
    return (
        w * i + x * r + y * k - z * j,
        w * j - x * k + y * r + z * i,
        w * k + x * j - y * i + z * r,
        w * r - x * i - y * j - z * k,
    )


def tilt(roll: float, pitch: float) -> float:
    """Return the base's angle from upright, in rad."""
    return acos(cos(roll) * cos(pitch))


def _beams(obstacles: np.ndarray, place: complex, yaw: float) -> np.ndarray:
    """Return the scan that a task sees.

    Each beam has the range of the nearest obstacle within a quarter of the beam spacing to either
    side, up to `LASER_RANGE`.
    """
    around = (obstacles - place) / rect(1, yaw)
    bearings = np.angle(around) * (BEAMS / tau)
    on_beam = np.abs(bearings - bearings.round()) <= 0.25
    ranges = np.full(BEAMS, LASER_RANGE)
    np.minimum.at(ranges, bearings[on_beam].round().astype(int), np.abs(around[on_beam]))
    return ranges


def _holes(bearings: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return, for each bearing, the angle between the nearest rays on either side of it."""
    bearings, rays = bearings % tau, np.sort(rays % tau)
    around = np.concatenate([rays[-1:] - tau, rays, rays[:1] + tau])
    above = np.searchsorted(around, bearings).clip(1, len(around) - 1)
    return around[above] - around[above - 1]


def _beam_times(scan: Scan, now: float, delay: float) -> np.ndarray:
    """Return the time of each beam, in the order that the scan claims.

    A driver sends a sweep when it is done, and stamps it with its start or with its end.
    """
    count = len(scan.ranges)
    sweep = abs(scan.time_increment) * (count - 1) or scan.scan_time
    sweep = sweep if 0 <= sweep <= SCAN_SILENCE else 0.0
    times = now - max(delay, sweep) + np.linspace(0, sweep, count)
    return times[::-1] if scan.time_increment < 0 else times


class MobileBaseState(DriverState):
    """A base that is commanded through `cmd_vel`. Invalid messages are ignored, as if missing."""

    config: MobileBaseConfig
    axes = ("the base's drive", "the base's heading", "the base's sideways position")
    suspects = "the odometry, and the driver's signs and wheel size"
    # These are loose, because wheels have backlash and a dead band, a driver has its own ramp, and
    # tracks skid in a turn.
    tolerances = Tolerances(
        lag=0.6,
        slack=(0.1, 0.15, 0.2),
        drift=(0.02, 0.05, 0.25),
        stall_travel=0.2,
        stall_time=0.5,
        stall_motion=0.02,
        repeat_travel=(0.05, 0.2, inf),
        repeat_time=2.0,
        stuck_travel=inf,
    )

    def __init__(self, config: MobileBaseConfig) -> None:
        super().__init__(config)
        self.place, self.yaw, self.roll, self.pitch = 0j, 0.0, 0.0, 0.0
        self.origin = 0j  # where the run began, and so the centre of the fence
        self.twist: Vector = (0.0, 0.0)
        self.obstacles = np.zeros(0, complex)  # one point for each laser echo, for the task's scan
        # Every point that an echo may have come from, for the safety filter.
        self.possible_obstacles = self.obstacles
        self.sees_ahead = self.sees_behind = not config.scan_topic
        self._scan_time = self._imu_time = -inf
        # Obstacles out of the laser's view are remembered within this many metres of the base.
        self._memory = config.radius + config.clearance + 1.0
        # The distance driven (forward + i·left), and the unwrapped yaw.
        self._driven, self._turned = 0j, 0.0
        self._poses: deque[tuple[float, float, float, float]] = deque()  # time, x, y, turned
        x, y, z, w = quaternion(*config.imu)
        self._from_imu = (-x, -y, -z, w)

    @property
    def position(self) -> Vector:
        return self.place.real, self.place.imag, self.yaw

    @property
    def travel(self) -> Vector:
        return self._driven.real, self._turned, self._driven.imag

    @property
    def velocity(self) -> Vector:
        return self.twist

    def state(self, bumper: Callable[[], bool] = bool) -> RobotState:
        """Return the state for a task.

        Only a simulator passes `bumper`. No contact is read from a driver, since the obstacle stop
        should act before any contact.
        """
        place = self.place - self.origin
        scan = partial(_beams, self.obstacles, self.place, self.yaw)
        tilted = (self.roll, self.pitch)
        sensors: Readers = {"scan": scan, "tilt": lambda: tilted, "bumper": bumper, **self.readers}
        return RobotState((place.real, place.imag, self.yaw), self.twist, self.config, sensors)

    def make_filter(self) -> MobileBaseFilter:
        return MobileBaseFilter(self)

    def has_settled(self, last_motion: float) -> bool:
        return self.state_time > last_motion + SETTLING

    def on_odometry(
        self,
        x: float,
        y: float,
        orientation: Vector,
        now: float,
        delay: float = 0.0,
        twist: Vector = (0.0, 0.0),
    ) -> None:
        """Store an odometry pose, with its forward speed and turn rate."""
        if not (isfinite(x + y) and (angles := roll_pitch_yaw(*orientation))):
            return
        turn = remainder(angles[2] - self.yaw, tau)
        if self.states:
            self._driven += (complex(x, y) - self.place) / rect(1, self.yaw + turn / 2)
        self.place, self.yaw, self._turned = complex(x, y), angles[2], self._turned + turn
        self.twist = twist
        self._note_state(now, delay)
        self._poses.append((now - delay, x, y, self._turned))
        while self._poses[0][0] < now - delay - 2 * SCAN_SILENCE:
            self._poses.popleft()
        if not self.config.imu_topic:
            self.roll, self.pitch, _ = angles

    def on_imu(self, orientation: Vector, now: float) -> None:
        """Store the base's roll and pitch from the IMU's orientation."""
        if angles := roll_pitch_yaw(*product(orientation, self._from_imu)):
            self.roll, self.pitch, _ = angles
            self._imu_time = now

    def on_scan(self, scan: Scan, now: float, delay: float = 0.0) -> None:
        """Update the obstacles from a laser scan.

        As in REP 117, −inf means too near to measure, and +inf means free space. 0 and NaN mean no
        reading, unless `no_echo_is_free` is set.
        """
        x, y, yaw = self.config.laser
        ranges = np.array(scan.ranges, float)
        ranges[ranges == -inf] = max(scan.range_min, 1e-3)
        if self.config.no_echo_is_free:
            ranges[~(ranges > 0)] = inf
        read = ranges > 0
        sane = isfinite(scan.angle_min + scan.angle_increment) and scan.angle_increment
        if not (sane and self.states and read.any() and scan.range_max > max(scan.range_min, 0)):
            return
        angles = yaw + scan.angle_min + scan.angle_increment * np.flatnonzero(read)
        ranges, times = ranges[read], _beam_times(scan, now, delay)
        hit = np.isfinite(ranges) & (ranges <= scan.range_max)
        echoes = complex(x, y) + ranges[hit] * np.exp(1j * angles[hit])  # in the base's frame
        places, turns = self._poses_at(times[read][hit])
        kept = self._out_of_sight(self.obstacles, scan, angles)
        self.obstacles = np.append(kept, places + turns * echoes)

        # A scan's order cannot be trusted: RPLidar's driver sends the newest beam first, or starts
        # in mid-sweep, and says neither. So the filter allows for any time within the sweep.
        places, turns = self._poses_at(np.unique(times[[0, len(times) // 2, -1]]))
        kept = self._out_of_sight(self.possible_obstacles, scan, angles)
        self.possible_obstacles = np.append(kept, places + turns * echoes[:, None])
        self._scan_time = now
        self.sees_ahead, self.sees_behind = (
            bool(_holes(way + LOOKOUT, angles).max() <= MAX_HOLE) for way in (0, pi)
        )

    def _out_of_sight(self, points: np.ndarray, scan: Scan, angles: np.ndarray) -> np.ndarray:
        """Return the nearby points that a scan with readings at `angles` does not cover."""
        turn = rect(1, self.yaw)
        laser = self.place + turn * complex(*self.config.laser[:2])
        old = points[np.abs(points - self.place) < self._memory]
        unseen = _holes(np.angle((old - laser) / turn), angles) > 1.5 * abs(scan.angle_increment)
        unseen |= np.abs(old - laser) < scan.range_min + GRID
        return old[unseen][np.unique((old[unseen] / GRID).round(), return_index=True)[1]]

    def _poses_at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the base's position at each time, and its heading as a unit complex number."""
        known, *columns = np.array(self._poses).T
        x, y, turned = (np.interp(times, known, column) for column in columns)
        return x + 1j * y, np.exp(1j * turned)

    def mismatch(self) -> str:
        # One parameter can override another, so wait until all of them have arrived.
        return "" if self.pending else braking_mismatch(self.config, self.listeners)

    def unchecked(self) -> list[str]:
        return open_loop_warnings(self.listeners)

    def problems(self, now: float) -> list[str]:
        config, found = self.config, []
        for topic, time, silence in (
            (config.odom_topic, self.state_time, STATE_SILENCE),
            (config.scan_topic, self._scan_time, SCAN_SILENCE),
            (config.imu_topic, self._imu_time, STATE_SILENCE),
        ):
            if topic and time == -inf:
                found.append(
                    f"nothing usable comes on {topic}; start the base's driver, and check "
                    "ROS_DOMAIN_ID, driver_namespace and the robot file"
                )
            elif topic and now - time > silence:
                found.append(f"{topic} has gone stale; check the driver and its link")
        if (angle := tilt(self.roll, self.pitch)) > config.max_tilt:
            found.append(f"the base tilts by {angle:.2f} rad; bring it to level ground")
        if not self.listeners:
            found.append(
                f"no driver takes a {config.command_type} on {config.command_topic}; "
                "check the robot file's command_type and command_topic"
            )
        return found + super().problems(now)

    def warning(self) -> str:
        if not self.config.scan_topic:
            return "scan_topic is empty, so there is no obstacle stop"
        if self._scan_time > -inf and not self.sees_ahead:
            return (
                f"{self.config.scan_topic} lacks readings within 30° of straight ahead, so the "
                "base will not drive forward; check the robot file's laser and no_echo_is_free"
            )
        return ""

    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        problems = [*filter(None, [self.mismatch()]), *self.problems(now), *self._is_moving()]
        warnings, where = self.unchecked(), ""
        if self.config.no_echo_is_free:
            warnings.append("with no_echo_is_free, dark or very near things look like free space")
        if warning := self.warning():
            (problems if self.config.scan_topic else warnings).append(warning)
        if self.sees_ahead and not self.sees_behind:
            warnings.append("the laser does not see behind the base, so it will not reverse")
        if self.states:
            where = "odometry puts the base at x {:.2f} m, y {:.2f} m, yaw {:.2f} rad".format(
                *self.position
            )
        if len(self.obstacles):
            around = (self.obstacles - self.place) / rect(1, self.yaw)
            nearest = around[np.abs(around).argmin()]
            where += (
                f"; the nearest obstacle is {abs(nearest):.2f} m away, "
                f"{np.angle(nearest, deg=True):.0f}° to the left"
            )
            if abs(nearest) < self.config.radius:
                warnings.append(
                    "the laser sees something within radius; filter out the base itself"
                )
        if names := ", ".join(listener.name for listener in self.listeners):
            where += f"\ncommands on {self.config.command_topic} are heard by {names}"
        return problems, warnings, where.strip()
