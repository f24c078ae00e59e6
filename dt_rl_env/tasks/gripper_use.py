"""Finds out, before a robot without a gripper moves, whether its task would command one.

Only a call of `command` can show that for certain. A hook may operate hardware of its own, so it
is tried only if its code passes an opening to a command, and then on a copy of the task.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from copy import copy

import numpy as np

from dt_rl_core.errors import RunError
from dt_rl_env.robots.commands import Position, TipVelocity, Velocity
from dt_rl_env.robots.robot import RobotState
from dt_rl_env.tasks.fingerprint import code_of
from dt_rl_env.tasks.runner import TaskRunner

# The number of arguments that each command takes before `gripper`.
ARGUMENTS = {kind.__name__: len(kind._fields) - 1 for kind in (Position, TipVelocity, Velocity)}


def may_command_gripper(runner: TaskRunner) -> bool:
    """Return whether the code of the task's `command` passes an opening to anything."""
    calls = (
        n for n in ast.walk(ast.parse(code_of(runner.task, "command"))) if isinstance(n, ast.Call)
    )
    return any(
        any(keyword.arg == "gripper" for keyword in call.keywords)
        or len(call.args) > ARGUMENTS.get(ast.unparse(call.func).rpartition(".")[2], len(call.args))
        for call in calls
    )


def try_commands(runner: TaskRunner, state: Callable[[], RobotState]) -> None:
    """Call `command` with a few actions, and raise `InputError` if it commands a gripper."""
    low, high = runner.action_space.low.astype(float), runner.action_space.high.astype(float)
    real, runner.task = runner.task, copy(runner.task)
    try:
        with suppress(RunError):  # a sensor may have no reading yet
            runner.call("on_start", state())
            for action in np.zeros_like(low).clip(low, high), low, high:
                runner.command(action, state())
    finally:
        runner.task = real
