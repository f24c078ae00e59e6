"""An arm in PyBullet, built from its robot file's geometry."""

from math import atan2, ceil, hypot
from typing import Any

import pybullet

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.safety import JointsFilter
from dt_rl_env.robots.safety import Vector
from dt_rl_env.world import BLUE, RED, Camera, World

TORQUE = 150.0  # N·m
MASS, INERTIA = 2.0, 0.02  # of each link; small enough that a joint follows its command at once


class BulletArm:
    """Velocity-controlled, with no gravity (a controller cancels it) and no collisions."""

    def __init__(self, robot: JointsConfig, period: float, render_mode: str | None = None) -> None:
        self.world = World(render_mode, Camera(1.7, 80, -10, (0, 0.05, 0.6)))
        client, count = self.world.client, len(robot.joints)
        pybullet.setPhysicsEngineParameter(fixedTimeStep=period, physicsClientId=client)
        offsets = [(a, 0.0, d) for a, d in zip(robot.dh_a, robot.dh_d, strict=True)]
        turns = [(0, 0, robot.base_yaw), *((alpha, 0, 0) for alpha in robot.dh_alpha)]
        # Link i turns about z, in the frame that DH step i - 1 ends in. The last link is the tip.
        self._body = pybullet.createMultiBody(
            linkMasses=[MASS] * (count + 1),
            linkCollisionShapeIndices=[-1] * (count + 1),
            linkVisualShapeIndices=[
                self._rod(end) if render_mode else -1 for end in (*offsets, (0, 0, 0))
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
        for joint, angle in zip(self._joints, angles, strict=True):
            pybullet.resetJointState(self._body, joint, angle, 0.0, self.world.client)
        self.angles, self.speeds = list(angles), [0.0] * len(angles)

    def step(self, velocities: Vector) -> None:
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
        return pybullet.getLinkState(
            self._body,
            len(self._joints),
            computeForwardKinematics=True,
            physicsClientId=self.world.client,
        )[4]


class SimulatedArm(BulletArm):
    """The `Arm` in this process: the same safety filter as on a driver, at its rate or above."""

    def __init__(self, robot: JointsConfig, env_period: float, render_mode: str | None) -> None:
        self._period = env_period / ceil(round(env_period * robot.rate, 6))
        super().__init__(robot, self._period, render_mode)
        self._robot, self._marker = robot, None
        if render_mode:
            client = self.world.client
            ball = pybullet.createVisualShape(
                pybullet.GEOM_SPHERE, 0.035, rgbaColor=RED, physicsClientId=client
            )
            self._marker = pybullet.createMultiBody(
                baseVisualShapeIndex=ball, physicsClientId=client
            )

    def begin(self, angles: Vector, target: Vector) -> None:
        self.place(angles)
        self._safety = JointsFilter(self._robot)
        if self._marker is not None:
            place = (self._robot.kinematics.tip(angles)[0], *target)
            pybullet.resetBasePositionAndOrientation(
                self._marker, place, (0, 0, 0, 1), self.world.client
            )

    def hold(self, action: Vector, seconds: float) -> None:
        wanted = self._robot.velocities(action)
        for _ in range(round(seconds / self._period)):
            self.step(self._safety.limit(wanted, self.angles, self._period))

    def render(self) -> Any:
        return self.world.render()

    def close(self) -> None:
        self.world.close()
