"""An arm in PyBullet, built from its robot file's description."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pybullet

from dt_rl_env.robots.arm.bullet_urdf import for_pybullet
from dt_rl_env.robots.arm.collision.entries import FLOOR, obstacle_names
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.fingers import BulletFingers, Fingers
from dt_rl_env.robots.arm.sim_camera import SimulatedCameras
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.setpoint import advanced
from dt_rl_env.robots.world import GREEN, ORANGE, Camera, World

TORQUE = 150.0  # N·m
# N/m and N·s/m at each point where the tool touches something, if its force is limited. A rigid
# contact would jump from no force to the motors' full force.
STIFFNESS, CONTACT_DAMPING = 1e4, 20.0
NO_WRENCH = np.zeros(6)
AS_IS = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_ENABLE_CACHED_GRAPHICS_SHAPES


def camera_on(robot: ArmConfig) -> Camera:
    """Return a camera that shows the whole arm in its home pose, from the side."""
    points = np.array(robot.kinematics.skeleton(robot.home))
    x, y, _ = points[np.hypot(*(points - points[0]).T[:2]).argmax()] - points[0]
    middle = (points.min(0) + points.max(0)) / 2
    yaw = float(np.degrees(np.arctan2(y, x))) + 25
    return Camera(0.6 + 1.35 * robot.kinematics.reach, yaw, -18, tuple(middle.tolist()))


class BulletArm:
    """A velocity-controlled PyBullet arm. It has no weight, since a real controller cancels it."""

    def __init__(
        self, robot: ArmConfig, period: float, world: World | None = None, has_cameras: bool = False
    ) -> None:
        self.world = world or World(None, camera_on(robot))
        self._robot, self._period, self._has_cameras = robot, period, has_cameras
        # The cameras must see the same whether or not a person watches: no markers, no outlines.
        self.world.is_shown &= not has_cameras
        kind = BulletFingers if robot.finger_joints else Fingers
        self.fingers = kind(robot, period) if robot.gripper else None
        self._skips_physics = False
        self._load()
        self.place(robot.home)

    def expect_no_scene(self) -> None:
        """Skip the physics from now on, if the arm then has nothing to touch and no fingers.

        Such an arm follows its velocities exactly. An arm without contact limits is still
        simulated, so that stored runs keep their scores.
        """
        robot, solids = self._robot, {FLOOR, *obstacle_names(self._robot.obstacles)}
        may_touch = any(solids.intersection(pair) for pair in robot.may_touch)
        self._skips_physics = bool(robot.collisions) and not (
            may_touch or self.fingers or self._has_cameras
        )

    def _load(self) -> None:
        """Put the arm and its surroundings into an empty world."""
        robot, period, world = self._robot, self._period, self.world
        here = {"physicsClientId": world.client}
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=period, deterministicOverlappingPairs=1, **here
        )
        with tempfile.NamedTemporaryFile(suffix=".urdf") as file:
            Path(file.name).write_bytes(for_pybullet(robot, world.is_shown))
            self._body = pybullet.loadURDF(file.name, useFixedBase=True, flags=AS_IS, **here)
        count = pybullet.getNumJoints(self._body, **here)
        index = {
            pybullet.getJointInfo(self._body, number, **here)[1].decode(): number
            for number in range(count)
        }
        self._joints = [index[name] for name in robot.urdf_joints]
        self._tip = index[robot.chain[-1].name]
        wrist = robot.urdf_joints[robot.kinematics.order[-1]]
        self._past_the_wrist = {
            index[name]
            for name, joint in robot.description.joints.items()
            if any(above.name == wrist for above in robot.description.chain(joint.child))
        }
        self._torques = [TORQUE] * len(self._joints)
        for link in self._past_the_wrist if robot.force_limit else ():
            springy = {"contactStiffness": STIFFNESS, "contactDamping": CONTACT_DAMPING}
            pybullet.changeDynamics(self._body, link, **springy, **here)
        if self.fingers:
            self.fingers.attach(world.client, self._body, index)
        if self._has_cameras:
            self._cameras = SimulatedCameras(robot, world, self._body, index)
        self._add_surroundings(robot, index)
        near = np.array(robot.kinematics.skeleton(robot.home)[0]), 1.1 * robot.kinematics.reach
        for low, high, colour in (
            (robot.workspace_low, robot.workspace_high, GREEN),
            (robot.links_low, robot.links_high, ORANGE),
        ):
            if low:
                corners = np.clip([low, high], near[0] - near[1], near[0] + near[1])
                world.add_outline(corners[0], corners[1], colour)
        world.start_scenes()

    def _add_surroundings(self, robot: ArmConfig, index: dict[str, int]) -> None:
        """Add the floor and the obstacles. `index` has PyBullet's number for each URDF joint.

        The safety filter keeps the arm off them, so the arm collides only with those that
        `may_touch` names. A rod is not the link's real shape, and would touch too early.
        """
        names, world = obstacle_names(robot.obstacles), self.world
        bodies = {
            name: world.add_box(box.centre, box.size)
            for name, box in zip(names, robot.obstacles, strict=True)
        }
        if robot.floor_height is not None:
            bodies[FLOOR] = world.add_floor(robot.floor_height)
        first = robot.description.joints[robot.urdf_joints[robot.kinematics.order[0]]]
        mounted = [index[joint.name] for joint in robot.description.chain(first.child)]
        for name, body in bodies.items():
            is_solid = not robot.collisions or any(name in pair for pair in robot.may_touch)
            for link in (-1, *(mounted if is_solid else index.values())):
                pybullet.setCollisionFilterPair(self._body, body, link, -1, False, world.client)

    def place(self, angles: Vector) -> None:
        """Put the arm at rest in this pose."""
        self.angles: Vector = list(angles)
        self._pose_body()
        self.speeds: Vector = [0.0] * len(angles)
        self._wrench: np.ndarray | None = NO_WRENCH  # None until it is computed for this step

    def _pose_body(self) -> None:
        for joint, angle in zip(self._joints, self.angles, strict=True):
            pybullet.resetJointState(self._body, joint, angle, 0.0, self.world.client)

    def draw(self, camera: str) -> np.ndarray:
        """Return the frame of a camera. The arm must have been made with `has_cameras`."""
        return self._cameras.draw(camera)

    def rebuild_scene(self, build: Callable[[World], object]) -> None:
        """Replace the task's scene with the one that `build` adds."""
        if not self.world.clear_scene():
            self.world.clear()
            self._load()
            BulletArm.place(self, self.angles)  # a subclass's state stays as it is
        self._wrench = NO_WRENCH
        if self.fingers:
            self.fingers.place(self.fingers.goal)
        build(self.world)
        if self.fingers:
            self.fingers.close_on(self.world.objects.values())

    def step(self, velocities: Vector) -> None:
        """Follow these joint velocities for one period."""
        if self._skips_physics:
            self.angles, self.speeds = advanced(self.angles, velocities, self._period), velocities
            if self.world.is_shown:
                self._pose_body()
            return
        client = self.world.client
        pybullet.setJointMotorControlArray(
            self._body,
            self._joints,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=velocities,
            forces=self._torques,
            physicsClientId=client,
        )
        if self.fingers:
            self.fingers.drive()
        self.world.step()
        if self.fingers:
            self.fingers.measure()
        self.angles, self.speeds, _, _ = zip(
            *pybullet.getJointStates(self._body, self._joints, client), strict=True
        )
        self._wrench = None

    def tip(self) -> Vector:
        """Return the tip's position according to PyBullet."""
        if self._skips_physics:
            self._pose_body()
        return self._tip_pose()[0]

    def wrench(self) -> np.ndarray:
        """Return the contact force and torque on the links past the wrist, in the tip's frame."""
        if self._wrench is None:
            self._wrench = self._contact_wrench()
        return self._wrench.copy()

    def _contact_wrench(self) -> np.ndarray:
        contacts = pybullet.getContactPoints(self._body, physicsClientId=self.world.client)
        if not (felt := [contact for contact in contacts if contact[3] in self._past_the_wrist]):
            return NO_WRENCH
        (x, y, z), orientation = self._tip_pose()
        rows = []
        for contact in felt:  # sum the normal force and the two friction forces
            directions = zip(contact[7], contact[11], contact[13], strict=True)
            u, v, w = (contact[9] * n + contact[10] * s + contact[12] * t for n, s, t in directions)
            a, b, c = contact[5][0] - x, contact[5][1] - y, contact[5][2] - z
            rows.append([[u, v, w], [b * w - c * v, c * u - a * w, a * v - b * u]])
        rotation = np.array(pybullet.getMatrixFromQuaternion(orientation)).reshape(3, 3)
        return (np.array(rows).sum(0) @ rotation).ravel()

    def _tip_pose(self) -> tuple[Vector, Vector]:
        here = {"physicsClientId": self.world.client}
        return pybullet.getLinkState(self._body, self._tip, computeForwardKinematics=1, **here)[4:6]
