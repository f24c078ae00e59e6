"""Chooses the pairs of shapes that the safety filter keeps apart.

Links that share a joint always touch, and their joint's limits keep them apart. Other pairs that
always touch, or that only seem to because capsules are fatter than links, are found by sampling.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import combinations, product

import numpy as np

from dt_rl_core.errors import InputError, suggest
from dt_rl_env.robots.arm.collision import kernels
from dt_rl_env.robots.arm.collision.entries import CLEARANCE, FLOOR, TOOL
from dt_rl_env.robots.arm.collision.exact import ExactShapes
from dt_rl_env.robots.arm.collision.model import CollisionModel, Pair, Shapes
from dt_rl_env.robots.arm.compiled import body_frames
from dt_rl_env.robots.commands import Vector

POSES = 600  # random poses within the joint limits
CAPSULE_POSES = 100  # of those, the ones in which single capsules are compared
TOGETHER = 0.035  # m; capsules that are never further apart sit at the same joint
NEAR = 0.07  # m; a pair that is never further apart is always near
MOUNTED = 2  # links that at most this many joints move are the mount, which is near the table
# If capsules would forbid this share of the poses of two links that are two joints apart, the
# links' own shapes set the margin. It then keeps those shapes EXACT_CLEARANCE metres apart.
TOO_STRICT, EXACT_CLEARANCE = 0.2, 0.006
WORST_POSES = 8  # each round of the search for a margin samples around this many poses
SPREADS = (0.3, 0.15, 0.05, 0.0)  # rad; the standard deviation of those samples, in each round
ALWAYS = 0.95  # two links that touch in this share of the poses always touch


# Margins that were found from the links' own shapes, by the outer and the inner link's name. None
# means that the two never touch, or always do.
KnownMargins = Mapping[tuple[str, str], float | None]


def choose_pairs(
    shapes: Shapes,
    lower: Vector,
    upper: Vector,
    may_touch: Sequence[Sequence[str]],
    known: KnownMargins,
) -> CollisionModel:
    """Return the collision model of an arm whose joints stay within these limits."""
    allowed = {frozenset(pair) for names in may_touch for pair in _named(shapes, names)}
    pairs = [pair for pair in _every_pair(shapes) if frozenset(shapes.names(pair)) not in allowed]
    every = CollisionModel(shapes, pairs)
    poses = np.random.default_rng(0).uniform(lower, upper, (POSES, len(lower)))
    least, greatest = kernels.distance_ranges(every.geometry, poses[:CAPSULE_POSES])
    ignored = every.geometry.ignored
    for pair in pairs:
        if not (shapes.names(pair) in known or _has_exact_shapes(shapes, pair)):
            block = _capsules_of(every, pair)
            ignored[block] = _stay_together(shapes, pair, least[block], greatest[block])
    looks, chosen = np.full(len(pairs), NEAR), []
    distances = np.array([every.distances(pose, looks) for pose in poses]).T
    for pair, apart in zip(pairs, distances, strict=True):
        margin = known.get(shapes.names(pair), CLEARANCE)
        if _has_exact_shapes(shapes, pair) and (apart < CLEARANCE).mean() > TOO_STRICT:
            margin = _exact_margin(CollisionModel(shapes, [pair]), poses, (lower, upper))
        if margin is not None and not ignored[_capsules_of(every, pair)].all():
            chosen.append(pair._replace(margin=margin, is_always_near=apart.max() < NEAR))
    return CollisionModel(shapes, chosen, ignored)


def with_thinner_rods(model: CollisionModel, home: Vector, radius: float) -> CollisionModel:
    """Let rods be as near to other links and to the floor as they are at home.

    A rod's `radius` is a guess, so a slight overlap at home shows only that the link is thinner.
    """
    pairs = list(model.pairs)
    for at, apart in enumerate(model.distances(home, model.margins).tolist()):
        slight = radius if pairs[at].kind == kernels.LINK else radius / 2
        if model.is_guessed(at) and pairs[at].kind != kernels.BOX and -slight < apart < 0:
            pairs[at] = pairs[at]._replace(margin=apart - CLEARANCE / 2)
    return CollisionModel(model.shapes, pairs, model.geometry.ignored)


def _stay_together(
    shapes: Shapes, pair: Pair, least: np.ndarray, greatest: np.ndarray
) -> np.ndarray:
    """Return which of a pair's capsules to ignore, from their least and greatest distances."""
    together = greatest < TOGETHER
    is_mounted = shapes.links[pair.link].body <= min(MOUNTED, len(shapes.kinematics.order) - 1)
    if pair.kind == kernels.FLOOR:
        return together & is_mounted
    always_touch, never_touch = greatest < CLEARANCE, least > 0
    return together & (always_touch | never_touch) & (pair.kind == kernels.LINK or is_mounted)


def _every_pair(shapes: Shapes) -> Iterator[Pair]:
    bodies = [link.body for link in shapes.links]
    for inner, outer in combinations(np.argsort(bodies, kind="stable").tolist(), 2):
        if bodies[outer] - bodies[inner] > 1:
            yield Pair(outer, kernels.LINK, inner)
    for link in np.flatnonzero(bodies).tolist():
        yield from (Pair(link, kernels.BOX, box) for box in range(len(shapes.boxes)))
        if shapes.floor is not None:
            yield Pair(link, kernels.FLOOR, 0)


def _named(shapes: Shapes, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Return the pairs that an entry of `may_touch` stands for. TOOL is all past the last joint."""
    last = len(shapes.kinematics.order)
    known = {link.name: [link.name] for link in shapes.links}
    known |= {box.name: [box.name] for box in shapes.boxes}
    known |= {FLOOR: [FLOOR], TOOL: [link.name for link in shapes.links if link.body == last]}
    for name in names:
        if name not in known:
            raise InputError(
                f"may_touch names {name}, which is no obstacle and no link with a shape; "
                + suggest(name, known)
            )
    return product(*(known[name] for name in names))


def _capsules_of(model: CollisionModel, pair: Pair) -> tuple[slice, slice]:
    """Return the block of `Geometry.ignored` that belongs to a pair."""
    geometry = model.geometry
    column = len(geometry.capsules) + (
        pair.other if pair.kind == kernels.BOX else len(geometry.boxes)
    )
    columns = geometry.links[pair.other, 1:] if pair.kind == kernels.LINK else (column, column + 1)
    return slice(*geometry.links[pair.link, 1:]), slice(*columns)


def _has_exact_shapes(shapes: Shapes, pair: Pair) -> bool:
    """Return whether the pair is two links with shapes of their own, that are two joints apart."""
    if pair.kind != kernels.LINK:
        return False
    outer, inner = shapes.links[pair.link], shapes.links[pair.other]
    return bool(outer.parts and inner.parts) and outer.body - inner.body == 2


def _exact_margin(
    model: CollisionModel, poses: np.ndarray, limits: tuple[Vector, Vector]
) -> float | None:
    """Return the least margin that keeps the URDF shapes of the model's only pair apart.

    It is the greatest distance of their capsules in a pose where those shapes nearly touch. Return
    None if they never touch, or always do.
    """
    shapes, (pair,) = model.shapes, model.pairs
    outer, inner = shapes.links[pair.link], shapes.links[pair.other]
    random, margin = np.random.default_rng(0), -np.inf
    with closing(ExactShapes()) as exact:
        for spread in SPREADS:
            apart = np.array([model.distances(pose, model.margins)[0] for pose in poses])
            doubtful = (margin < apart) & (apart < CLEARANCE)
            if doubtful.any():
                frames = np.array(
                    [body_frames(model.geometry.joints, pose) for pose in poses[doubtful]]
                )
                placements = np.linalg.solve(
                    frames[:, inner.body] @ inner.frame, frames[:, outer.body] @ outer.frame
                )
                are_near = partial(exact.are_near, inner.parts, outer.parts, placements)
                if margin == -np.inf and not 0 < are_near(0.001).sum() <= ALWAYS * len(poses):
                    return None
                if (near := np.flatnonzero(doubtful)[are_near(EXACT_CLEARANCE)]).size:
                    worst = poses[near[np.argsort(apart[near])[-WORST_POSES:]]]
                    margin = apart[near].max()
            # Look more closely around the worst poses so far.
            around = worst[random.integers(len(worst), size=POSES // 3)]
            poses = random.normal(around, spread).clip(*limits)
    return float(margin)
