"""The simulated gripper: the fingers of an arm in PyBullet, with their mimic joints."""

from collections.abc import Iterable

import numpy as np
import pybullet

from dt_rl_env.robots.arm.config import ArmConfig

PAD_FRICTION = 1.0  # twice that of other links
PAD_TWIST = 0.005  # m; the friction torque about a contact's normal, divided by its force
PAD_STIFFNESS, PAD_DAMPING = 4000.0, 20.0  # N/m and N·s/m at each point of contact
LEVER = 0.1  # m; turns `max_effort` into the torque of a revolute finger joint
LINKAGE_FORCE = 200.0  # N or N·m with which a mimic joint follows its leader


class Fingers:
    """A gripper that moves toward `goal` at a constant speed, until it stalls on an object.

    This base class is for a gripper that the URDF lacks. It touches nothing.
    """

    def __init__(self, robot: ArmConfig, period: float) -> None:
        assert robot.gripper
        self.goal = self.opening = 1.0
        self._robot, self._gripper, self._period = robot, robot.gripper, period

    def attach(self, client: int, body: int, index: dict[str, int]) -> None:
        """Take over the fingers of a newly loaded arm. `index` has the number of each joint."""

    def place(self, opening: float) -> None:
        """Put the fingers at rest at this opening."""
        self.opening = opening

    def close_on(self, bodies: Iterable[int]) -> None:
        """Open the fingers just enough to hold these bodies, if they were put between them."""

    def drive(self) -> None:
        """Command the next physics step."""
        self.opening += self._travel()

    def measure(self) -> None:
        """Read the opening after a physics step."""

    def _travel(self) -> float:
        most = self._period / self._gripper.stroke_time
        return min(max(self.goal - self.opening, -most), most)


class BulletFingers(Fingers):
    """The fingers of the URDF. One joint has a motor, and gears tie the mimic joints to it."""

    def attach(self, client: int, body: int, index: dict[str, int]) -> None:
        self._client, self._body, here = client, body, {"physicsClientId": client}
        robot = self._robot
        leader, *followers = robot.finger_joints
        self._leader = index[leader.name]
        self._mimicry = {index[joint.name]: joint.mimicry for joint in followers}
        self._effort = self._gripper.max_effort * (1.0 if leader.kind == "prismatic" else LEVER)
        for joint, (multiplier, offset) in self._mimicry.items():
            pybullet.setJointMotorControl2(body, joint, pybullet.VELOCITY_CONTROL, force=0, **here)
            ends = body, joint, body, self._leader
            gear = pybullet.createConstraint(
                *ends, pybullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0), **here
            )
            tie = {"gearRatio": -multiplier, "relativePositionTarget": offset, "erp": 0.8}
            pybullet.changeConstraint(gear, maxForce=LINKAGE_FORCE, **tie, **here)
        moving = {joint.name for joint in robot.finger_joints}
        for name, mount in robot.description.joints.items():
            if any(above.name in moving for above in robot.description.chain(mount.child)):
                pad = {"contactStiffness": PAD_STIFFNESS, "contactDamping": PAD_DAMPING}
                pad |= {"spinningFriction": PAD_TWIST, "frictionAnchor": True}  # against slipping
                pybullet.changeDynamics(
                    body, index[name], lateralFriction=PAD_FRICTION, **pad, **here
                )
        self.place(self.opening)

    def place(self, opening: float) -> None:
        self.opening, position = opening, self._gripper.position(opening)
        for joint, (multiplier, offset) in ({self._leader: (1, 0)} | self._mimicry).items():
            angle = multiplier * position + offset
            pybullet.resetJointState(self._body, joint, angle, 0.0, self._client)

    def close_on(self, bodies: Iterable[int]) -> None:
        before, here = self.opening, {"physicsClientId": self._client}
        for opening in np.linspace(before, 1.0, 41).tolist():
            self.place(opening)
            if not any(pybullet.getClosestPoints(self._body, b, -1e-3, **here) for b in bodies):
                return
        self.place(before)  # opening does not help, so another link touches the body

    def drive(self) -> None:
        gripper = self._gripper
        pybullet.setJointMotorControl2(
            self._body,
            self._leader,
            pybullet.VELOCITY_CONTROL,
            targetVelocity=self._travel() * (gripper.open - gripper.closed) / self._period,
            force=self._effort,
            physicsClientId=self._client,
        )

    def measure(self) -> None:
        position = pybullet.getJointState(self._body, self._leader, self._client)[0]
        self.opening = self._gripper.opening(position)
