"""The picture that `dt-rl check` draws: an arm, its limits, its reach and its path home."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from scipy.spatial import ConvexHull

from dt_rl_core.files import replacing
from dt_rl_env.robots.arm.collision.model import CollisionModel
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector

VIEWS = {"from above": (0, 1), "along y": (0, 2), "along x": (1, 2)}
POSES = 4000


def show_arm(arm: ArmConfig, pose: Vector | None, path: Path) -> None:
    """Draw the arm for `dt-rl check`, and warn of a box that is far larger than its reach."""
    sides = np.subtract(arm.workspace_high, arm.workspace_low)
    if wide := [
        f"{side:g} m in {axis}"
        for axis, side in zip("xyz", sides, strict=True)
        if side > 3 * arm.kinematics.reach + 1
    ]:
        print(
            f"warning  the tip's box measures {' and '.join(wide)}, which is far more than the "
            "arm can reach; set workspace_low and workspace_high to what is free in your cell"
        )
    if note := arm.missing_shapes():
        print(f"warning  {note}")
    try:
        draw_arm(arm, pose, path)
        print(f"{path} shows the arm, its limits, its reach and any path home", flush=True)
    except OSError as error:
        print(f"warning  {path} cannot be written here: {error.strerror}")


def draw_arm(robot: ArmConfig, pose: Vector | None, path: Path) -> None:
    """Save three views of the arm to `path`. `pose` is the arm's current pose, if known."""
    kinematics = robot.kinematics
    poses = np.random.default_rng(0).uniform(robot.lower, robot.upper, (POSES, len(robot.joints)))
    tips = np.array([kinematics.tip(angles) for angles in poses.tolist()])
    allowed = np.array([not robot.excess(angles) for angles in poses.tolist()])
    home = np.array(kinematics.skeleton(robot.home))
    points = np.vstack([tips, home])
    low, high = points.min(0) - 0.15, points.max(0) + 0.15
    figure = Figure(figsize=(13, 5), layout="constrained")
    for axes, (title, (a, b)) in zip(figure.subplots(1, 3), VIEWS.items(), strict=True):
        axes.set(title=title, xlabel=f"{'xyz'[a]} (m)", ylabel=f"{'xyz'[b]} (m)", aspect="equal")
        axes.set(xlim=(low[a], high[a]), ylim=(low[b], high[b]))
        for chosen, colour, label in (
            (~allowed, "0.85", "the tip's reach"),
            (allowed, "#a5d6a7", "within every limit"),
        ):
            axes.plot(tips[chosen, a], tips[chosen, b], ".", ms=3, color=colour, label=label)
        for corner, other, colour, label in (
            (robot.workspace_low, robot.workspace_high, "green", "the tip's box"),
            (robot.links_low, robot.links_high, "darkorange", "the links' box"),
        ):
            if corner:
                sides = other[a] - corner[a], other[b] - corner[b]
                style = {"fill": False, "lw": 2, "zorder": 3, "color": colour, "label": label}
                axes.add_patch(Rectangle((corner[a], corner[b]), *sides, **style))  # type: ignore[arg-type]
        if b == 2 and robot.floor_height is not None:
            axes.axhline(robot.floor_height, color="saddlebrown", label="the floor")
        if model := robot.collisions:
            _draw_shapes(axes, model, robot.home if pose is None else pose, [a, b])
        axes.plot(home[:, a], home[:, b], "o-", lw=4, color="C0", zorder=5, label="home")
        if pose is not None:
            way = np.array(
                [
                    kinematics.skeleton(angles)
                    for angles in np.linspace(pose, robot.home, 41).tolist()
                ]
            )
            for between in way[8:-1:8]:
                axes.plot(between[:, a], between[:, b], lw=1.5, color="C3", alpha=0.3)
            axes.plot(way[0, :, a], way[0, :, b], "o-", lw=3, color="C3", zorder=4, label="now")
            axes.plot(
                way[:, -1, a],
                way[:, -1, b],
                "--",
                color="black",
                zorder=6,
                label="the tip's path home",
            )
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))  # each label once
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=10, markerscale=1.5)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _draw_shapes(axes: Any, model: CollisionModel, pose: Vector, view: list[int]) -> None:
    """Draw the outlines of the arm's capsules and of the obstacles, seen along the third axis."""
    turns = np.linspace(0, 2 * np.pi, 24)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    capsules = [
        np.vstack([end[view] + capsule[6] * circle for end in (capsule[:3], capsule[3:6])])
        for capsule in model.capsules(pose)
        if capsule[6]
    ]
    boxes = [box.corners[:, view] for box in model.shapes.boxes]
    for shapes, label, face, edge in (
        (boxes, "obstacles", "#6d4c4180", "#4e342e"),
        (capsules, "the links' capsules", "#b3d4f0", "#8fbbe0"),
    ):
        for points in shapes:
            outline = points[ConvexHull(points, qhull_options="QJ").vertices]
            axes.add_patch(Polygon(outline, lw=0.6, zorder=2.5, label=label, fc=face, ec=edge))
