"""Starts a node that stands beside the env node, and reads the same robot settings."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dt_rl_core.errors import InputError
from dt_rl_core.process import Stop
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.node import Spinner, declare_settings, running_node
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.run import ROBOT_FIELDS
from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.loading import load_robot

LINGER = (
    0.6  # seconds; stopped with the rest of a run, a simulator lets the env node finish braking
)


@contextmanager
def robot_node(
    name: str, simulates: str = ""
) -> Iterator[tuple[Spinner, JointsConfig | DiffDriveConfig, Settings]]:
    """`simulates` is the kind of robot that a simulator's node stands in for."""
    defaults = {"task": "goal" if simulates == "base" else "ur5_reacher", "mode": "realtime"}
    settings, ros_arguments = read_node_arguments("env", sys.argv[1:], defaults)
    if simulates and settings.robot != "simulated":
        raise InputError(f"{name} does not run with robot {settings.robot}; use robot:=simulated")
    robot = load_robot(settings)
    if simulates not in ("", robot.kind):
        raise InputError(f"{name} simulates no {robot.kind}, which task {settings.task} needs")
    with running_node(name, ros_arguments) as spinner:
        declare_settings(
            spinner.node,
            settings,
            [name for name in settings.read_by("env") if name in ROBOT_FIELDS],
        )
        gc.freeze()
        yield spinner, robot, settings


def simulate(spinner: Spinner, stop: Stop) -> int:
    while not stop.requested:
        spinner.spin_once()
    spinner.spin_for(LINGER, lambda: False)
    return 0
