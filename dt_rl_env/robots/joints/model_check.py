"""Whether the driver's arm has the robot file's geometry: by its URDF, and by its own TCP pose."""

from cmath import rect
from collections.abc import Iterable
from math import dist
from xml.etree import ElementTree

import numpy as np

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.robot import Vector

MAX_GAP = 0.01  # m; a calibration moves a UR's links by a millimetre or two
MAX_TURN = 0.05  # of the cosine between two axes
POSES = 16
X, Y, Z = np.eye(3)

Joint = tuple[np.ndarray, np.ndarray]  # its frame in the joint's before it, and its axis there


def tcp_mismatch(robot: JointsConfig, angles: Vector, tcp: Vector) -> str:
    """`tcp` is in the DH frame, which a UR calls `base`."""
    place = complex(*tcp[:2]) * rect(1, robot.base_yaw)
    distance = dist(robot.kinematics.tip(angles), (place.real, place.imag, tcp[2]))
    if distance <= MAX_GAP:
        return ""
    return (
        f"the TCP pose on {robot.tcp_pose_topic} is {100 * distance:.1f} cm from the robot file's "
        "tip; either ur_type is not this arm's, or the pendant has a TCP offset that dh_d lacks. "
        'For a tool that DH cannot describe, write tcp_pose_topic: "" in the robot file'
    )


def description_mismatch(robot: JointsConfig, urdf: str) -> str | None:
    """Empty if the URDF agrees, and None if it does not describe these joints as one chain.

    Only the joints' axes are compared with each other, so a mounting or a tool changes nothing.
    """
    try:
        root = ElementTree.fromstring(urdf)
        theirs = _chain(root, robot.joints)
    except (ElementTree.ParseError, KeyError, ValueError):
        return None
    gap = turn = 0.0
    for angles in np.random.default_rng(0).uniform(-np.pi, np.pi, (POSES, len(robot.joints))):
        differences = np.abs(_between_axes(theirs, angles) - _between_axes(_dh(robot), angles))
        gap, turn = np.maximum((gap, turn), differences.max(axis=(1, 2)))
    if gap <= MAX_GAP and turn <= MAX_TURN:
        return ""
    return (
        f"{robot.description_topic} describes {root.get('name', 'an arm')}, whose joints' axes lie "
        f"up to {100 * gap:.1f} cm from the robot file's; give this arm's ur_type or robot_file"
    )


def _dh(robot: JointsConfig) -> list[Joint]:
    links = zip(robot.dh_a, robot.dh_d, robot.dh_alpha, strict=True)
    frames = [np.eye(4), *(_frame((a, 0, d), _rotation(X, alpha)) for a, d, alpha in links)]
    return [(frame, Z) for frame in frames[:-1]]


def _chain(root: ElementTree.Element, names: Iterable[str]) -> list[Joint]:
    joints = {joint.attrib["name"]: joint for joint in root.findall("joint")}
    above = {_attribute(joint, "child", "link"): joint for joint in joints.values()}
    chain: list[Joint] = []
    previous = None
    for joint in (joints[name] for name in names):
        frame, upward = _origin(joint), joint
        # Each link is taken once, so a loop in the file ends as a missing key.
        while previous is not None and (
            (upward := above.pop(_attribute(upward, "parent", "link"))) is not previous
        ):
            if upward.get("type") != "fixed":
                raise ValueError("another joint moves between two of ours")
            frame = _origin(upward) @ frame
        axis = _numbers(joint, "axis", "xyz", "1 0 0")
        chain.append((frame, axis / np.linalg.norm(axis)))
        previous = joint
    return chain


def _between_axes(chain: list[Joint], angles: Iterable[float]) -> np.ndarray:
    """For each two axes: their distance times the sine of their angle, and that angle's cosine."""
    frame, points, directions = np.eye(4), [], []
    for (origin, axis), angle in zip(chain, angles, strict=True):
        frame = frame @ origin
        points.append(frame[:3, 3])
        directions.append(frame[:3, :3] @ axis)
        frame = frame @ _frame((0, 0, 0), _rotation(axis, angle))
    along = np.array(directions)
    moments = along @ np.cross(points, along).T
    return np.abs([moments + moments.T, along @ along.T])


def _origin(joint: ElementTree.Element) -> np.ndarray:
    roll, pitch, yaw = _numbers(joint, "origin", "rpy", "0 0 0")
    rotation = _rotation(Z, yaw) @ _rotation(Y, pitch) @ _rotation(X, roll)
    return _frame(_numbers(joint, "origin", "xyz", "0 0 0").tolist(), rotation)


def _attribute(joint: ElementTree.Element, tag: str, name: str, default: str = "") -> str:
    return next((part.get(name, default) for part in joint.findall(tag)), default)


def _numbers(joint: ElementTree.Element, tag: str, name: str, default: str) -> np.ndarray:
    return np.array(_attribute(joint, tag, name, default).split(), float).reshape(3)


def _rotation(axis: np.ndarray, angle: float) -> np.ndarray:
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def _frame(place: Vector, rotation: np.ndarray) -> np.ndarray:
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = rotation, place
    return frame
