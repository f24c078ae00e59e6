"""Record a robot's states over an episode, so that its rewards can be recomputed later."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Floats, pack_arrays, unpack_arrays
from dt_rl_env.robots.robot import RobotState
from dt_rl_env.tasks.attributes import HARMLESS, decode, is_opaque
from dt_rl_env.tasks.fingerprint import START_HOOKS, STEP_HOOKS
from dt_rl_env.tasks.runner import TaskRunner
from dt_rl_env.tasks.task import RobotTask

SENSOR = "sensor."
DAMAGED = "an episode's recorded states are damaged"


class EpisodeStates:
    """An episode's first state, and the state and active action after each env step.

    A sensor is recorded if it is among `sensors`, or if the task read it at every step. Changes
    that hooks other than `reward` make to the task's attributes, such as its target, are recorded
    too.
    """

    def __init__(
        self, runner: TaskRunner, seed: int, env_period: float, sensors: Iterable[str]
    ) -> None:
        self._sensors = list(sensors)
        self._runner, self._about = runner, {"seed": seed, "env_period": env_period}
        self._rows: list[tuple[RobotState, Floats, Any]] = []
        self._attributes = runner.first_attributes
        self._changes: list[dict[str, Any]] = []

    def reward(self, state: RobotState, seconds: float) -> float:
        """Return an env step's reward, and record the attributes changed since the last one."""
        before, now = self._attributes, self._runner.attributes()
        self._changes.append({k: v for k, v in now.items() if k not in before or v != before[k]})
        reward = self._runner.reward(state, seconds)
        self._attributes = self._runner.attributes()
        return reward

    def add(self, state: RobotState, action: Floats) -> None:
        """Record a state and the active action."""
        for name in self._sensors:
            state.sensors.get(name)  # read it now, before the simulator moves on
        self._rows.append((state, action, self._runner.task.buttons))

    def packed(self) -> bytes:
        """Return the recording as serialized arrays."""
        states, actions, buttons = zip(*self._rows, strict=True)
        arrays = {
            "about": np.array(json.dumps(self._about | self._runner.fingerprints)),
            "attributes": np.frombuffer(json.dumps(self._changes).encode(), np.uint8),
            "position": np.array([state._position for state in states]),
            "velocity": np.array([state._velocity for state in states]),
            "action": np.array(actions),
            "buttons": np.array(buttons),
        }
        if states[0]._opening is not None:
            arrays["gripper"] = np.array([state._opening for state in states])
        read: list[Any] = [
            state._sensors._values if state._sensors is not None else {} for state in states[1:]
        ]
        for name in read[0] if read else ():
            values = [readings.get(name) for readings in read]
            if all(
                value is not None and np.shape(value) == np.shape(values[0]) for value in values
            ):
                arrays[SENSOR + name] = np.array([values[0], *values], float)
        return pack_arrays(arrays)


def rewards_of(runner: TaskRunner, packed: bytes) -> list[float]:
    """Recompute each env step's reward with the current task, or return [] to keep the old.

    The recorded rewards are kept if the task is unchanged, or if the recording has no attributes to
    compute from. Any hook might operate hardware, so only `reward` is called, and on a copy of the
    task that holds only plain data.
    """
    arrays, config = unpack_arrays(packed), runner.config
    sensors = {k.removeprefix(SENSOR): v for k, v in arrays.items() if k.startswith(SENSOR)}
    try:
        about = json.loads(str(arrays["about"]))
        if about.get("task") in (None, runner.fingerprints["task"]):
            return []
        period, episode_code = float(about["env_period"]), about["episode"]
        changes = [dict(step) for step in json.loads(arrays["attributes"].tobytes())]
        columns = (arrays[name][1:] for name in ("position", "velocity", "buttons"))
        rows = list(zip(*columns, changes, strict=True))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(DAMAGED) from None
    if episode_code != runner.fingerprints["episode"]:
        raise InputError(
            f"the task's {', '.join(START_HOOKS + STEP_HOOKS)} or a value that they read has "
            "changed since it was recorded, so its actions and rewards may mean something else; "
            "undo that change, or record anew"
        )
    rewards = []
    with _standing_in(runner) as task:
        for step, (position, velocity, buttons, changed) in enumerate(rows, 1):
            _assign(task, changed)
            task.buttons = buttons
            readers = {name: partial(np.take, values, step, 0) for name, values in sensors.items()}
            opening = arrays["gripper"][step].item() if "gripper" in arrays else None
            state = RobotState(position.tolist(), velocity.tolist(), config, readers, opening)
            rewards.append(runner.reward(state, period))
    return rewards


@contextmanager
def _standing_in(runner: TaskRunner) -> Iterator[RobotTask]:
    """Temporarily replace the runner's task with a copy of its initial plain-data attributes."""
    real = runner.task
    kind = type(type(real).__name__, (type(real),), {"__del__": lambda _: None})
    task: RobotTask = object.__new__(kind)
    _assign(task, runner.first_attributes)
    vars(task).update({name: value for name, value in vars(real).items() if name in HARMLESS})
    runner.task = task
    try:
        yield task
    except RunError as error:
        raise InputError(
            "the task has changed, and its rewards cannot be computed again. For an old episode "
            "`reward` has only the recorded states, and attributes that are numbers, text, or "
            f"small arrays, lists and dicts of those: {error}"
        ) from None
    finally:
        runner.task = real


def _assign(task: RobotTask, attributes: dict[str, Any]) -> None:
    for name, encoded in attributes.items():
        try:
            if is_opaque(encoded):
                vars(task).pop(name, None)
            else:
                vars(task)[name] = decode(encoded)
        except (LookupError, TypeError, ValueError, OverflowError):
            raise InputError(DAMAGED) from None
