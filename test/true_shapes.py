"""Arms among obstacles, and their makers' meshes as a judge of the safety filter.

For the collision tests and benchmarks/collisions.py. The judge shares no code with the capsules.
"""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet

from arms import URDFS, robot_file, ur5_on
from driven_arm import DrivenArm
from dt_rl_env.robots.commands import Step
from dt_rl_env.robots.urdf import read_urdf

LAG = {"delay": 0.03, "lag": 0.05}
OBSTACLES = [
    {"centre": [0.55, 0.35, 0.2], "size": [0.1, 0.1, 0.4]},
    {"centre": [-0.5, -0.45, 0.3], "size": [0.3, 0.2, 0.6]},
    {"centre": [0.0, 0.75, 0.5], "size": [1.5, 0.005, 1.0], "name": "a thin wall"},
    {"centre": [0.5, -0.5, 0.9], "size": [0.4, 0.4, 0.02], "name": "a shelf"},
    {"centre": [-0.6, 0.3, 0.5], "size": [0.01, 0.01, 1.0], "name": "a thin post"},
]
# The boxes and the joint limits leave all the work to the limits on collisions.
OPEN = {"workspace_low": [-2, -2, -2], "workspace_high": [2, 2, 2], "obstacles": OBSTACLES}
FAST = {"max_speed": 1.0, "reset_speed": 1.0, "max_acceleration": 3.0}


def cell(name, interface="velocity", **changes):
    """Return the robot file of the UR5, the Panda or the xArm6, among five obstacles."""
    if name == "ur5":
        wide = {"lower": [-3.2] * 6, "upper": [3.2] * 6}
        return ur5_on(interface, **OPEN | wide | {"reset_speed": 1.0} | changes)
    return robot_file(name, command_interface=interface, **OPEN | FAST | changes)


class TrueShapes:
    """Measures distances between a URDF's own meshes, the floor and the obstacles, in PyBullet."""

    def __init__(self, urdf, robot):
        self._client = client = pybullet.connect(pybullet.DIRECT)
        tree = ElementTree.fromstring(read_urdf(Path(URDFS.get(urdf, urdf))))
        self._hulls = self._load(tree)
        for part in tree.iter("collision"):
            part.set("concave", "yes")
        self._meshes = self._load(tree)
        count = pybullet.getNumJoints(self._hulls, client)
        joints = [pybullet.getJointInfo(self._hulls, index, client) for index in range(count)]
        index = {joint[1].decode(): joint[0] for joint in joints}
        self._joints = [index[name] for name in robot.joints]
        self._fingers = [
            j for j in joints if j[2] != pybullet.JOINT_FIXED and j[0] not in self._joints
        ]
        self._names = {-1: "the root"} | {joint[0]: joint[12].decode() for joint in joints}
        depth = {-1: 0}
        for joint in joints:
            depth[joint[0]] = depth[joint[16]] + (joint[0] in self._joints)
        boxes = [((0, 0, robot.floor_height - 0.5), (9, 9, 1))]
        boxes += [(box.centre, box.size) for box in robot.obstacles]
        self._boxes = [self._add_box(*box) for box in boxes]
        self._box_bounds = [pybullet.getAABB(box, -1, client) for box in self._boxes]
        self._links = [
            at for at in depth if pybullet.getCollisionShapeData(self._hulls, at, client)
        ]
        moved = np.array([depth[link] for link in self._links])[:, None]
        self._checked = np.hstack([moved > moved.T + 1, np.tile(moved > 0, len(boxes))])

    def _load(self, tree):
        for link in tree.findall("link"):
            link[:] = link.findall("collision")
            inertial = ElementTree.SubElement(link, "inertial")
            ElementTree.SubElement(inertial, "mass", value="1")
            ElementTree.SubElement(inertial, "inertia", ixx="1", iyy="1", izz="1")
        for mesh in tree.iter("mesh"):
            mesh.set("filename", mesh.get("filename").removeprefix("file://"))
        ElementTree.indent(tree)
        Path("true.urdf").write_bytes(ElementTree.tostring(tree))
        return pybullet.loadURDF("true.urdf", useFixedBase=True, physicsClientId=self._client)

    def _add_box(self, centre, size):
        here = {"physicsClientId": self._client}
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=np.divide(size, 2), **here
        )
        return pybullet.createMultiBody(0, shape, -1, centre, **here)

    def open_gripper(self, share):
        for body in (self._hulls, self._meshes):
            for joint in self._fingers:
                position = joint[8] + share * (joint[9] - joint[8])
                pybullet.resetJointState(body, joint[0], position, 0, self._client)

    def distances(self, pose, within):
        """Return the distance of each pair that is `within` so many metres, by its two names.

        Links that share a joint are left out. PyBullet compares a mesh only with a convex shape, so
        each link's mesh is compared with the other's hull. No result is more than the true one.
        """
        client, hulls, meshes, links = self._client, self._hulls, self._meshes, self._links
        for body in (hulls, meshes):
            for joint, position in zip(self._joints, pose, strict=True):
                pybullet.resetJointState(body, joint, position, 0, client)

        def least(first, second, *which):
            points = pybullet.getClosestPoints(
                first, second, within, *which, physicsClientId=client
            )
            return min((point[8] for point in points), default=within)

        bounds = [pybullet.getAABB(hulls, link, client) for link in links] + self._box_bounds
        low, high = np.swapaxes(bounds, 0, 1)
        apart = ((low[:, None] > high + within) | (low > high[:, None] + within)).any(2)
        found = {}
        for one, other in np.argwhere(self._checked & ~apart[: len(links)]).tolist():
            link, number = links[one], other - len(links)
            if number >= 0:
                name = f"obstacle {number}" if number else "floor"
                if least(hulls, self._boxes[number], link) < within:
                    found[self._names[link], name] = least(meshes, self._boxes[number], link)
            elif least(hulls, hulls, link, inner := links[other]) < within:
                both = least(hulls, meshes, link, inner), least(meshes, hulls, link, inner)
                found[self._names[link], self._names[inner]] = max(both)
        return {pair: distance for pair, distance in found.items() if distance < within}


def allowed_share(robot, judge, count, seed=0):
    """Return the share of random poses with 5 cm of true clearance that the filter allows.

    Pairs that are within 5 cm in most poses, as at a wrist, do not count toward that clearance.
    """
    random = np.random.default_rng(seed)
    poses = random.uniform(robot.lower, robot.upper, (count, len(robot.joints))).tolist()
    near = [set(judge.distances(pose, 0.05)) for pose in poses]
    always = {
        pair for pair in set().union(*near) if sum(pair in each for each in near) > 0.9 * count
    }
    clear = [pose for pose, pairs in zip(poses, near, strict=True) if pairs <= always]
    clear = [pose for pose in clear if not judge.distances(pose, 0.0)]
    return np.mean([robot.collisions.too_close(pose, 1.0) is None for pose in clear]), len(clear)


class ExploringArm(DrivenArm):
    """An arm under held, saturated and random actions. `nearest` is its least true distance."""

    def __init__(self, file, urdf, seed, judge=TrueShapes):
        super().__init__(file)
        self.judge, self.random = judge(urdf, self.robot), np.random.default_rng(seed)
        self.nearest, self.nearest_pose, self._judged = (0.005, "none"), (), np.inf
        self.at_a_limit = self.ticks = self.questions = 0

    def tick(self):
        super().tick()
        self.sent.clear()
        self.ticks += self.loop.running
        self.at_a_limit += self.loop.running and self.loop.safety.overrode not in (
            "",
            "joint limits",
        )
        if np.abs(self.angles - self._judged).max() > 0.008:
            self._judged = self.angles
            for pair, distance in self.judge.distances(self._judged, self.nearest[0]).items():
                if distance < self.nearest[0]:
                    self.nearest, self.nearest_pose = (distance, " and ".join(pair)), self._judged

    def episode(self, number):
        """Every eighth episode starts at home. In every fourth, the env node dies in motion."""
        random, count = self.random, len(self.robot.joints)
        self.judge.open_gripper(random.choice([0, 1, random.random()]))
        self._reset(None if number % 8 else self.robot.home)
        size, hold = [(1, 2.0), (5, 0.5), (1, 0.04), (5, 2.0), (0.3, 1.0)][number % 5]
        dies = random.uniform(0.3, 2.0) if number % 4 == 3 else 2.0
        for start in np.arange(0, dies - 1e-6, hold):
            self.run(min(hold, dies - start), (size * random.normal(size=count)).clip(-1, 1))
            assert not self.loop.fault, self.loop.fault
        if number % 4 == 3:
            self.silent.add("env")
            self.run(0.9)
            self.silent.clear()
            self.run(0.05)
            assert self.guard.rearm()
            self.run(0.05)
            assert self.loop.resume() == ""

    def _reset(self, start):
        loop, self.wanted = self.loop, None
        loop.end()
        loop.prepare([Step(start)])
        deadline = self.now + 120
        while not loop.ready:
            self.tick()
            assert self.now < deadline, loop.waiting
            if loop.fault:  # there is no way home, so the episode starts here
                assert loop.fault.is_pause, loop.fault
                self.questions += 1
                loop.resume()
                loop.prepare([Step(None)])
        loop.begin()
