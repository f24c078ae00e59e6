"""Starts a node that stands beside the env node, and reads the same robot settings."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dt_rl_core.errors import InputError
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.graph import Spinner, running_node
from dt_rl_core.ros.parameters import declare_settings
from dt_rl_core.settings.robot import ROBOT_FIELDS
from dt_rl_env.robots.description import Robot, load_robot


@contextmanager
def arm_node(name: str, robots: tuple[str, ...]) -> Iterator[tuple[Spinner, Robot]]:
    """`robots` are the values of the setting `robot` that this node may run with."""
    defaults = {"task": "ur5_reacher", "mode": "realtime"}
    settings, ros_arguments = read_node_arguments("env", sys.argv[1:], defaults)
    if settings.robot not in robots:
        raise InputError(f"{name} does not run with robot {settings.robot}; use robot:={robots[0]}")
    robot = load_robot(settings)
    with running_node(name, ros_arguments) as spinner:
        declare_settings(
            spinner.node,
            settings,
            [name for name in settings.read_by("env") if name in ROBOT_FIELDS],
        )
        gc.freeze()
        yield spinner, robot
