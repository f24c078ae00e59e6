"""Whether the driver's arm has the robot file's geometry: by its URDF, and by its own TCP pose."""

from contextlib import suppress
from functools import reduce

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.urdf import Urdf

MAX_GAP = 0.01  # m; a calibration moves a UR's links by a millimetre or two
MAX_TURN = 0.05  # of the cosine between two axes
PARALLEL = 0.01  # the greatest sine between two axes that count as parallel
POSES = 16


def tcp_frame(robot: ArmConfig, angles: Vector | None = None) -> np.ndarray:
    """Return the frame of a UR's TCP pose: the URDF's link `base`, or the DH frame.

    The link may carry the joints' prefix. On a rail it moves with `angles`, by default `home`.
    """
    if not robot.urdf_text:
        return robot.chain[0].origin
    bases = [
        link
        for link in robot.description.links
        if link.endswith("base")
        and any(name.startswith(link.removesuffix("base")) for name in robot.urdf_joints)
    ]
    with suppress(InputError):  # The link is missing, or is the root.
        chain = robot.description.chain(max(bases, key=len, default="base"))
        if all(joint.kind == "fixed" for joint in chain):
            return reduce(np.matmul, (joint.origin for joint in chain))
        return Kinematics(chain, robot.urdf_joints).tip_frame(
            robot.home if angles is None else angles
        )
    return np.eye(4)


def tcp_mismatch(robot: ArmConfig, angles: Vector, tcp: Vector) -> str:
    """Say how far the robot's own TCP is from the tip and what to do, if that is too far."""
    place = tcp_frame(robot, angles) @ [*tcp, 1]
    offset = np.linalg.solve(robot.kinematics.tip_frame(angles), place)[:3]
    if (distance := np.linalg.norm(offset)) <= MAX_GAP:
        return ""
    xyz = " ".join(f"{value:g}" for value in offset.round(3) + 0.0)
    add_tool = (
        f'add a link to the URDF, fixed to {robot.tip_link} at xyz="{xyz}", and make it tip_link'
        if robot.urdf_text
        else "add the tool's length to the last of dh_d"
    )
    return (
        f"the TCP pose on {robot.tcp_pose_topic} is {100 * distance:.1f} cm from the robot file's "
        "tip; either ur_type is not this arm's, or the pendant has a TCP offset that the robot "
        f"file lacks. If the pendant's TCP is ({xyz.replace(' ', ', ')}) m from the tip, "
        f"{add_tool}, so that the box holds the tool. If not, correct ur_type, here and for the "
        'driver. To skip this test, write tcp_pose_topic: "" in the robot file'
    )


def description_mismatch(robot: ArmConfig, text: str) -> str | None:
    """Empty if the URDF agrees, and None if it does not describe these joints as one chain.

    Only the joints' axes are compared with each other, so a mounting or a tool changes nothing.
    """
    ours = robot.kinematics
    first, last = (robot.joints[ours.order[end]] for end in (0, -1))
    try:
        urdf = Urdf(text)
        chain = urdf.chain(urdf.joints[last].child)
        theirs = Kinematics(chain[[each.name for each in chain].index(first) :], robot.joints)
    except (KeyError, ValueError):
        return None
    if theirs.order != ours.order:
        return None
    gap = turn = 0.0
    turns = [
        robot.description.joints[robot.urdf_joints[at]].kind != "prismatic" for at in ours.order
    ]
    for pose in np.random.default_rng(0).uniform(-np.pi, np.pi, (POSES, len(robot.joints))):
        differences = np.abs(
            _between_axes(theirs, pose.tolist()) - _between_axes(ours, pose.tolist())
        )
        gap, turn = np.maximum((gap, turn), differences.max(axis=(1, 2)))
        # That measure is zero for parallel axes. It does not matter where a sliding axis lies.
        (sines, apart), (_, their_apart) = (_apart(arm, pose.tolist()) for arm in (ours, theirs))
        parallel = (sines < PARALLEL) & np.outer(turns, turns)
        gap = np.abs(apart - their_apart).max(initial=gap, where=parallel)
    if gap <= MAX_GAP and turn <= MAX_TURN:
        return ""
    return (
        f"{robot.description_topic} describes {urdf.name}, whose joints' axes lie "
        f"up to {100 * gap:.1f} cm from the robot file's; give this arm's ur_type or robot_file"
    )


def _between_axes(arm: Kinematics, pose: Vector) -> np.ndarray:
    """For each two axes: their distance times the sine of their angle, and that angle's cosine."""
    points, along = arm.axes(pose)
    moments = along @ np.cross(points, along).T
    return np.abs([moments + moments.T, along @ along.T])


def _apart(arm: Kinematics, pose: Vector) -> np.ndarray:
    """Return for each two axes the sine of their angle, and their distance if they are parallel."""
    points, along = arm.axes(pose)
    crossed = np.cross(along[:, None], along), np.cross(points[:, None] - points, along)
    return np.linalg.norm(crossed, axis=-1)
