"""Find an arm's gripper in its URDF, and the ends of its travel."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.urdf import MOVABLE, Joint, Urdf, origin_of

MAX_EFFORT = 20.0  # N
SAME_SPREAD = 1e-3  # m


def find_gripper(
    urdf: Urdf, arm: Sequence[Joint], controllers: Mapping[str, dict[str, str]]
) -> tuple[dict[str, Any] | None, str]:
    """Return the robot file's `gripper`, or None, and a note for the user, or "".

    `arm` has the arm's joints from the root outward. `controllers` maps each joint that a gripper
    controller commands to the robot file's keys for that controller.
    """
    fingers = [
        joint
        for joint in urdf.joints.values()
        if joint.kind in MOVABLE and not joint.leader and isfinite(joint.upper - joint.lower)
        if any(above.name == arm[-1].name for above in urdf.chain(joint.child)[:-1])
    ]
    commanded = [joint for joint in fingers if joint.name in controllers] or fingers
    if len(commanded) != 1 or commanded[0].lower >= commanded[0].upper:
        names = [joint.name for joint in commanded] or [
            name for name, keys in controllers.items() if "action" in keys
        ]
        note = f"{', '.join(names)} may belong to a gripper; if so, add it under `gripper`"
        return None, note * bool(names)
    (joint,) = commanded
    ends = (joint.upper, joint.lower) if _opens_upward(urdf, joint) else (joint.lower, joint.upper)
    entry = {"joint": joint.name, "open": ends[0], "closed": ends[1]}
    entry |= controllers.get(joint.name, {"action": ""}) | {"max_effort": MAX_EFFORT}
    note = "the gripper has no controller yet; to use it on the robot, fill in its action"
    return entry, note * (joint.name not in controllers)


def _opens_upward(urdf: Urdf, leader: Joint) -> bool:
    """Return whether the fingers are further apart at the joint's upper limit than at its lower.

    If the URDF does not show that, follow the usual habit: sliding fingers open upward, and turning
    ones close upward.
    """
    lower, upper = (_spread(urdf, leader, end) for end in (leader.lower, leader.upper))
    return upper > lower if abs(upper - lower) > SAME_SPREAD else leader.kind == "prismatic"


def _spread(urdf: Urdf, leader: Joint, position: float) -> float:
    """Return the mean distance between the finger links, with the leader at this position."""
    angles = {
        joint.name: joint.mimicry[0] * position + joint.mimicry[1]
        for joint in urdf.joints.values()
        if leader.name in (joint.name, joint.leader)
    }
    points = []
    for link in urdf.tree.findall("link"):
        name = link.attrib["name"]
        chain = urdf.chain(name) if any(j.child == name for j in urdf.joints.values()) else []
        if any(joint.name in angles for joint in chain):
            moving = [joint.name for joint in chain if joint.kind != "fixed"]
            frame = Kinematics(chain, moving).tip_frame([angles.get(j, 0.0) for j in moving])
            shapes = [origin_of(part, name) for part in link.findall("collision")] or [np.eye(4)]
            points.append((frame @ shapes[0])[:3, 3])
    return float(np.linalg.norm(np.array(points)[:, None] - points, axis=2).mean())
