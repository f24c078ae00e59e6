"""Computes the positions of an arm's tip and links from its URDF chain."""

from collections.abc import Sequence
from math import cos, sin

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.urdf import MOVABLE, Joint, require_no_mimic

NUDGE = 1e-7  # rad


class Kinematics:
    """Forward kinematics of revolute and prismatic joints. Positions are in the order of `names`.

    Each joint gets a frame whose z is its axis. Plain floats are quicker than numpy at this size.
    """

    def __init__(self, chain: Sequence[Joint], names: Sequence[str]) -> None:
        self.reach = 0.0  # no joint is further than this from the tip
        self._joints: list[tuple[int, bool, np.ndarray]] = []  # index, whether it slides, frame
        # Each point as the number of movable joints before it, and its position in the frame of the
        # last of them.
        self._points: list[tuple[int, list[float]]] = []
        self.travels: list[float] = []  # how far each joint can slide from zero, from the root out
        frame = np.eye(4)
        for joint in chain:
            frame = frame @ joint.origin
            if self._joints:
                self.reach += float(np.linalg.norm(joint.origin[:3, 3]))
            self._points.append((len(self._joints), frame[:3, 3].tolist()))
            if joint.kind == "fixed":
                continue
            if joint.kind not in MOVABLE:
                raise InputError(f"{joint.name} is {joint.kind}; dt_rl takes {', '.join(MOVABLE)}")
            if joint.name not in names:
                require_no_mimic([joint])
                raise InputError(f"{joint.name} moves the tip, and is not in joints; add it")
            slides, aligned = joint.kind == "prismatic", with_z_along(joint.axis)
            self._joints.append((names.index(joint.name), slides, frame @ aligned))
            frame = aligned.T
            self.travels.append(max(-joint.lower, joint.upper) if slides else 0.0)
            self.reach += self.travels[-1]
            if slides:
                self._points.append((len(self._joints), [0.0, 0.0, 0.0]))
        if not self._joints:
            raise InputError("no joint moves tip_link; name a link further out")
        self.order = [index for index, _, _ in self._joints]  # from the root outward
        steps = [
            (i, slides, *placement[:3].ravel().tolist()) for i, slides, placement in self._joints
        ]
        # A row for each joint from the root outward: its index, whether it slides, and the first
        # three rows of its frame, in the frame of the joint before it.
        self.joint_table = np.array(steps, float)
        self._inward = [steps[:count][::-1] for count in range(len(steps) + 1)]
        self._tip, self.tip_in_last_body = frame[:3, 3].tolist(), np.ascontiguousarray(frame)
        poses = np.random.default_rng(0).uniform(-1, 1, (3, len(names))).tolist()
        tracks = np.array([self.skeleton(pose) for pose in poses]).swapaxes(0, 1).round(9) + 0.0
        moving = {track.tobytes(): at for at, track in enumerate(tracks) if np.ptp(track, 0).any()}
        self._moving = [self._points[at] for at in moving.values()]
        # The tip and then the `moving_points`, each as the number of joints before it and a place.
        points = [(len(steps), self._tip), *self._moving]
        self.point_table = np.array([(joints, *place) for joints, place in points], float)

    def tip(self, positions: Vector) -> tuple[float, float, float]:
        """Return the tip's x, y and z in the root link's frame."""
        return self._carried(-1, self._tip, positions)

    def tip_frame(self, positions: Vector) -> np.ndarray:
        """Return the pose of the tip's link in the root's frame, as a 4 × 4 matrix."""
        frame, ends = np.eye(4), self.tip_in_last_body[:3, :3].T + self._tip
        frame[:3, 3] = self.tip(positions)
        frame[:3, :3] = ([self._carried(-1, end, positions) for end in ends] - frame[:3, 3]).T
        return frame

    def moving_points(self, positions: Vector) -> list[float]:
        """Return a flat list of the x, y and z of each `skeleton` point that can move."""
        return [value for point in self._moving for value in self._carried(*point, positions)]

    def skeleton(self, positions: Vector) -> list[tuple[float, float, float]]:
        """Return the position of each joint from the root outward, ending with the tip."""
        return [self._carried(*point, positions) for point in self._points]

    def jacobian(self, positions: Vector) -> np.ndarray:
        """Return the Jacobian of the tip's position: rows x, y and z, and a column per joint."""
        nudged = np.add(positions, NUDGE * np.eye(len(positions))).tolist()
        return np.subtract([self.tip(pose) for pose in nudged], self.tip(positions)).T / NUDGE

    def axes(self, positions: Vector) -> tuple[np.ndarray, np.ndarray]:
        """Return a point on each joint's axis, and the direction of each axis."""
        points, ends = (
            np.array([self._carried(n + 1, place, positions) for n in range(len(self._joints))])
            for place in ((0.0, 0.0, 0.0), (0.0, 0.0, 1.0))
        )
        return points, ends - points

    def _carried(self, joints: int, place: Vector, positions: Vector) -> tuple[float, float, float]:
        """Transform a point to the root's frame from the frame after the first `joints` joints."""
        x, y, z = place
        for index, slides, a, b, c, p, d, e, f, q, g, h, i, r in self._inward[joints]:
            if slides:
                z += positions[index]
            else:
                along, across = cos(positions[index]), sin(positions[index])
                x, y = x * along - y * across, x * across + y * along
            x, y, z = (
                a * x + b * y + c * z + p,
                d * x + e * y + f * z + q,
                g * x + h * y + i * z + r,
            )
        return x, y, z


def link_rotation(chain: Sequence[Joint], names: Sequence[str], positions: Vector) -> np.ndarray:
    """Return the rotation from the frame at the end of a URDF chain to the root's frame."""
    rotation = np.eye(3)
    for joint in chain:
        rotation = rotation @ joint.origin[:3, :3]
        if joint.kind != "prismatic" and joint.name in names:
            angle, (x, y, z) = positions[names.index(joint.name)], joint.axis.tolist()
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            rotation = rotation + rotation @ (sin(angle) * cross + (1 - cos(angle)) * cross @ cross)
    return rotation


def with_z_along(axis: np.ndarray) -> np.ndarray:
    """Return a rotation, as a 4 × 4 matrix, whose z axis is `axis`."""
    x = np.cross((0, 1, 0) if abs(axis[1]) < 0.9 else (1, 0, 0), axis)
    x /= np.linalg.norm(x)
    frame = np.eye(4)
    frame[:3, :3] = np.column_stack([x, np.cross(axis, x), axis])
    return frame
