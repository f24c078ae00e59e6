"""Rewrites an arm's URDF into a form that PyBullet can simulate."""

from copy import deepcopy
from functools import cache
from xml.etree import ElementTree

from dt_rl_core.log import logger
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.meshes import use_readable_meshes
from dt_rl_env.robots.urdf import add_capsule, add_rod
from dt_rl_env.robots.urdf_xml import as_bullet_text

MASS, INERTIA = 2.0, 0.02  # of each link; small enough that a joint follows its command at once
FINGER_SHARE = 0.1  # of those, for a finger


def for_pybullet(robot: ArmConfig, shown: bool) -> bytes:
    """Return the arm's URDF, rewritten for PyBullet.

    Only the robot file's joints and the fingers move, every link is light, and a link on the way to
    the tip that has no shape becomes a rod. The `tool` is added to the tip.
    """
    tree = deepcopy(robot.description.tree)
    tree[:] = [part for part in tree if part.tag in ("link", "joint", "material")]
    # PyBullet needs a name, and has its own default axis.
    tree.set("name", robot.description.name)
    for axis in tree.findall("joint/axis"):
        axis.attrib.setdefault("xyz", "1 0 0")
    fingers = {joint.name: joint for joint in robot.finger_joints}
    for joint in tree.findall("joint"):
        slides = robot.description.joints[name := joint.attrib["name"]].kind == "prismatic"
        moves = "prismatic" if slides else "continuous"
        joint.set("type", moves if name in robot.urdf_joints or name in fingers else "fixed")
        joint[:] = [part for part in joint if part.tag in ("parent", "child", "origin", "axis")]
        if robot.gripper and name in list(fingers)[:1]:  # a contact cannot bend the fingers further
            lower, upper = map(str, sorted((robot.gripper.closed, robot.gripper.open)))
            joint.set("type", "prismatic" if slides else "revolute")
            ElementTree.SubElement(
                joint, "limit", lower=lower, upper=upper, effort="1", velocity="1"
            )
        elif slides:
            ElementTree.SubElement(
                joint, "limit", lower="-99", upper="99", effort="1", velocity="1"
            )
    heavy = {robot.description.joints[name].child for name in robot.urdf_joints}
    ends = {joint.parent: joint.origin[:3, 3].tolist() for joint in robot.chain}
    tags = ("collision", "visual") if shown else ("collision",)
    for link in tree.findall("link"):
        name = link.attrib["name"]
        link[:] = [part for part in link if part.tag in tags and _has_its_mesh(part)]
        for tag in tags:
            if name in ends and (name in heavy or any(ends[name])) and link.find(tag) is None:
                add_rod(link, tag, ends[name])
            if name == robot.chain[-1].child and robot.tool:
                add_capsule(link, tag, (0, 0, 0, 0, 0, robot.tool.length, robot.tool.radius))
        share = 1.0 if name in heavy or name == robot.chain[-1].child else 0.01
        share = FINGER_SHARE if any(j.child == name for j in fingers.values()) else share
        inertial, own = ElementTree.SubElement(link, "inertial"), str(share * INERTIA)
        ElementTree.SubElement(inertial, "mass", value=str(share * MASS))
        ElementTree.SubElement(
            inertial, "inertia", ixx=own, iyy=own, izz=own, ixy="0", ixz="0", iyz="0"
        )
    return as_bullet_text(tree)


def _has_its_mesh(part: ElementTree.Element) -> bool:
    if not (is_readable := use_readable_meshes(part)):
        _note_missing_meshes()
    return is_readable


@cache
def _note_missing_meshes() -> None:
    logger.info(
        "note: some of the URDF's meshes are missing or unreadable (such as Git LFS pointers), "
        "so those links are simulated as rods"
    )
