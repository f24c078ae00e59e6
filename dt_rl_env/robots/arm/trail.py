"""The path that an arm has taken, which homing can retrace."""

from collections import deque

import numpy as np

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import max_abs_difference

SPACING = 0.01  # rad or m between recorded poses
MAX_POSES = 2000  # older poses are forgotten
MAX_DEVIATION = 0.006  # rad or m by which the retraced path may cut a corner


class Trail:
    """The poses that an arm has passed, oldest first."""

    def __init__(self) -> None:
        self.poses: deque[Vector] = deque(maxlen=MAX_POSES)

    def add(self, pose: Vector) -> None:
        """Record a pose, if the arm has moved far enough since the last one."""
        if not self.poses or max_abs_difference(pose, self.poses[-1]) > SPACING:
            self.poses.append(pose)

    def straighten(self, pose: Vector) -> None:
        """Reduce the path that ends at `pose` to its corners (Douglas-Peucker)."""
        poses = np.array([*self.poses, pose])
        corners, spans = [], [(0, len(poses) - 1)]
        while spans and self.poses:
            first, last = spans.pop()
            line, offsets = poses[last] - poses[first], poses[first:last] - poses[first]
            along = (offsets @ line / max(line @ line, 1e-18)).clip(0, 1)
            deviations = np.abs(offsets - along[:, None] * line).max(1)
            if deviations.max() > MAX_DEVIATION:
                furthest = first + int(deviations.argmax())
                spans += [(furthest, last), (first, furthest)]
            else:
                corners.append(poses[first].tolist())
        self.poses = deque(corners, MAX_POSES)
