"""Compiled kinematics, for the checks that the safety filter repeats many times in a control tick.

`joints` is always `Kinematics.joint_table`. Body 0 is what is fixed to the root, and body k is what
the k-th joint of the chain moves.
"""

from math import cos, sin

import numpy as np

from dt_rl_core.jit import compiled

ROUNDING = 1e-14  # m; keeps rounding errors from making a stationary link appear to cross a bound


@compiled
def body_frames(joints: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return each body's frame in the root's frame, as a 4 × 4 matrix."""
    frames = np.zeros((len(joints) + 1, 4, 4))
    frames[0, 0, 0] = frames[0, 1, 1] = frames[0, 2, 2] = frames[0, 3, 3] = 1.0
    for k in range(len(joints)):
        position, slides = pose[int(joints[k, 0])], joints[k, 1] > 0
        c, s = (1.0, 0.0) if slides else (cos(position), sin(position))
        for row in range(3):
            a, b, d = frames[k, row, 0], frames[k, row, 1], frames[k, row, 2]
            x = a * joints[k, 2] + b * joints[k, 6] + d * joints[k, 10]
            y = a * joints[k, 3] + b * joints[k, 7] + d * joints[k, 11]
            z = a * joints[k, 4] + b * joints[k, 8] + d * joints[k, 12]
            origin = a * joints[k, 5] + b * joints[k, 9] + d * joints[k, 13] + frames[k, row, 3]
            frames[k + 1, row, 0], frames[k + 1, row, 1] = x * c + y * s, y * c - x * s
            frames[k + 1, row, 2], frames[k + 1, row, 3] = z, origin + z * position * slides
        frames[k + 1, 3, 3] = 1.0
    return frames


@compiled
def coordinates(joints: np.ndarray, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the x, y and z of each point, which is given as a body and a place in its frame."""
    frames, found = body_frames(joints, pose), np.empty(3 * len(points))
    for point in range(len(points)):
        body = int(points[point, 0])
        for row in range(3):
            value = frames[body, row, 3]
            for axis in range(3):
                value += frames[body, row, axis] * points[point, 1 + axis]
            found[3 * point + row] = value
    return found


@compiled
def tip_jacobian(joints: np.ndarray, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the Jacobian of the tip, which is the first point: a row per axis, for each joint."""
    frames, tip = body_frames(joints, pose), coordinates(joints, points[:1], pose)
    jacobian = np.zeros((3, len(pose)))
    for k in range(1, len(frames)):
        for row in range(3):
            a, b = (row + 1) % 3, (row + 2) % 3
            turning = frames[k, a, 2] * (tip[b] - frames[k, b, 3])
            turning -= frames[k, b, 2] * (tip[a] - frames[k, a, 3])
            jacobian[row, int(joints[k - 1, 0])] = (
                frames[k, row, 2] if joints[k - 1, 1] else turning
            )
    return jacobian


@compiled
def tip_pose_and_jacobian(
    joints: np.ndarray, tip: np.ndarray, pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame of `tip`, which is given in the last body's, and its whole Jacobian.

    The Jacobian's first three rows are the linear velocity, and the others the angular velocity.
    """
    frames, frame, jacobian = body_frames(joints, pose), np.zeros((4, 4)), np.zeros((6, len(pose)))
    point = np.array([[float(len(joints)), tip[0, 3], tip[1, 3], tip[2, 3]]])
    linear = tip_jacobian(joints, point, pose)
    for row in range(3):
        for column in range(4):
            for axis in range(4):
                frame[row, column] += frames[-1, row, axis] * tip[axis, column]
        for k in range(len(joints)):
            joint = int(joints[k, 0])
            jacobian[row, joint] = linear[row, joint]
            jacobian[3 + row, joint] = 0.0 if joints[k, 1] else frames[k + 1, row, 2]
    return frame, jacobian


@compiled
def first_outside(
    joints: np.ndarray,
    points: np.ndarray,
    bounds: np.ndarray,
    pose: np.ndarray,
    velocity: np.ndarray,
    seconds: float,
    count: int,
    tick: float,
    near: float,
) -> int:
    """Return a point that leaves its bounds while the arm keeps `velocity`, or −1 if none does.

    `bounds` has the least and the greatest value of each of the `coordinates`, and the path is
    checked at `count` poses. A point that is already outside may not move further out. If one is
    `near` a bound, the pose after one `tick` is checked too, so that it cannot creep outward.
    """
    here, moved, is_near = coordinates(joints, points, pose), np.empty(len(pose)), False
    for at in range(len(here)):
        is_near = is_near or min(here[at] - bounds[0, at], bounds[1, at] - here[at]) < near
    for step in range(count, -1 if is_near else 0, -1):
        time = seconds * step / count if step else tick
        for joint in range(len(pose)):
            moved[joint] = pose[joint] + velocity[joint] * time
        there = coordinates(joints, points, moved)
        for at in range(len(here)):
            low, high = min(bounds[0, at], here[at]), max(bounds[1, at], here[at])
            if not low - ROUNDING <= there[at] <= high + ROUNDING:
                return at // 3
    return -1
