"""The way that an arm has come, which homing can go back along."""

from collections import deque

import numpy as np

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import max_abs_difference

SPACING = 0.01  # rad or m between recorded poses
MAX_POSES = 2000  # older poses are forgotten
STRAY = 0.006  # rad or m by which the way back may cut a corner


class Trail:
    """The poses that an arm has passed, oldest first."""

    def __init__(self) -> None:
        self.poses: deque[Vector] = deque(maxlen=MAX_POSES)

    def add(self, pose: Vector) -> None:
        """Record a pose, if the arm has moved far enough since the last one."""
        if not self.poses or max_abs_difference(pose, self.poses[-1]) > SPACING:
            self.poses.append(pose)

    def straighten(self, pose: Vector) -> None:
        """Keep only the corners of the way that ends at `pose`, by Douglas and Peucker's method."""
        poses = np.array([*self.poses, pose])
        corners, spans = [], [(0, len(poses) - 1)]
        while spans and self.poses:
            first, last = spans.pop()
            line, offsets = poses[last] - poses[first], poses[first:last] - poses[first]
            along = (offsets @ line / max(line @ line, 1e-18)).clip(0, 1)
            strays = np.abs(offsets - along[:, None] * line).max(1)
            if strays.max() > STRAY:
                furthest = first + int(strays.argmax())
                spans += [(furthest, last), (first, furthest)]
            else:
                corners.append(poses[first].tolist())
        self.poses = deque(corners, MAX_POSES)
