"""Builds the collision model that a robot file describes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import yaml

from dt_rl_core.files import shipped
from dt_rl_env.robots.arm.collision.entries import TOOL, Obstacle, Tool, obstacle_names
from dt_rl_env.robots.arm.collision.model import CollisionModel, Shapes
from dt_rl_env.robots.arm.collision.pairs import KnownMargins, choose_pairs, with_thinner_rods
from dt_rl_env.robots.arm.collision.shapes import Box, Link, arm_shapes, cut_up
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.config import Numbers
from dt_rl_env.robots.urdf import Urdf

SAME_DH = 0.005  # m or rad; a calibrated DH table is this near to the nominal one


class Cell(NamedTuple):
    """The keys of a robot file that the collision model depends on."""

    urdf_text: str
    tip_link: str
    joints: tuple[str, ...]
    dh: Numbers  # d, a and alpha, one after the other; empty for an arm with a URDF
    home: Numbers
    lower: Numbers
    upper: Numbers
    link_radius: float
    floor: float | None
    tool: Tool | None
    obstacles: tuple[Obstacle, ...]
    may_touch: tuple[tuple[str, ...], ...]


@lru_cache(maxsize=16)  # a process reads its robot file many times
def collision_model(cell: Cell) -> CollisionModel:
    """Return the model of an arm and its surroundings."""
    kinematics = Kinematics(Urdf(cell.urdf_text).chain(cell.tip_link), cell.joints)
    links, boxes, margins = _arm(cell.urdf_text, cell.tip_link, cell.dh, cell.link_radius)
    # Without a tool, the tip is still kept clear: it may lie outside every shape.
    length, radius = (cell.tool.length, cell.tool.radius) if cell.tool else (0.0, 0.0)
    start, end = (kinematics.tip_in_last_body @ (0, 0, z, 1) for z in (0, length))
    capsules = cut_up(np.array([[*start[:3], *end[:3], radius]]))
    tool = Link(TOOL if cell.tool else "the tip", len(kinematics.order), capsules)
    obstacles = []
    for name, obstacle in zip(obstacle_names(cell.obstacles), cell.obstacles, strict=True):
        frame = np.eye(4)
        frame[:3, 3] = obstacle.centre
        obstacles.append(Box(name, frame, np.array(obstacle.size)))
    shapes = Shapes(kinematics, len(cell.joints), [*links, tool], [*obstacles, *boxes], cell.floor)
    model = choose_pairs(shapes, cell.lower, cell.upper, cell.may_touch, margins)
    return with_thinner_rods(model, cell.home, cell.link_radius)


@lru_cache(maxsize=16)
def _arm(
    urdf_text: str, tip_link: str, dh: Numbers, radius: float
) -> tuple[list[Link], list[Box], KnownMargins]:
    """Return the arm's links, the boxes on its root, and any margins that are known for it.

    An arm with the DH table of a shipped one gets the capsules that are shipped for it. Its last
    offset may be longer, to put the tip at the end of a tool, and that part is then a rod.
    """
    last = len(dh) // 3 - 1
    for path in shipped("robots/capsules").values() if dh else ():
        known = yaml.safe_load(path.read_bytes())
        if (
            len(dh) != len(known["dh"])
            or np.delete(np.abs(np.subtract(dh, known["dh"])), last).max() > SAME_DH
        ):
            continue
        links = [
            Link(name, body, np.array([row.split() for row in rows], float))
            for body, (name, rows) in enumerate(known["links"].items())
        ]
        if dh[last] > (flange := known["dh"][last]) + SAME_DH:
            rod = np.array([[0, 0, min(flange + radius, dh[last]), 0, 0, dh[last], radius]])
            links.append(Link("the end of dh_d", last + 1, cut_up(rod), is_guessed=True))
        return links, [], {(outer, inner): margin for outer, inner, margin in known["margins"]}
    urdf = Urdf(urdf_text)
    return *arm_shapes(urdf, urdf.chain(tip_link), radius), {}
