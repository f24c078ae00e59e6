"""The shipped tasks: each a `RobotTask`, or a Gymnasium env whose `step` is one `env_period`."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from dt_rl_core.process import muted_stderr


class ShippedTask(NamedTuple):
    """The properties of a shipped task that are needed without importing it."""

    gymnasium_id: str
    implementation: str  # imported on first use, since PyBullet is slow to load
    env_period: float
    dt: float  # the Gymnasium env's default
    robot: str = ""  # "arm" or "base", for a `RobotTask`
    has_window: bool = True  # for `gui`
    behind_filter: str = ""  # a different implementation for `safety_filter:=true`, if any
    robot_file: str = ""  # the default robot, if that is not the usual one of its kind
    has_images: bool = False


TASKS = {
    "reacher": ShippedTask("dt_rl/Reacher-v0", "reacher:Reacher", 0.002, 0.016),
    "double_pendulum": ShippedTask(
        "dt_rl/DoublePendulum-v0", "double_pendulum:DoublePendulum", 0.004, 0.016
    ),
    "ur5_reacher": ShippedTask("dt_rl/UR5Reacher-v0", "arm_reacher:ArmReacher", 0.01, 0.04, "arm"),
    "point": ShippedTask("dt_rl/Point-v0", "point:Point", 0.01, 0.04, "arm"),
    "push": ShippedTask("dt_rl/Push-v0", "push:Push", 0.008, 0.08, "arm", robot_file="ur5_peg"),
    "lift": ShippedTask("dt_rl/Lift-v0", "lift:Lift", 0.01, 0.08, "arm", robot_file="panda"),
    "lift_camera": ShippedTask(
        "dt_rl/LiftCamera-v0",
        "lift_camera:LiftCamera",
        0.01,
        0.08,
        "arm",
        robot_file="panda",
        has_images=True,
    ),
    "insert": ShippedTask(
        "dt_rl/Insert-v0", "insert:Insert", 0.008, 0.08, "arm", robot_file="ur5_peg"
    ),
    "mountain_car": ShippedTask(
        "dt_rl/PathologicalMountainCar-v0", "line:MountainCar", 0.1, 0.1, has_window=False
    ),
    "mario": ShippedTask("dt_rl/Mario1D-v0", "line:Mario", 0.1, 0.1, has_window=False),
    "goal": ShippedTask("dt_rl/NavigateGoal-v0", "navigation:Navigation", 0.025, 0.1, "base"),
    "obstacles": ShippedTask(
        "dt_rl/NavigateObstacles-v0",
        "navigation:Obstacles",
        0.025,
        0.1,
        "base",
        behind_filter="navigation:FilteredObstacles",
    ),
    "terrain": ShippedTask("dt_rl/NavigateTerrain-v0", "navigation:Terrain", 0.025, 0.1, "base"),
}


def shipped_class(name: str, filtered: bool = False) -> Any:
    """Import and return a shipped task's class."""
    task = TASKS[name]
    with muted_stderr():
        return resolve_name(
            f"{__name__}.{(filtered and task.behind_filter) or task.implementation}"
        )
