"""Compiled distances between an arm's capsules, and from them to boxes and the floor.

A distance is negative where two shapes overlap. `Geometry` describes the arrays.
"""

from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np

from dt_rl_core.jit import compiled, inlined
from dt_rl_env.robots.arm.compiled import body_frames

LINK, BOX, FLOOR = 0, 1, 2  # what the second member of a pair is
# Between two checked poses, a pair that is near closes by at most this many metres. Capsules are
# round, so their distance can dip by only about 2 mm between two such poses.
STRIDE = 0.02
LOOK = 0.02  # m past its margin, beyond which a lower bound on a pair's distance is enough
NUDGE = 1e-5  # rad or m, for finite differences
ROUNDING = 1e-7  # m


class Geometry(NamedTuple):
    """An arm and its surroundings, as arrays."""

    joints: np.ndarray  # `Kinematics.joint_table`
    capsules: np.ndarray  # each in its body's frame. The first rows each bound one link
    links: np.ndarray  # per link: its body, its first row in `capsules`, and the row after its last
    boxes: np.ndarray  # per box: its centre, half its size, and its three axes
    floor: float
    pairs: np.ndarray  # per pair: a link, LINK, BOX or FLOOR, and the other link or the box
    levers: np.ndarray  # per pair and joint: the most that the pair closes per rad or m
    ignored: np.ndarray  # per capsule: for each capsule, each box and the floor, whether to skip it


@inlined
def _move(
    c: np.ndarray, local: np.ndarray, frames: np.ndarray, body: int, first: int, stop: int
) -> None:
    """Write these rows of `local`, which are on one body, into `c` in the root's frame."""
    for row in range(3):
        a, b, d, e = (
            frames[body, row, 0],
            frames[body, row, 1],
            frames[body, row, 2],
            frames[body, row, 3],
        )
        for i in range(first, stop):
            c[i, row] = a * local[i, 0] + b * local[i, 1] + d * local[i, 2] + e
            c[i, 3 + row] = a * local[i, 3] + b * local[i, 4] + d * local[i, 5] + e


@compiled
def place(g: Geometry, pose: np.ndarray) -> np.ndarray:
    """Return every capsule in the root's frame."""
    frames, placed = body_frames(g.joints, pose), g.capsules.copy()
    for link in range(len(g.links)):
        _move(placed, g.capsules, frames, g.links[link, 0], link, link + 1)
        _move(placed, g.capsules, frames, g.links[link, 0], g.links[link, 1], g.links[link, 2])
    return placed


@inlined
def _to_capsule(c: np.ndarray, i: int, j: int) -> float:
    """Return the distance between capsules i and j, by the closest points of their core lines."""
    ux, uy, uz = c[i, 3] - c[i, 0], c[i, 4] - c[i, 1], c[i, 5] - c[i, 2]
    vx, vy, vz = c[j, 3] - c[j, 0], c[j, 4] - c[j, 1], c[j, 5] - c[j, 2]
    wx, wy, wz = c[i, 0] - c[j, 0], c[i, 1] - c[j, 1], c[i, 2] - c[j, 2]
    uu, vv = ux * ux + uy * uy + uz * uz + 1e-18, vx * vx + vy * vy + vz * vz + 1e-18
    uv = ux * vx + uy * vy + uz * vz
    uw, vw = ux * wx + uy * wy + uz * wz, vx * wx + vy * wy + vz * wz
    s = min(max((uv * vw - vv * uw) / max(uu * vv - uv * uv, 1e-30), 0.0), 1.0)
    t = min(max((uv * s + vw) / vv, 0.0), 1.0)
    s = min(max((uv * t - uw) / uu, 0.0), 1.0)
    x, y, z = wx + s * ux - t * vx, wy + s * uy - t * vy, wz + s * uz - t * vz
    return sqrt(x * x + y * y + z * z) - c[i, 6] - c[j, 6]


@inlined
def _to_box(c: np.ndarray, i: int, boxes: np.ndarray, b: int, enough: float) -> float:
    """Return the distance from capsule i to box b, or a lower bound on it that is over `enough`.

    The distance is convex along the core line, so a bisection on its slope finds the least.
    """
    x0 = y0 = z0 = dx = dy = dz = 0.0  # the core line in the box's frame
    for k in range(3):
        start, line = c[i, k] - boxes[b, k], c[i, 3 + k] - c[i, k]
        x0, dx = x0 + boxes[b, 6 + k] * start, dx + boxes[b, 6 + k] * line
        y0, dy = y0 + boxes[b, 9 + k] * start, dy + boxes[b, 9 + k] * line
        z0, dz = z0 + boxes[b, 12 + k] * start, dz + boxes[b, 12 + k] * line
    t, step, distance = 0.5, 0.5, 0.0
    for _ in range(24):
        x, y, z = x0 + t * dx, y0 + t * dy, z0 + t * dz
        ex, ey, ez = abs(x) - boxes[b, 3], abs(y) - boxes[b, 4], abs(z) - boxes[b, 5]
        sx, sy, sz = dx if x > 0 else -dx, dy if y > 0 else -dy, dz if z > 0 else -dz
        distance = max(ex, ey, ez)
        if distance > 0:
            ex, ey, ez = max(ex, 0.0), max(ey, 0.0), max(ez, 0.0)
            distance = sqrt(ex * ex + ey * ey + ez * ez)
            slope = (ex * sx + ey * sy + ez * sz) / distance
        else:
            slope = sx if distance == ex else sy if distance == ey else sz
        distance -= abs(slope) * step + c[i, 6]
        if distance > enough or abs(slope) * step < ROUNDING / 10:
            break
        step /= 2
        t += -step if slope > 0 else step
    return distance


@inlined
def _to_other(
    c: np.ndarray, i: int, kind: int, other: int, boxes: np.ndarray, floor: float, enough: float
) -> float:
    """Return the distance from capsule i to a link's bounding capsule, a box or the floor."""
    if kind == LINK:
        return _to_capsule(c, i, other)
    if kind == BOX:
        return _to_box(c, i, boxes, other, enough)
    return min(c[i, 2], c[i, 5]) - c[i, 6] - floor


@compiled
def _measure(
    g: Geometry,
    pose: np.ndarray,
    which: np.ndarray,
    enough: np.ndarray,
    c: np.ndarray,
    found: np.ndarray,
) -> None:
    """Write the distance of each pair in `which` into `found`, or a bound of at least `enough`.

    `c` is a copy of the capsules to work in. A link's own capsules are placed and compared only if
    its bounding capsule is near.
    """
    local, links, pairs, boxes, ignored = g.capsules, g.links, g.pairs, g.boxes, g.ignored
    frames, is_placed = body_frames(g.joints, pose), np.zeros(len(links), np.bool_)
    near = np.empty(len(c), np.int64)
    for link in range(len(links)):
        _move(c, local, frames, links[link, 0], link, link + 1)
    for pair in which:
        link, kind, other, least = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2], enough[pair]
        found[pair] = _to_other(c, link, kind, other, boxes, g.floor, least)
        if found[pair] > least:
            continue
        for member in (link, other if kind == LINK else link):
            if not is_placed[member]:
                _move(c, local, frames, links[member, 0], links[member, 1], links[member, 2])
                is_placed[member] = True
        count, column = 0, len(c) + (other if kind == BOX else len(boxes))
        for j in range(links[other, 1], links[other, 2]) if kind == LINK else range(0):
            near[count] = j
            count += _to_capsule(c, link, j) < least
        for i in range(links[link, 1], links[link, 2]):
            if kind != LINK:
                if not ignored[i, column]:
                    least = min(least, _to_other(c, i, kind, other, boxes, g.floor, least))
            elif count and _to_capsule(c, i, other) < least:
                for at in range(count):
                    if not ignored[i, near[at]]:
                        least = min(least, _to_capsule(c, i, near[at]))
        found[pair] = least


@compiled
def distances(g: Geometry, pose: np.ndarray, enough: np.ndarray) -> np.ndarray:
    """Return each pair's distance, or a lower bound on it that is at least its `enough`."""
    found = np.empty(len(enough))
    _measure(g, pose, np.arange(len(enough)), enough, g.capsules.copy(), found)
    return found


@compiled
def overlap(g: Geometry, pose: np.ndarray, touching: np.ndarray) -> float:
    """Return the most by which any pair is nearer than its `touching` distance, or 0."""
    found, deepest = distances(g, pose, touching), 0.0
    for pair in range(len(found)):
        deepest = max(deepest, touching[pair] - found[pair])
    return deepest


@compiled
def distance_ranges(g: Geometry, poses: np.ndarray) -> np.ndarray:
    """Return the least and the greatest distance over the poses, each laid out as `ignored` is."""
    count, ranges = len(g.capsules), np.empty((2, *g.ignored.shape))
    ranges[0], ranges[1] = inf, -inf
    for pose in poses:
        placed = place(g, pose)
        for pair in range(len(g.pairs)):
            link, kind, other = g.pairs[pair, 0], g.pairs[pair, 1], g.pairs[pair, 2]
            first = count + (other if kind == BOX else len(g.boxes))
            first, stop = (
                (g.links[other, 1], g.links[other, 2]) if kind == LINK else (first, first + 1)
            )
            for i in range(g.links[link, 1], g.links[link, 2]):
                for j in range(first, stop):
                    which = j if kind == LINK else other
                    distance = _to_other(placed, i, kind, which, g.boxes, g.floor, inf)
                    ranges[0, i, j] = min(ranges[0, i, j], distance)
                    ranges[1, i, j] = max(ranges[1, i, j], distance)
    return ranges


@compiled
def first_breach(
    g: Geometry,
    pose: np.ndarray,
    velocity: np.ndarray,
    seconds: float,
    tick: float,
    margins: np.ndarray,
    suspect: int,
) -> tuple[int, float, float]:
    """Find a pair that comes within its margin while the arm keeps `velocity`.

    Return the pair, the time, and how far it is then within the margin; the pair is −1 if there is
    none. A pair that is already within its margin may not come closer. The first check is after one
    `tick`, so that the arm cannot creep closer either. After that, a pair is not checked again
    until it could have used up its gap, at its greatest closing speed.

    `suspect` is a pair that is likely to end within its margin, or −1. Checking it first is quick.
    """
    count, capsules, enough = len(margins), g.capsules.copy(), margins + LOOK
    which, found, least = np.full(count, suspect), np.empty(count), np.full(count, inf)
    if suspect >= 0:
        _measure(g, pose + velocity * seconds, which[:1], margins, capsules, found)
        if found[suspect] < margins[suspect]:
            _measure(g, pose, which[:1], margins, capsules, least)
            depth = min(margins[suspect], least[suspect]) - found[suspect]
            if depth > ROUNDING:
                return suspect, seconds, depth
    speeds, due = np.zeros(count), np.full(count, inf)
    for pair in range(count):
        for joint in range(len(pose)):
            speeds[pair] += g.levers[pair, joint] * abs(velocity[joint])
        due[pair] = -1.0 if speeds[pair] else inf
    steps = ceil(speeds.max() * seconds / STRIDE) if count else 0
    for step in range(steps + 1 if steps else 0):
        time, listed = seconds * step / steps if step else min(tick, seconds), 0
        for pair in range(count):
            which[listed] = pair
            listed += due[pair] < time
        if listed:
            _measure(g, pose + velocity * time, which[:listed], enough, capsules, found)
        for at in range(listed):
            pair = which[at]
            if found[pair] < margins[pair] and least[pair] == inf:
                _measure(g, pose, which[at : at + 1], margins, capsules, least)
            gap = found[pair] - min(margins[pair], least[pair])
            if gap < -ROUNDING:
                return pair, time, -gap
            # The next check is due when the gap could be used up. A pair with little gap may close
            # by one STRIDE first, and is always checked at the end of the path.
            due[pair] = time + max(gap, STRIDE - speeds[pair] * seconds / steps) / speeds[pair]
            if gap < speeds[pair] * (seconds - time):
                due[pair] = min(due[pair], seconds * (1 - 0.5 / steps))
    return -1, 0.0, 0.0


@compiled
def gradient(g: Geometry, pose: np.ndarray, pair: int) -> np.ndarray:
    """Return how the distance of a pair that is near changes with each joint."""
    which, capsules = np.full(1, pair), g.capsules.copy()
    enough, found = np.full(len(g.pairs), inf), np.empty(len(g.pairs))
    _measure(g, pose, which, enough, capsules, found)
    slopes, nudged, distance = np.zeros(len(pose)), pose.copy(), found[pair]
    enough[pair] = distance + 10 * NUDGE
    for joint in range(len(pose)):
        if g.levers[pair, joint]:
            nudged[joint] += NUDGE
            _measure(g, nudged, which, enough, capsules, found)
            slopes[joint], nudged[joint] = (found[pair] - distance) / NUDGE, pose[joint]
    return slopes
