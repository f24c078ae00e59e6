"""The simulated arm: a PyBullet body that responds as its robot file's `model` describes."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from dt_rl_env.robots.arm.bullet_arm import BulletArm, camera_on
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.filter import ArmFilter
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import SensorConfig
from dt_rl_env.robots.gripper import Gripper
from dt_rl_env.robots.model import JointModel, Servo, drawn_around, rest_position
from dt_rl_env.robots.objects import PARTS, tracker
from dt_rl_env.robots.robot import RobotState, SimulatedRobot
from dt_rl_env.robots.world import World

SPEED_NOISE = 10.0  # 1/s; the velocity noise divided by the position noise


class ModelledArm(BulletArm):
    """Adds the `model` to a `BulletArm`, for every mode. Without a `model` the arm is ideal.

    `angles` and `speeds` are the true values, and `measured` is what the arm's sensors read.
    """

    measured: tuple[Vector, Vector]  # positions and velocities

    def __init__(
        self, robot: ArmConfig, period: float, world: World | None = None, has_cameras: bool = False
    ) -> None:
        self.random = np.random.default_rng(0)
        self._robot = robot
        self.set_models(robot.response_models)
        self._wrench_is_noisy = any(sensor.simulated_noise for sensor in robot.sensors.values())
        self._wrench_noise = np.zeros(6)
        super().__init__(robot, period, world, has_cameras)
        self.start_at(robot.home)

    def set_models(self, joints: Sequence[JointModel]) -> None:
        """Use these joint models from the next `place` on."""
        # A velocity controller has no setpoint to sag from.
        has_setpoint = self._robot.takes_positions
        self._models = [joint if has_setpoint else joint._replace(sag=0.0) for joint in joints]
        self._noise = [joint.noise for joint in joints]

    @property
    def setpoint(self) -> Vector:
        """The current position setpoint, less any motion that an obstacle has blocked."""
        if not self._servos:
            return self.angles
        return [
            servo.setpoint + angle - servo.position
            for servo, angle in zip(self._servos, self.angles, strict=True)
        ]

    def start_at(self, pose: Vector) -> None:
        """Put the arm at rest where homing to `pose` would leave it, given its gain and sag."""
        if self._models and self._robot.takes_positions:
            pose = list(map(rest_position, self._models, self._robot.home, pose))
        self.place(pose)

    def place(self, angles: Vector) -> None:
        super().place(angles)
        self._servos = list(map(Servo, self._models, self._robot.home, angles))
        self._measure()

    def follow_velocities(self, velocities: Vector) -> None:
        """Move for one period under a velocity command."""
        if self._servos:
            period = self._period
            velocities = [
                servo.step(servo.setpoint + speed * period, period) / period
                for servo, speed in zip(self._servos, velocities, strict=True)
            ]
        self.step(velocities)
        self._measure()

    def follow_setpoint(self, setpoint: Vector, top_speeds: Vector) -> None:
        """Move for one period toward `setpoint`. A blocked joint keeps pushing."""
        if self._servos:
            for servo, value in zip(self._servos, setpoint, strict=True):
                servo.step(value, self._period)
            setpoint = [servo.position for servo in self._servos]
        speeds = np.subtract(setpoint, self.angles) / self._period
        self.step(speeds.clip(np.negative(top_speeds), top_speeds).tolist())
        self._measure()

    def read(self, sensor: SensorConfig) -> np.ndarray:
        """Return what a wrench sensor reads, with its offset and its noise."""
        noisy = self.wrench() + (sensor.simulated_noise or 0.0) * self._wrench_noise
        return noisy[sensor.wrench_part] + (sensor.simulated_offset or 0.0)

    def _measure(self) -> None:
        self.measured = self.angles, self.speeds
        if any(self._noise):
            errors = self._noise * self.random.standard_normal((2, len(self._noise)))
            angles, speeds = self.angles + errors[0], self.speeds + SPEED_NOISE * errors[1]
            self.measured = angles.tolist(), speeds.tolist()
        if self._wrench_is_noisy:
            self._wrench_noise = self.random.standard_normal(6)


class SimulatedArm(SimulatedRobot):
    """The arm in `direct` and `lockstep` mode. It is stepped at about the robot file's rate."""

    config: ArmConfig

    def __init__(
        self,
        config: ArmConfig,
        env_period: float,
        render_mode: str | None,
        has_cameras: bool = False,
    ) -> None:
        ticks = round(env_period * config.rate, 6)
        # Stored runs without contact limits keep their scores only if the ticks are rounded up.
        self.period = env_period / (max(1, round(ticks)) if config.collisions else ceil(ticks))
        self.config = config
        self.world = World(render_mode, camera_on(config))
        self._arm = ModelledArm(config, self.period, self.world, has_cameras)
        names = config.cameras if has_cameras else ()
        self._cameras = {name: partial(self._arm.draw, name) for name in names}
        if fingers := self._arm.fingers:
            self.gripper = Gripper(partial(setattr, fingers, "goal"))
        self._has_setpoint = bool(config.model) and config.takes_positions
        self._sensors = sensors = config.simulated_sensors(of_a_users_task=True)
        self._wrenches = {name: partial(self._read, sensor) for name, sensor in sensors.items()}
        self._readers: dict[str, Callable[[], Any]] = dict(self._wrenches)

    @property
    def position(self) -> Vector:
        return self._arm.measured[0]

    @property
    def velocity(self) -> Vector:
        return self._arm.measured[1]

    @property
    def setpoint(self) -> Vector:
        return self._arm.setpoint if self._has_setpoint else ()

    def state(self) -> RobotState:
        opening = self.gripper.opening if self.gripper else None
        return RobotState(*self._arm.measured, self.config, self._readers, opening, self._cameras)

    @property
    def objects(self) -> Collection[str]:
        return self.world.objects

    def make_filter(self) -> ArmFilter:
        return ArmFilter(self.config, self._force)

    def follow_models(self, joints: Sequence[JointModel]) -> None:
        self._arm.set_models(joints)

    def expect_no_scene(self) -> None:
        self._arm.expect_no_scene()

    def seed(self, random: np.random.Generator) -> None:
        self._arm.random = random = random.spawn(1)[0]
        if self.randomize:
            self.follow_models(drawn_around(self.config.joint_models, self.randomize, random))

    def place(
        self, start: Vector | None, build_scene: Callable[[World], Any], last: Vector | None = None
    ) -> None:
        if last and not start:
            self._arm.place(last)
        else:
            self._arm.start_at(start or self.config.home)
        self._arm.rebuild_scene(build_scene)
        self._readers = dict(self._wrenches)
        for name in self.world.objects:
            part = PARTS[tracker(name, self.config.sensors).field]
            self._readers[name] = partial(self._pose_of, name, part)
        self._measure_gripper()

    def step(self, velocities: Vector) -> None:
        self._arm.follow_velocities(velocities)
        self._measure_gripper()

    def _measure_gripper(self) -> None:
        if self.gripper and self._arm.fingers:
            self.gripper.opening = self._arm.fingers.opening

    def _pose_of(self, name: str, part: slice) -> Vector:
        return self.world.pose_of(name)[part]

    def _force(self) -> tuple[Vector, str]:
        """Return the force for the safety filter, which zeroes it unless `tare` is false."""
        sensor = self._sensors[self.config.force_sensor]
        offset = None if sensor.tare is False else sensor.simulated_offset
        return sensor.force_in((self._arm.read(sensor) - (offset or 0.0)).tolist()), ""

    def _read(self, sensor: SensorConfig) -> np.ndarray:
        """Read a wrench sensor. Episodes start with no contact, so a tare removes the offset."""
        offset = sensor.simulated_offset if sensor.tare else None
        return self._arm.read(sensor) - (offset or 0.0)
