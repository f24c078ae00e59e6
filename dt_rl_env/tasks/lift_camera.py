"""The task `lift_camera`: `lift`, with a wrist camera in place of the cube's pose.

The reward and the teacher still use that pose. The policy does not see it.
"""

from colorsys import hsv_to_rgb
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box, Dict

from dt_rl_core.errors import InputError
from dt_rl_env import Position, RobotInfo, RobotState
from dt_rl_env.tasks.lift import SIDE, Lift

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

MOUNTING = 0.003, 0.03  # m and rad by which the camera may sit off its place


class LiftCamera(Lift):
    """Each episode has another light, other colours, and a slightly different camera."""

    def __init__(self, robot: RobotInfo) -> None:
        super().__init__(robot)
        if "wrist" not in robot.cameras:
            raise InputError("task lift_camera needs a camera named wrist in the robot file")
        image = Box(0, 255, (*robot.cameras["wrist"].size, 3), np.uint8)
        self.observation_space = Dict(arm=Box(-np.inf, np.inf, (2,)), wrist=image)

    def reset(self, rng: np.random.Generator) -> list[Position]:
        self.cube_colour = (*hsv_to_rgb(*rng.uniform([0, 0.7, 0.7], 1).tolist()), 1)
        self.floor_colour = (*hsv_to_rgb(*rng.uniform([0, 0, 0.4], [1, 0.2, 0.9]).tolist()), 1)
        self.light, self.brightness = rng.uniform([-1, -1, 1], [1, 1, 2]), rng.uniform(0.7, 1.1)
        self.mounting = np.array(MOUNTING)[:, None] * rng.uniform(-1, 1, (2, 3))
        return super().reset(rng)

    def build_scene(self, world: "World") -> None:
        world.add_object("cube", [SIDE] * 3, self.place, mass=0.05, colour=self.cube_colour)
        world.paint_floor(self.floor_colour)
        world.set_light(self.light, self.brightness)
        world.move_camera("wrist", *self.mounting)

    def observe(self, state: RobotState) -> dict[str, np.ndarray]:  # type: ignore[override]
        """Return the tip's height in dm, the gripper's opening, and the image."""
        arm = np.array([10 * (state.tip[2] - self.middle[2]), state.gripper])
        return {"arm": arm, "wrist": state.images["wrist"]}

    def reward(self, state: RobotState, seconds: float) -> float:
        return 10.0 * self.succeeded(state)

    def terminated(self, state: RobotState) -> bool:
        """End the episode once the cube is lifted, so that training sees more scenes."""
        return self.succeeded(state)

    def inform_teacher(self, state: RobotState) -> np.ndarray:
        return super().observe(state)
