"""An arm in PyBullet, built from its robot file's geometry."""

from collections.abc import Callable
from math import atan2, ceil, hypot
from typing import Any

import pybullet

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.safety import JointsFilter
from dt_rl_env.robots.robot import RobotState, SimulatedRobot, Vector
from dt_rl_env.world import BLUE, Camera, World

CAMERA = Camera(1.7, 80, -10, (0, 0.05, 0.6))
TORQUE = 150.0  # N·m
MASS, INERTIA = 2.0, 0.02  # of each link; small enough that a joint follows its command at once


class BulletArm:
    """A velocity-controlled body, with no gravity (a controller cancels it) and no collisions."""

    def __init__(self, robot: JointsConfig, period: float, world: World | None = None) -> None:
        self.world = world or World(None, CAMERA)
        client, count = self.world.client, len(robot.joints)
        pybullet.setPhysicsEngineParameter(fixedTimeStep=period, physicsClientId=client)
        offsets = [(a, 0.0, d) for a, d in zip(robot.dh_a, robot.dh_d, strict=True)]
        turns = [(0, 0, robot.base_yaw), *((alpha, 0, 0) for alpha in robot.dh_alpha)]
        # Link i turns about z, in the frame that DH step i - 1 ends in. The last link is the tip.
        self._body = pybullet.createMultiBody(
            linkMasses=[MASS] * (count + 1),
            linkCollisionShapeIndices=[-1] * (count + 1),
            linkVisualShapeIndices=[
                self._rod(end) if self.world.is_shown else -1 for end in (*offsets, (0, 0, 0))
            ],
            linkPositions=[(0, 0, 0), *offsets],
            linkOrientations=[pybullet.getQuaternionFromEuler(turn) for turn in turns],
            linkInertialFramePositions=[(0, 0, 0)] * (count + 1),
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * (count + 1),
            linkParentIndices=list(range(count + 1)),
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * count + [pybullet.JOINT_FIXED],
            linkJointAxis=[(0, 0, 1)] * (count + 1),
            physicsClientId=client,
        )
        for link in range(count + 1):
            pybullet.changeDynamics(
                self._body, link, localInertiaDiagonal=[INERTIA] * 3, physicsClientId=client
            )
        self._joints, self._torques = list(range(count)), [TORQUE] * count
        self.place(robot.home)

    def _rod(self, end: Vector) -> int:
        x, _, z = end
        return pybullet.createVisualShape(
            pybullet.GEOM_CAPSULE,
            radius=0.03,
            length=hypot(x, z),
            rgbaColor=BLUE,
            visualFramePosition=(x / 2, 0, z / 2),
            visualFrameOrientation=pybullet.getQuaternionFromEuler((0, atan2(x, z), 0)),
            physicsClientId=self.world.client,
        )

    def place(self, angles: Vector) -> None:
        """Puts it at rest in this pose."""
        for joint, angle in zip(self._joints, angles, strict=True):
            pybullet.resetJointState(self._body, joint, angle, 0.0, self.world.client)
        self.angles, self.speeds = list(angles), [0.0] * len(angles)

    def step(self, velocities: Vector) -> None:
        """Follows these velocities for one period."""
        client = self.world.client
        pybullet.setJointMotorControlArray(
            self._body,
            self._joints,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=velocities,
            forces=self._torques,
            physicsClientId=client,
        )
        pybullet.stepSimulation(client)
        states = pybullet.getJointStates(self._body, self._joints, client)
        self.angles, self.speeds = [state[0] for state in states], [state[1] for state in states]

    def tip(self) -> Vector:
        """Where PyBullet has the tip."""
        return pybullet.getLinkState(
            self._body,
            len(self._joints),
            computeForwardKinematics=True,
            physicsClientId=self.world.client,
        )[4]


class SimulatedArm(SimulatedRobot):
    """The arm of `direct` and `lockstep`. It is stepped at its driver's rate, or above."""

    config: JointsConfig

    def __init__(self, config: JointsConfig, env_period: float, render_mode: str | None) -> None:
        self.config, self.period = config, env_period / ceil(round(env_period * config.rate, 6))
        self.world = World(render_mode, CAMERA)
        self._arm = BulletArm(config, self.period, self.world)

    @property
    def position(self) -> Vector:
        return self._arm.angles

    def state(self) -> RobotState:
        return RobotState(self._arm.angles, self._arm.speeds, self.config.kinematics.tip)

    def make_filter(self) -> JointsFilter:
        return JointsFilter(self.config)

    def place(self, start: Vector | None, build_scene: Callable[[World], Any]) -> None:
        if pybullet.getNumBodies(self.world.client) > 1:  # the last episode had a scene
            self.world.clear()
            self._arm = BulletArm(self.config, self.period, self.world)
        self._arm.place(start or self.config.home)
        build_scene(self.world)

    def step(self, velocities: Vector) -> None:
        self._arm.step(velocities)
