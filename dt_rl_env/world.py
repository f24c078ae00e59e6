"""A PyBullet world of one's own, and a camera on it."""

import os
from typing import NamedTuple

import numpy as np
import pybullet
from numpy.typing import NDArray

from dt_rl_core.errors import InputError

WIDTH, HEIGHT = 480, 360
BLUE, RED = (0.1, 0.4, 0.8, 1.0), (1.0, 0.15, 0.1, 1.0)


class Camera(NamedTuple):
    distance: float
    yaw: float
    pitch: float
    target: tuple[float, float, float]


class World:
    def __init__(self, render_mode: str | None, camera: Camera) -> None:
        if render_mode == "human" and not os.environ.get("DISPLAY"):
            raise InputError("gui true needs a display, and DISPLAY is not set; leave gui out")
        self._render_mode, self._camera = render_mode, camera
        self.client = pybullet.connect(pybullet.GUI if render_mode == "human" else pybullet.DIRECT)
        if render_mode == "human":
            pybullet.configureDebugVisualizer(
                pybullet.COV_ENABLE_GUI, 0, physicsClientId=self.client
            )
            pybullet.resetDebugVisualizerCamera(*camera, self.client)

    def render(self) -> NDArray[np.uint8] | None:
        if self._render_mode != "rgb_array":
            return None
        distance, yaw, pitch, target = self._camera
        pixels = pybullet.getCameraImage(
            WIDTH,
            HEIGHT,
            pybullet.computeViewMatrixFromYawPitchRoll(target, distance, yaw, pitch, 0, 2),
            pybullet.computeProjectionMatrixFOV(50, WIDTH / HEIGHT, 0.05, 50),
            renderer=pybullet.ER_TINY_RENDERER,
            physicsClientId=self.client,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(HEIGHT, WIDTH, 4)[..., :3]

    def close(self) -> None:
        if self.client >= 0 and pybullet.isConnected(self.client):
            pybullet.disconnect(self.client)
        self.client = -1  # PyBullet gives the number to the next world
