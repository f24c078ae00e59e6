"""A differential-drive base in PyBullet: two driven wheels, a caster behind, and a laser."""

from collections.abc import Sequence
from math import pi

import numpy as np
import pybullet

from dt_rl_env.robots.diff_drive import BEAMS, LASER_RANGE, Pose
from dt_rl_env.world import BLUE

WHEEL_RADIUS, TRACK = 0.1, 0.4  # m
AXLE_AHEAD = 0.1  # m before the centre of mass, so that braking does not tip it
CASTER_RADIUS = 0.05  # m
MAX_TORQUE = 2.5  # N·m, at each wheel
LASER_HEIGHT = 0.15  # m above the axle
DARK = (0.15, 0.15, 0.15, 1.0)

_angles = np.arange(BEAMS) * (2 * pi / BEAMS)
BEAM_STARTS = [(0.0, 0.0, LASER_HEIGHT)] * BEAMS
BEAM_ENDS = [(LASER_RANGE * np.cos(a), LASER_RANGE * np.sin(a), LASER_HEIGHT) for a in _angles]


class BulletBase:
    """Stands at the origin and faces +x, on ground at height 0."""

    def __init__(self, client: int) -> None:
        self._client = client
        here = {"physicsClientId": client}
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
        """In m/s and rad/s, until the next call."""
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
        pybullet.stepSimulation(self._client)

    def pose(self) -> Pose:
        (x, y, _), orientation = pybullet.getBasePositionAndOrientation(self.body, self._client)
        return Pose(x, y, *pybullet.getEulerFromQuaternion(orientation))

    def scan(self) -> list[float]:
        return [LASER_RANGE * share for share in self.cast(BEAM_STARTS, BEAM_ENDS)]

    def cast(self, starts: Sequence[tuple], ends: Sequence[tuple]) -> list[float]:
        """How much of each ray is free, from 0 to 1. The points are in the chassis's frame."""
        hits = pybullet.rayTestBatch(
            starts, ends, parentObjectUniqueId=self.body, physicsClientId=self._client
        )
        return [hit[2] for hit in hits]

    def touches(self, bodies: Sequence[int]) -> bool:
        contacts = pybullet.getContactPoints(self.body, physicsClientId=self._client)
        return any(contact[2] in bodies and contact[8] <= 0 for contact in contacts)
