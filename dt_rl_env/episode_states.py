"""A robot's states over one episode, from which its rewards can be computed again."""

import json
from functools import partial
from typing import Any

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_core.records import Floats, pack_arrays, unpack_arrays
from dt_rl_env.robots.diff_drive.driver import on_the_floor
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.robot import RobotState
from dt_rl_env.tasks.runner import TaskRunner
from dt_rl_env.tasks.task import NO_BUTTONS

SENSOR = "sensor."


class EpisodeStates:
    """The first state, and that after each env step with the action in force.

    A sensor is kept if the robot file lists it, or if the task has read it at every step.
    """

    def __init__(self, runner: TaskRunner, seed: int, env_period: float) -> None:
        self._runner, self._about = runner, {"seed": seed, "env_period": env_period}
        self._rows: list[tuple[RobotState, Floats, Any]] = []

    def add(self, state: RobotState, action: Floats) -> None:
        """Notes a state."""
        for name in self._runner.config.sensors:
            state.sensors.get(name)  # a simulator can be read only now
        self._rows.append((state, action, self._runner.task.buttons))

    def packed(self) -> bytes:
        """As plain arrays."""
        states, actions, buttons = zip(*self._rows, strict=True)
        arrays = {
            "about": np.array(json.dumps(self._about)),
            "position": np.array([each._position for each in states]),
            "velocity": np.array([each._velocity for each in states]),
            "action": np.array(actions),
            "buttons": np.array(buttons),
        }
        read: list[Any] = [
            each._sensors._values if each._sensors is not None else {} for each in states[1:]
        ]
        for name in read[0] if read else ():
            values = [each.get(name) for each in read]
            if all(each is not None and np.shape(each) == np.shape(values[0]) for each in values):
                arrays[SENSOR + name] = np.array([values[0], *values], float)
        return pack_arrays(arrays)


def rewards_of(runner: TaskRunner, packed: bytes) -> list[float]:
    """The reward of each env step, as this task gives it. It draws the same episode again."""
    arrays, config = unpack_arrays(packed), runner.config
    tip = config.kinematics.tip if isinstance(config, JointsConfig) else on_the_floor
    sensors = {k.removeprefix(SENSOR): v for k, v in arrays.items() if k.startswith(SENSOR)}
    try:
        about = json.loads(str(arrays["about"]))
        rng, period = np.random.default_rng(about["seed"]), float(about["env_period"])
        rows = list(
            zip(*(arrays[k] for k in ("position", "velocity", "action", "buttons")), strict=True)
        )
    except (KeyError, TypeError, ValueError):
        raise InputError("an episode's recorded states are damaged") from None
    runner.reset(rng, {})
    rewards, before = [], None
    for step, (position, velocity, action, runner.task.buttons) in enumerate(rows):
        readers = {name: partial(np.take, values, step, 0) for name, values in sensors.items()}
        state = RobotState(position.tolist(), velocity.tolist(), tip, readers)
        if before is None:
            runner.call("on_start", state)
        else:  # a task may note its action as it commands, and its end as it is asked for that
            runner.command(action, before)
            rewards.append(runner.reward(state, period))
            runner.call("terminated", state)
        before = state
    runner.task.buttons = NO_BUTTONS
    return rewards
