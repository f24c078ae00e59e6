"""dt_rl's own tasks. Each is a `gymnasium.Env` whose `step` lasts one `env_period`."""

from pkgutil import resolve_name
from typing import NamedTuple

import gymnasium

from dt_rl_core.process import muted_stderr


class Task(NamedTuple):
    gymnasium_id: str
    implementation: str  # imported on first use, since PyBullet is slow to load
    env_period: float
    dt: float  # the Gymnasium env's default
    robot: str = ""  # "arm" or "base": in real time it is given that robot's `pilot`
    has_window: bool = True  # for `gui`


TASKS = {
    "reacher": Task("dt_rl/Reacher-v0", "reacher:Reacher", 0.002, 0.016),
    "double_pendulum": Task(
        "dt_rl/DoublePendulum-v0", "double_pendulum:DoublePendulum", 0.004, 0.016
    ),
    "ur5_reacher": Task("dt_rl/UR5Reacher-v0", "arm_reacher:ArmReacher", 0.01, 0.04, "arm"),
    "mountain_car": Task(
        "dt_rl/PathologicalMountainCar-v0", "line:MountainCar", 0.1, 0.1, has_window=False
    ),
    "mario": Task("dt_rl/Mario1D-v0", "line:Mario", 0.1, 0.1, has_window=False),
    "goal": Task("dt_rl/NavigateGoal-v0", "navigation:Navigation", 0.025, 0.1, "base"),
    "obstacles": Task("dt_rl/NavigateObstacles-v0", "navigation:Obstacles", 0.025, 0.1, "base"),
    "terrain": Task("dt_rl/NavigateTerrain-v0", "navigation:Terrain", 0.025, 0.1, "base"),
}


def robot_kind(name: str) -> str:
    return TASKS[name].robot if name in TASKS else ""


def make_task(
    name: str, env_period: float, render_mode: str | None = None, **more: object
) -> gymnasium.Env:
    with muted_stderr():
        task = resolve_name(f"{__name__}.{TASKS[name].implementation}")
    return task(env_period=env_period, render_mode=render_mode, **more)
