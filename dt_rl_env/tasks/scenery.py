"""What a mobile base drives on and around, in PyBullet."""

import numpy as np
import pybullet

from dt_rl_env.world import RED

HALF_WIDTH, CELL = 6.0, 0.25  # m, of the ground
PILLAR_RADIUS, PILLAR_HEIGHT = 0.25, 0.6  # m
MOUND_HEIGHT, MOUND_SPREAD = 0.45, 0.5  # m; its steepest slope is 29°
RIPPLE_HEIGHT, RIPPLE_WAVES = 0.015, 4  # m, for each wave
SAND, GREY = (0.85, 0.8, 0.65, 1.0), (0.45, 0.45, 0.5, 1.0)


def flat_ground(client: int) -> None:
    _fixed(client, (0, 0, -0.5), SAND, pybullet.GEOM_BOX, halfExtents=(HALF_WIDTH, HALF_WIDTH, 0.5))


def pillar(client: int, x: float, y: float) -> int:
    size = {"radius": PILLAR_RADIUS, "height": PILLAR_HEIGHT}
    return _fixed(client, (x, y, PILLAR_HEIGHT / 2), GREY, pybullet.GEOM_CYLINDER, **size)


def uneven_ground(client: int, mounds: np.ndarray, random: np.random.Generator) -> None:
    """Ripples, and a mound at each (x, y). It is level at the origin."""
    axis = np.arange(-HALF_WIDTH, HALF_WIDTH + CELL, CELL)
    points = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    waves, phases = random.uniform(-4, 4, (2, RIPPLE_WAVES)), random.uniform(0, 7, RIPPLE_WAVES)
    squares = np.square(points[:, None] - mounds).sum(-1).min(-1)
    heights = RIPPLE_HEIGHT * np.sin(points @ waves + phases).sum(-1)
    heights += MOUND_HEIGHT * np.exp(-squares / (2 * MOUND_SPREAD**2))
    heights *= np.interp(np.hypot(*points.T), (0.4, 1.0), (0, 1))
    _fixed(
        client,
        (0, 0, (heights.min() + heights.max()) / 2),  # PyBullet centres a field on its range
        SAND,
        pybullet.GEOM_HEIGHTFIELD,
        meshScale=(CELL, CELL, 1),
        heightfieldData=heights.tolist(),
        numHeightfieldRows=len(axis),
        numHeightfieldColumns=len(axis),
    )


def goal_marker(client: int, x: float, y: float) -> None:
    """It is only seen: nothing touches it."""
    shape = pybullet.createVisualShape(
        pybullet.GEOM_CYLINDER, radius=0.08, length=1.0, rgbaColor=RED, physicsClientId=client
    )
    pybullet.createMultiBody(0, -1, shape, (x, y, 0.5), physicsClientId=client)


def _fixed(client: int, position: tuple, colour: tuple, kind: int, **size: object) -> int:
    shape = pybullet.createCollisionShape(kind, **size, physicsClientId=client)
    body = pybullet.createMultiBody(
        0, shape, basePosition=position, useMaximalCoordinates=True, physicsClientId=client
    )
    pybullet.changeVisualShape(
        body, -1, rgbaColor=colour, textureUniqueId=-1, physicsClientId=client
    )
    return body
