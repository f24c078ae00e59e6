"""Covers a convex shape with a few capsules that stand out only a little from it.

A capsule is seven numbers: the two ends of its core line, and its radius. The fit is a greedy set
cover of points on the shape's surface. Each candidate is a capsule that fits inside the shape,
grown by the tolerance, so none can stand out much further than that.
"""

import numpy as np

# The tolerance is this share of the shape's thickness, within these bounds in metres. A finger is
# therefore covered more tightly than an upper arm.
TOLERANCE_SHARE, MIN_TOLERANCE, MAX_TOLERANCE = 0.16, 0.004, 0.012
GROWTH = 0.3  # the share of the tolerance by which a capsule may grow, to save another capsule
MAX_CAPSULES = 24
SAMPLES, DENSE_SAMPLES = 400, 8000  # surface points for choosing capsules, and for their radii
STARTS, ENDS = 10, 80  # the candidates in each round are the lines between such centres


def fit_capsules(vertices: np.ndarray) -> np.ndarray:
    """Return capsules, one per row, that cover the surface of the vertices' convex hull."""
    from scipy.spatial import ConvexHull  # slow to import, and the shipped UR files need no fit

    random = np.random.default_rng(0)
    hull = ConvexHull(vertices, qhull_options="QJ")  # QJ also accepts a flat shape
    corners = vertices[hull.vertices]
    dense, areas = _on_surface(vertices[hull.simplices], random)
    points = np.vstack([random.permutation(corners)[:SAMPLES], dense[:SAMPLES]])
    thickness = np.ptp(corners @ _principal_axes(dense), axis=0).min()
    tolerance = np.clip(TOLERANCE_SHARE * thickness, MIN_TOLERANCE, MAX_TOLERANCE)
    centres, radii = _inner_balls(points, hull.equations, areas, tolerance)

    chosen: list[np.ndarray] = []
    outside = np.full(len(points), np.inf)  # each point's distance from the chosen capsules
    while outside.max() > GROWTH * tolerance and len(chosen) < MAX_CAPSULES:
        left = np.flatnonzero(outside > GROWTH * tolerance)
        starts = np.repeat(random.choice(left, STARTS), ENDS)
        ends = np.where(
            random.random(len(starts)) < 0.5,
            random.choice(left, len(starts)),
            random.integers(len(points), size=len(starts)),
        )
        smaller = np.minimum(radii[starts], radii[ends])
        candidates = np.column_stack([centres[starts], centres[ends], smaller])
        covered = distances_to(candidates, points[left]) <= GROWTH * tolerance
        chosen.append(candidates[covered.sum(1).argmax()])
        outside = np.minimum(outside, distances_to(chosen[-1][None], points)[0])
    return _resized(np.array(chosen), np.vstack([corners, dense]))


def bounding_capsule(capsules: np.ndarray) -> np.ndarray:
    """Return one capsule that contains all of these."""
    ends, radii = capsules[:, :6].reshape(-1, 3), capsules[:, 6].repeat(2)
    middle, axis = (ends.min(0) + ends.max(0)) / 2, _principal_axes(ends)[:, -1]
    along = (ends - middle) @ axis
    line = np.array([[*(middle + along.min() * axis), *(middle + along.max() * axis), 0.0]])
    line[0, 6] = (distances_to(line, ends) + radii).max()
    return line[0]


def distances_to(capsules: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each point's distance from each capsule, one row per capsule. Inside is negative."""
    start, line = capsules[:, :3], capsules[:, 3:6] - capsules[:, :3]
    length2 = (line**2).sum(1, keepdims=True)
    along = line @ points.T - (line * start).sum(1, keepdims=True)
    share = (along / np.maximum(length2, 1e-18)).clip(0, 1)
    from_start2 = (points**2).sum(1) - 2 * start @ points.T + (start**2).sum(1, keepdims=True)
    distance2 = from_start2 - share * (2 * along - share * length2)
    return np.sqrt(distance2.clip(0)) - capsules[:, 6:]


def _on_surface(
    triangles: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return random points on the triangles and their edges, and each triangle's area."""
    sides = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2 + 1e-12
    picked = triangles[random.choice(len(areas), DENSE_SAMPLES, p=areas / areas.sum())]
    weights = random.exponential(size=(DENSE_SAMPLES, 3))
    weights[np.arange(DENSE_SAMPLES), random.integers(3, size=DENSE_SAMPLES)] *= (
        random.random(DENSE_SAMPLES) < 0.5
    )
    return np.einsum("pc,pcx->px", weights / weights.sum(1, keepdims=True), picked), areas


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Return the points' principal axes as columns, the longest last."""
    return np.linalg.eigh(np.cov(points.T))[1]


def _inner_balls(
    points: np.ndarray, planes: np.ndarray, areas: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each surface point, a large ball that covers it and stays within the tolerance.

    The ball's centre lies along the point's inward normal, which is averaged over the nearby faces.
    """
    normals, offsets = planes[:, :3], planes[:, 3]
    depths = -(points @ normals.T + offsets)  # of each point behind each face
    outward = (np.sqrt(areas) * np.exp(-4 * depths / tolerance)) @ normals
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-12
    reach = ((depths + 0.7 * tolerance) / np.maximum(1 - outward @ normals.T, 1e-9)).min(1)
    centres = points - outward * reach[:, None]
    return centres, tolerance - (centres @ normals.T + offsets).max(1)


def _resized(capsules: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Give each capsule the least radius that covers the points that are deepest inside it."""
    distances = distances_to(capsules, points)
    owner, needed = distances.argmin(0), np.full(len(capsules), -np.inf)
    np.maximum.at(needed, owner, distances.min(0))
    capsules[:, 6] += needed
    return capsules[np.isfinite(needed)]
