"""A differential-drive base in PyBullet: two driven wheels, a caster behind, and a laser."""

from cmath import rect
from collections.abc import Callable, Sequence
from math import ceil, cos, inf, isfinite, pi, sin, tau
from typing import Any, NamedTuple

import numpy as np
import pybullet

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import SafetyFilter
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.robots.mobile_base.state import (
    BEAMS,
    LASER_RANGE,
    MobileBaseState,
    Scan,
)
from dt_rl_env.robots.robot import Readers, RobotState, SimulatedRobot
from dt_rl_env.robots.world import BLUE, Camera, World

WHEEL_RADIUS, TRACK = 0.1, 0.4  # m
AXLE_AHEAD = 0.1  # m ahead of the centre of mass, so that braking does not tip the base
CASTER_RADIUS = 0.05  # m
MAX_TORQUE = 2.5  # N·m, at each wheel
LASER_HEIGHT = 0.15  # m above the axle
RAYS, REACH = 180, 4.0  # the simulated laser's number of rays, and its range in m
SCAN_EVERY = 0.1  # seconds
CAMERA = Camera(distance=10.5, yaw=0, pitch=-55, target=(0, -0.6, 0))
DARK = (0.15, 0.15, 0.15, 1.0)

_angles = np.arange(BEAMS) * (2 * pi / BEAMS)
BEAM_STARTS = [(0.0, 0.0, LASER_HEIGHT)] * BEAMS
BEAM_ENDS = [(LASER_RANGE * np.cos(a), LASER_RANGE * np.sin(a), LASER_HEIGHT) for a in _angles]


class Pose(NamedTuple):
    """The pose of the chassis, in m and rad."""

    x: float
    y: float
    roll: float
    pitch: float
    yaw: float


class BulletBase:
    """A base in a new scene. It stands at the origin and faces +x, on ground at height 0."""

    def __init__(self, world: World, period: float, build_scene: Callable[[World], Any]) -> None:
        world.clear()  # this also clears PyBullet's cached contacts
        self._client = world.client
        here = {"physicsClientId": world.client}
        pybullet.setGravity(0, 0, -9.81, **here)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=period, numSolverIterations=20, deterministicOverlappingPairs=1, **here
        )
        build_scene(world)
        self._ground = world.add_ground() if world.ground is None else world.ground
        chassis = {"shapeType": pybullet.GEOM_BOX, "halfExtents": (0.22, 0.15, 0.04), **here}
        wheel = {"shapeType": pybullet.GEOM_SPHERE, "radius": WHEEL_RADIUS, **here}
        parts = (wheel, wheel, wheel | {"radius": CASTER_RADIUS})
        self.body = pybullet.createMultiBody(
            8.0,
            pybullet.createCollisionShape(**chassis),
            pybullet.createVisualShape(**chassis, rgbaColor=BLUE),
            (0, 0, WHEEL_RADIUS),
            linkMasses=(1.0, 1.0, 0.5),
            linkCollisionShapeIndices=[pybullet.createCollisionShape(**part) for part in parts],
            linkVisualShapeIndices=[
                pybullet.createVisualShape(**part, rgbaColor=DARK) for part in parts
            ],
            linkPositions=[
                (AXLE_AHEAD, TRACK / 2, 0),
                (AXLE_AHEAD, -TRACK / 2, 0),
                (-0.2, 0, CASTER_RADIUS - WHEEL_RADIUS),
            ],
            linkOrientations=[(0, 0, 0, 1)] * 3,
            linkInertialFramePositions=[(0, 0, 0)] * 3,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * 3,
            linkParentIndices=[0] * 3,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * 2 + [pybullet.JOINT_FIXED],
            linkJointAxis=[(0, 1, 0)] * 3,
            **here,
        )
        for link, friction in enumerate((2.0, 2.0, 0.0)):
            pybullet.changeDynamics(self.body, link, lateralFriction=friction, **here)

    def drive(self, speed: float, turn_rate: float) -> None:
        """Set the forward speed (m/s) and the turn rate (rad/s), which hold until the next call."""
        difference = turn_rate * TRACK / 2
        pybullet.setJointMotorControlArray(
            self.body,
            (0, 1),
            pybullet.VELOCITY_CONTROL,
            targetVelocities=[(speed + side * difference) / WHEEL_RADIUS for side in (-1, 1)],
            forces=(MAX_TORQUE, MAX_TORQUE),
            physicsClientId=self._client,
        )

    def step(self) -> None:
        """Advance the simulation by one period."""
        pybullet.stepSimulation(self._client)

    def pose(self) -> Pose:
        """Return the pose of the chassis."""
        (x, y, _), orientation = pybullet.getBasePositionAndOrientation(self.body, self._client)
        return Pose(x, y, *pybullet.getEulerFromQuaternion(orientation))

    def twist(self) -> tuple[float, float]:
        """Return the measured forward speed and turn rate."""
        (vx, vy, _), (_, _, turn_rate) = pybullet.getBaseVelocity(self.body, self._client)
        yaw = self.pose().yaw
        return vx * cos(yaw) + vy * sin(yaw), turn_rate

    def scan(self) -> list[float]:
        """Return the exact range of each beam of the scan that a task sees."""
        return [LASER_RANGE * share for share in self.cast(BEAM_STARTS, BEAM_ENDS)]

    def cast(self, starts: Sequence[tuple], ends: Sequence[tuple]) -> list[float]:
        """Return the unobstructed fraction of each ray. The points are in the chassis's frame."""
        hits = pybullet.rayTestBatch(
            starts, ends, parentObjectUniqueId=self.body, physicsClientId=self._client
        )
        return [hit[2] for hit in hits]

    def touches(self) -> bool:
        """Return whether the base is in contact with anything but the ground."""
        contacts = pybullet.getContactPoints(self.body, physicsClientId=self._client)
        return any(contact[2] != self._ground and contact[8] <= 0 for contact in contacts)


class SimulatedBaseDriver:
    """A simulated driver for a base. Like the least safe real ones, it has no command timeout."""

    def __init__(self, robot: MobileBaseConfig, base: BulletBase) -> None:
        self.base = base
        self.frozen = self.silent = False
        x, y, yaw = robot.laser
        start = complex(x + AXLE_AHEAD, y)
        ends = (start + rect(REACH, yaw - pi + ray * tau / RAYS) for ray in range(RAYS))
        self._starts = [(start.real, start.imag, LASER_HEIGHT)] * RAYS
        self._ends = [(end.real, end.imag, LASER_HEIGHT) for end in ends]
        self.on_command(0.0, 0.0)
        self.step()

    def on_command(self, speed: float, turn_rate: float) -> None:
        """Drive at these velocities until the next command. Ignore non-finite ones."""
        if isfinite(speed + turn_rate):
            self.base.drive(speed, turn_rate)

    def step(self) -> None:
        """Advance by one period, and update the odometry unless it is frozen."""
        self.base.step()
        if not self.frozen:
            x, y, *angles = self.base.pose()
            self.place = complex(x, y) + rect(AXLE_AHEAD, angles[2])
            self.orientation = pybullet.getQuaternionFromEuler(angles)
            self.twist = self.base.twist()

    def scan(self) -> Scan:
        """Return one sweep of the simulated laser."""
        shares = self.base.cast(self._starts, self._ends)
        return Scan(-pi, tau / RAYS, 0.0, REACH, [REACH * s if s < 1 else inf for s in shares])


class SimulatedBase(SimulatedRobot):
    """The base in `direct` and `lockstep` mode, with the same sensors and filter as on a driver."""

    config: MobileBaseConfig

    def __init__(
        self, config: MobileBaseConfig, env_period: float, render_mode: str | None
    ) -> None:
        self.config, self.period = config, env_period / ceil(round(env_period * config.rate, 6))
        self.world, self._sensed = World(render_mode, CAMERA), MobileBaseState(config)

    @property
    def position(self) -> Vector:
        return self._sensed.position

    @property
    def velocity(self) -> Vector:
        return self._sensed.twist

    def state(self) -> RobotState:
        return self._sensed.state(self._driver.base.touches)

    def make_filter(self) -> SafetyFilter:
        return self._sensed.make_filter()

    def place(
        self, start: Vector | None, build_scene: Callable[[World], Any], last: Vector | None = None
    ) -> None:
        base = BulletBase(self.world, self.period, build_scene)
        self._driver, self._sensed = (
            SimulatedBaseDriver(self.config, base),
            MobileBaseState(self.config),
        )
        self._sensed.origin, self._steps = self._driver.place, 0
        self._sense()

    def step(self, velocities: Vector) -> None:
        self._driver.on_command(*velocities)
        self._driver.step()
        self._steps += 1
        self._sense()

    def _sense(self) -> None:
        driver, sensed, now = self._driver, self._sensed, self._steps * self.period
        place = driver.place
        sensed.on_odometry(place.real, place.imag, driver.orientation, now, twist=driver.twist)
        sensed.roll, sensed.pitch, _ = pybullet.getEulerFromQuaternion(driver.orientation)
        if self.config.scan_topic and self._steps % round(SCAN_EVERY / self.period) == 0:
            sensed.on_scan(driver.scan(), now)


class UnfilteredBase(SimulatedRobot):
    """The base of `safety_filter:=false`: no limit, no ramp, exact sensors."""

    def __init__(
        self, config: MobileBaseConfig, env_period: float, render_mode: str | None
    ) -> None:
        self.config, self.period, self.world = config, env_period, World(render_mode, CAMERA)

    @property
    def position(self) -> Vector:
        return self._pose.x, self._pose.y, self._pose.yaw

    @property
    def velocity(self) -> Vector:
        return self._twist

    def state(self) -> RobotState:
        base, pose = self._base, self._pose
        sensors: Readers = {"scan": base.scan, "tilt": lambda: pose[2:4], "bumper": base.touches}
        return RobotState(self.position, self._twist, self.config, sensors)

    def make_filter(self) -> SafetyFilter:
        return _NoFilter(self.config)

    def place(
        self, start: Vector | None, build_scene: Callable[[World], Any], last: Vector | None = None
    ) -> None:
        self._base = BulletBase(self.world, self.period, build_scene)
        self._pose, self._twist = self._base.pose(), self.config.zeros

    def step(self, velocities: Vector) -> None:
        self._base.drive(*velocities)
        self._base.step()
        self._pose, self._twist = self._base.pose(), list(velocities)


class _NoFilter(SafetyFilter):
    """A filter that passes every command through unchanged."""

    def limit(self, desired: Vector, position: Vector, seconds: float) -> list[float]:
        self.command = list(desired)
        return self.command
