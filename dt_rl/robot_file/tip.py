"""Find the arm in a URDF that may also have a gripper and cameras, and choose its tip link."""

import re
from functools import reduce

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.urdf import MOVABLE, Joint, Urdf, require_no_mimic

# The usual names of a tool frame, the best first. A prefix, and _link or _frame, may be added.
TOOL_FRAMES = (
    "tool0",
    "tcp",
    "grasp_?target|grasp|gripper_frame|ee_gripper",
    "tool|tool_?tip|tip",
    "ee|eef|end_?effector",
    "flange",
)
FINGER = re.compile(r"(?<!fixed_)jaw|finger|knuckle|claw|thumb", re.I)
WRIST = re.compile(r"wrist|roll|pitch|yaw|rot", re.I)
SENSOR = re.compile(r"camera|optical|realsense|lidar|laser|(^|_)(cam|imu|depth)(_|$)", re.I)
MAX_FINGER_JOINTS = 5
SAME_PLACE = 1e-3  # m


def choose_tip(urdf: Urdf, controlled: list[str]) -> str:
    """Return the arm's tool frame, or else its outermost link. Raise if that is ambiguous.

    `controlled` lists the controller's joints, or is empty if they are unknown.
    """
    chains = {joint.child: urdf.chain(joint.child) for joint in urdf.joints.values()}
    tools = [link for link in chains if is_tool_frame(link)]
    arm = _arm_joints(urdf, chains, controlled, tools)
    ends = [link for link, chain in chains.items() if _own_joints(chain) == arm]
    if not ends:
        raise InputError("the controller lacks a joint of the arm; name its tip as tip_link:=LINK")
    groups = [[link for link in ends if _has_name(link, names)] for names in TOOL_FRAMES]
    # Skip sensor frames and links that mimic a non-arm joint: they are not the tip.
    last = chains[urdf.joints[arm[-1]].child]
    past = {link: chains[link][len(last) :] for link in ends}
    body = [
        link
        for link in ends
        if not any(SENSOR.search(j.child) or j.leader not in ("", *arm) for j in past[link])
    ]
    rigid = [link for link in body if past[link] and not any(joint.leader for joint in past[link])]
    candidates = next(filter(None, [*groups, rigid, body]))
    inner = {joint.parent for link in candidates for joint in chains[link]}
    outermost = [link for link in candidates if link not in inner]
    places = [reduce(np.matmul, (j.origin for j in chains[link]))[:3, 3] for link in outermost]
    if np.ptp(places, axis=0).max() > SAME_PLACE:
        raise InputError(
            f"the arm ends in {', '.join(outermost)}; name one of those, or another link, "
            "as tip_link:=LINK"
        )
    return max(outermost, key=lambda link: len(chains[link]))


def is_tool_frame(link: str) -> bool:
    """Return whether a link has one of the usual names of a tool frame."""
    return any(_has_name(link, names) for names in TOOL_FRAMES)


def _has_name(link: str, names: str) -> bool:
    named = re.search(rf"(^|[^a-z])({names})(_link|_frame)?$", link, re.I)
    return bool(named) and not (FINGER.search(link) and "tip" in link.lower())


def _own_joints(chain: list[Joint]) -> list[str]:
    """Return the names of the movable joints that do not mimic another joint."""
    return [joint.name for joint in chain if joint.kind in MOVABLE and not joint.leader]


def _arm_joints(
    urdf: Urdf, chains: dict[str, list[Joint]], controlled: list[str], tools: list[str]
) -> list[str]:
    """Return the names of the arm's joints from the root outward, excluding a gripper's."""
    paths = {
        link: [name for name in _own_joints(chain) if name in controlled or not controlled]
        for link, chain in chains.items()
    }
    paths = {link: _without_fingers(urdf, path) for link, path in paths.items()}
    longest = max(paths.values(), key=len, default=[])
    if not longest:
        raise InputError("the URDF has no revolute, continuous or prismatic joint to command")
    require_no_mimic(chains[urdf.joints[longest[-1]].child])
    branches = [path for path in paths.values() if path != longest[: len(path)]]
    if not branches:
        return longest[:-1] if _ends_in_a_jaw(urdf, longest, [paths[t] for t in tools]) else longest
    arm = [name for name in longest if all(name in path for path in branches)]
    rival = max((path for path in branches if longest[len(arm)] not in path), key=len)
    beyond = len(longest) - len(arm)
    # Fingers are short and about equally long, and carry no tool frame.
    fingers = beyond <= min(len(arm), MAX_FINGER_JOINTS) and len(longest) - len(rival) <= 1
    if not fingers or any(len(paths[link]) > len(arm) for link in tools):
        ends = " and ".join(urdf.joints[path[-1]].child for path in (longest, rival))
        raise InputError(
            f"the URDF's joints branch, and lead to {ends}; name the arm's tip as tip_link:=LINK"
        )
    return arm


def _without_fingers(urdf: Urdf, path: list[str]) -> list[str]:
    """Cut a path at the first joint whose name, or child link's name, suggests a gripper.

    Wrist joints are exempt. If the first joint matches, the whole path is kept.
    """
    for count, name in enumerate(path):
        named = FINGER.search(f"{name} {urdf.joints[name].child}") or "grip" in name.lower()
        if named and not WRIST.search(name):
            return path[:count] or path  # The whole robot may be a finger.
    return path


def _ends_in_a_jaw(urdf: Urdf, path: list[str], to_tools: list[list[str]]) -> bool:
    """Return whether the last joint lies beyond the tool frame, or a sibling joint mimics it."""
    if len(path) < 2 or path in to_tools:
        return False
    siblings = urdf.children(urdf.joints[path[-1]].parent)
    return path[:-1] in to_tools or any(joint.leader == path[-1] for joint in siblings)
