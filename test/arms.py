"""Arms that are described by a URDF, and robot files for them."""

from pathlib import Path

import numpy as np
import pybullet_data
import yaml

from dt_rl.robot_file.write import write_robot_file
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from support import NO_STOP, ROOT

URDFS = {
    "iiwa": Path(pybullet_data.getDataPath(), "kuka_iiwa/model.urdf"),
    "panda": Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf"),
    "xarm6": Path(pybullet_data.getDataPath(), "xarm/xarm6_with_gripper.urdf"),
}
LIMIT = '<limit lower="-2" upper="2" velocity="1" effort="1"/>'
NEAR_THE_FLOOR = {
    "may_touch": [["tool", "floor"]],
    "workspace_high": [1, 1, 1],
    "workspace_low": [-1, -1, -0.2],
    "home": [1.57, -1.2, 1.9, -2.27, -1.57, 0],
}


def edited(source, name="arm.yaml", **changes):
    """A copy of a robot file. A key that is set to None is left out."""
    values = yaml.safe_load(Path(source).read_text()) | changes
    Path(name).write_text(yaml.safe_dump({k: v for k, v in values.items() if v is not None}))
    return name


def robot_file(urdf="iiwa", **changes):
    """The one that `dt-rl robot` writes."""
    Path("arm.yaml").unlink(missing_ok=True)
    options = RobotFileSettings(urdf=str(URDFS.get(urdf, urdf)), output="arm.yaml")
    return edited(write_robot_file(options, NO_STOP), **changes)


def ur5_on(interface, **changes):
    """The shipped UR5, behind the driver's controller for that interface."""
    name = f"forward_{interface}_controller"
    topic = f"/{name}/commands"
    if interface == "trajectory":
        name = "scaled_joint_trajectory_controller"
        topic = f"/{name}/joint_trajectory"
    own = {"command_interface": interface, "controller": name, "command_topic": topic}
    return edited(ROOT / "config/robots/ur5.yaml", **own | changes)


def arm(file):
    return load_robot(validate({"task": "point", "robot_file": file}))


def random_urdf(seed):
    """A chain of every kind of joint, at any origin and on any axis, listed in any order."""
    random = np.random.default_rng(seed)
    kinds = ["revolute", *random.choice(["revolute", "continuous", "prismatic", "fixed"], 6)]
    kinds = ["fixed", *kinds, "fixed"]

    def three(size):
        return " ".join(map(str, random.uniform(-size, size, 3)))

    parts = [f'<link name="l{index}"/>' for index in range(len(kinds) + 1)]
    parts += [
        f'<joint name="j{index}" type="{kind}"><parent link="l{index}"/>'
        f'<child link="l{index + 1}"/><origin xyz="{three(0.2)}" rpy="{three(3)}"/>'
        f'<axis xyz="{" ".join(map(str, axis / np.linalg.norm(axis)))}"/>'
        '<limit lower="-0.9" upper="0.9" velocity="1" effort="1"/></joint>'
        for index, (kind, axis) in enumerate(zip(kinds, random.normal(size=(9, 3)), strict=True))
    ]
    Path("random.urdf").write_text(f'<robot name="r">{"".join(random.permutation(parts))}</robot>')
    return Path("random.urdf")


def part(name, parent, child, kind="revolute", xyz="0 0 0.3", axis="0 1 0", more="", body=""):
    """Return a joint and its child link. `more` goes into the joint, and `body` into the link."""
    return (
        f'<link name="{child}">{body}</link><joint name="{name}" type="{kind}">'
        f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>'
        f'<axis xyz="{axis}"/>{more}{LIMIT}</joint>'
    )


def frame(parent, child, xyz="0 0 0.1", body=""):
    return part(f"to_{child}", parent, child, "fixed", xyz, body=body)


def mimic(leader):
    return f'<mimic joint="{leader}" multiplier="-1"/>'


def small_arm(*parts, elbow=""):
    """Return the joints j1 to j3 with the links l0 to l3, and further parts, all on one line."""
    joints = part("j1", "l0", "l1", axis="0 0 1") + part("j2", "l1", "l2")
    joints += part("j3", "l2", "l3", more=elbow)
    return f'<robot name="small"><link name="l0"/>{joints}{"".join(parts)}</robot>'


def saved(text, name="small.urdf"):
    Path(name).write_text(text)
    return name
