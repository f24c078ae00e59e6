"""Draws what the cameras of a simulated arm see."""

from collections.abc import Mapping

import numpy as np
import pybullet

from dt_rl_core.errors import InputError, suggest
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.world import World

NEAR, FAR = 0.01, 20.0  # m
LINK_COLOUR, FINGER_COLOUR = (0.92, 0.92, 0.92, 1.0), (0.15, 0.15, 0.15, 1.0)


class SimulatedCameras:
    """The cameras of the robot file, on an arm's body in PyBullet."""

    def __init__(self, robot: ArmConfig, world: World, body: int, index: Mapping[str, int]) -> None:
        """Colour the arm for its cameras. `index` has PyBullet's number for each URDF joint."""
        self._cameras, self._world, self._body = robot.cameras, world, body
        joints = robot.description.joints
        self._links = {joint.child: index[name] for name, joint in joints.items()}
        fingers = {joint.child for joint in robot.finger_joints}
        for link, number in ({"": -1} | self._links).items():
            colour = FINGER_COLOUR if link in fingers else LINK_COLOUR
            pybullet.changeVisualShape(
                body, number, rgbaColor=colour, textureUniqueId=-1, physicsClientId=world.client
            )

    def draw(self, name: str) -> np.ndarray:
        """Return the frame of this camera."""
        world, here = self._world, {"physicsClientId": self._world.client}
        for moved in world.camera_offsets.keys() - self._cameras.keys():
            raise InputError(f"there is no camera {moved} to move; {suggest(moved, self._cameras)}")
        camera, pose = self._cameras[name], ((0, 0, 0), (0, 0, 0, 1))
        if (link := self._links.get(camera.link)) is not None:
            pose = pybullet.getLinkState(self._body, link, computeForwardKinematics=1, **here)[4:6]
        for xyz, rpy in (camera.xyz, camera.rpy), *world.camera_offsets.get(name, ()):
            pose = pybullet.multiplyTransforms(*pose, xyz, pybullet.getQuaternionFromEuler(rpy))
        _, down, ahead = np.reshape(pybullet.getMatrixFromQuaternion(pose[1]), (3, 3)).T
        height, width = camera.size
        pixels = pybullet.getCameraImage(
            width,
            height,
            pybullet.computeViewMatrix(pose[0], pose[0] + ahead, -down),
            pybullet.computeProjectionMatrixFOV(np.degrees(camera.fov), width / height, NEAR, FAR),
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            **world.light,
            **here,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()
