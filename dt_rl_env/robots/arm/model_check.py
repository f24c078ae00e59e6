"""Checks the robot file's geometry against the driver's URDF and the driver's TCP pose."""

from contextlib import suppress
from functools import reduce

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.urdf import Urdf

MAX_GAP = 0.01  # m; a calibration moves a UR's links by a millimetre or two
MAX_TURN = 0.05  # the largest allowed difference in the cosine of the angle between two axes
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
    """Return a message with the fix if the driver's TCP is over `MAX_GAP` from the tip, or ""."""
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
    """Describe how the driver's URDF differs from the robot file, or return "" if they agree.

    Return None if the URDF does not have the arm's joints as one chain. Only the joint axes' poses
    relative to each other are compared, so a different mounting or tool is no mismatch.
    """
    file_arm = robot.kinematics
    first, last = (robot.joints[file_arm.order[end]] for end in (0, -1))
    try:
        urdf = Urdf(text)
        chain = urdf.chain(urdf.joints[last].child)
        driver_arm = Kinematics(chain[[joint.name for joint in chain].index(first) :], robot.joints)
    except (KeyError, ValueError):
        return None
    if driver_arm.order != file_arm.order:
        return None
    gap = turn = 0.0
    turns = [
        robot.description.joints[robot.urdf_joints[at]].kind != "prismatic" for at in file_arm.order
    ]
    for pose in np.random.default_rng(0).uniform(-np.pi, np.pi, (POSES, len(robot.joints))):
        differences = np.abs(
            _between_axes(driver_arm, pose.tolist()) - _between_axes(file_arm, pose.tolist())
        )
        gap, turn = np.maximum((gap, turn), differences.max(axis=(1, 2)))
        # `_between_axes` gives no distance for parallel axes, so compare those separately. Skip
        # prismatic joints, since the location of their axis does not matter.
        (sines, apart), (_, driver_apart) = (
            _apart(arm, pose.tolist()) for arm in (file_arm, driver_arm)
        )
        parallel = (sines < PARALLEL) & np.outer(turns, turns)
        gap = np.abs(apart - driver_apart).max(initial=gap, where=parallel)
    if gap <= MAX_GAP and turn <= MAX_TURN:
        return ""
    return (
        f"{robot.description_topic} describes {urdf.name}, whose joints' axes lie "
        f"up to {100 * gap:.1f} cm from the robot file's; give this arm's ur_type or robot_file"
    )


def _between_axes(arm: Kinematics, pose: Vector) -> np.ndarray:
    """Return |distance × sin(angle)| and |cos(angle)| for each pair of joint axes."""
    points, along = arm.axes(pose)
    moments = along @ np.cross(points, along).T
    return np.abs([moments + moments.T, along @ along.T])


def _apart(arm: Kinematics, pose: Vector) -> np.ndarray:
    """Return the sine of the angle between each pair of axes, and their distance if parallel."""
    points, along = arm.axes(pose)
    crossed = np.cross(along[:, None], along), np.cross(points[:, None] - points, along)
    return np.linalg.norm(crossed, axis=-1)
