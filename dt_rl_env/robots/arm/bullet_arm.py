"""An arm in PyBullet, built from its robot file's description."""

import tempfile
from pathlib import Path

import numpy as np
import pybullet

from dt_rl_env.robots.arm.bullet_urdf import for_pybullet
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.world import GREEN, ORANGE, Camera, World

TORQUE = 150.0  # N·m
AS_IS = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_ENABLE_CACHED_GRAPHICS_SHAPES


def camera_on(robot: ArmConfig) -> Camera:
    """One that sees the whole arm, from the side of its pose at home."""
    points = np.array(robot.kinematics.skeleton(robot.home))
    x, y, _ = points[np.hypot(*(points - points[0]).T[:2]).argmax()] - points[0]
    middle = (points.min(0) + points.max(0)) / 2
    yaw = float(np.degrees(np.arctan2(y, x))) + 25
    return Camera(0.6 + 1.35 * robot.kinematics.reach, yaw, -18, tuple(middle.tolist()))


class BulletArm:
    """A velocity-controlled body over a floor. It has no gravity, since a controller cancels it."""

    def __init__(self, robot: ArmConfig, period: float, world: World | None = None) -> None:
        self.world = world = world or World(None, camera_on(robot))
        here = {"physicsClientId": world.client}
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=period, deterministicOverlappingPairs=1, **here
        )
        with tempfile.NamedTemporaryFile(suffix=".urdf") as file:
            Path(file.name).write_bytes(for_pybullet(robot, world.is_shown))
            self._body = pybullet.loadURDF(file.name, useFixedBase=True, flags=AS_IS, **here)
        count = pybullet.getNumJoints(self._body, **here)
        index = {
            pybullet.getJointInfo(self._body, each, **here)[1].decode(): each
            for each in range(count)
        }
        self._joints = [index[name] for name in robot.urdf_joints]
        self._tip = index[robot.chain[-1].name]
        wrist = robot.urdf_joints[robot.kinematics.order[-1]]
        self._past_the_wrist = {
            index[name]
            for name, joint in robot.description.joints.items()
            if any(each.name == wrist for each in robot.description.chain(joint.child))
        }
        self._torques = [TORQUE] * len(self._joints)
        if robot.floor_height is not None:
            floor = world.add_floor(robot.floor_height)
            mounted = robot.urdf_joints[robot.kinematics.order[0]]
            for link in (
                -1,
                *(
                    index[each.name]
                    for each in robot.description.chain(robot.description.joints[mounted].child)
                ),
            ):
                pybullet.setCollisionFilterPair(self._body, floor, link, -1, False, **here)
        near = np.array(robot.kinematics.skeleton(robot.home)[0]), 1.1 * robot.kinematics.reach
        for low, high, colour in (
            (robot.workspace_low, robot.workspace_high, GREEN),
            (robot.links_low, robot.links_high, ORANGE),
        ):
            if low:
                corners = np.clip([low, high], near[0] - near[1], near[0] + near[1])
                world.add_outline(corners[0], corners[1], colour)
        self.bodies = pybullet.getNumBodies(**here)  # any more are a scene
        self.place(robot.home)

    def place(self, angles: Vector) -> None:
        """Puts it at rest in this pose."""
        for joint, angle in zip(self._joints, angles, strict=True):
            pybullet.resetJointState(self._body, joint, angle, 0.0, self.world.client)
        self.angles: Vector = list(angles)
        self.speeds: Vector = [0.0] * len(angles)
        self._stepped = False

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
        self.angles, self.speeds, _, _ = zip(
            *pybullet.getJointStates(self._body, self._joints, client), strict=True
        )
        self._stepped = True

    def tip(self) -> Vector:
        """Where PyBullet has the tip."""
        return self._tip_pose()[0]

    def wrench(self) -> np.ndarray:
        """The force and torque of all that touches the arm past its wrist, in the tip's frame."""
        total, client = np.zeros((2, 3)), self.world.client
        contacts = pybullet.getContactPoints(self._body, physicsClientId=client)
        felt = [each for each in contacts if self._stepped and each[3] in self._past_the_wrist]
        if not felt:
            return total.ravel()
        place, orientation = self._tip_pose()
        for each in felt:  # along its normal, and along its two directions of friction
            force = np.dot([each[9], each[10], each[12]], [each[7], each[11], each[13]])
            total += force, np.cross(np.subtract(each[5], place), force)
        return (total @ np.reshape(pybullet.getMatrixFromQuaternion(orientation), (3, 3))).ravel()

    def _tip_pose(self) -> tuple[Vector, Vector]:
        here = {"physicsClientId": self.world.client}
        return pybullet.getLinkState(self._body, self._tip, computeForwardKinematics=1, **here)[4:6]
