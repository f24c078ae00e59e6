"""Whether the driver's arm has the robot file's geometry: by its URDF, and by its own TCP pose."""

from contextlib import suppress
from functools import reduce
from math import dist

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.kinematics import Kinematics
from dt_rl_env.robots.joints.urdf import Urdf
from dt_rl_env.robots.robot import Vector

MAX_GAP = 0.01  # m; a calibration moves a UR's links by a millimetre or two
MAX_TURN = 0.05  # of the cosine between two axes
POSES = 16


def tcp_frame(robot: JointsConfig) -> np.ndarray:
    """The frame of a UR's TCP pose: the URDF's link `base`, or the DH frame."""
    if not robot.urdf_text:
        return robot.chain[0].origin
    with suppress(InputError):
        return reduce(np.matmul, (joint.origin for joint in robot.description.chain("base")))
    return np.eye(4)


def tcp_mismatch(robot: JointsConfig, angles: Vector, tcp: Vector) -> str:
    """How far the robot's own TCP is from the tip, if that is too far."""
    distance = dist(robot.kinematics.tip(angles), (tcp_frame(robot) @ [*tcp, 1])[:3])
    if distance <= MAX_GAP:
        return ""
    return (
        f"the TCP pose on {robot.tcp_pose_topic} is {100 * distance:.1f} cm from the robot file's "
        "tip; either ur_type is not this arm's, or the pendant has a TCP offset that the robot "
        'file lacks. To skip this test, write tcp_pose_topic: "" there'
    )


def description_mismatch(robot: JointsConfig, text: str) -> str | None:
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
    for pose in np.random.default_rng(0).uniform(-np.pi, np.pi, (POSES, len(robot.joints))):
        differences = np.abs(
            _between_axes(theirs, pose.tolist()) - _between_axes(ours, pose.tolist())
        )
        gap, turn = np.maximum((gap, turn), differences.max(axis=(1, 2)))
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
