"""A task that is not dt_rl's: a Gymnasium id, `MODULE:CLASS` or `MODULE:ID`."""

import difflib
import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Space

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.plugins import names_code
from dt_rl_core.records import Floats
from dt_rl_env.tasks import TASKS

MAX_SIZE = 10_000  # of an observation or an action
ENDLESS = 100_000  # env steps in an episode with no stated limit


class Facts(NamedTuple):
    name: str  # in its own letter case
    env_period: float | None
    bounded: bool  # every action lies between two different, finite bounds


@cache
def inspect(name: str, arguments: str) -> Facts:
    """Makes the task, to read what it states, and closes it."""
    name = name if names_code(name) else _registered(name)
    with closing(GymnasiumTask(name, arguments)) as task:
        stated = (getattr(task.unwrapped, each, None) for each in ("env_period", "dt"))
        period = next(
            (float(each) for each in stated if isinstance(each, int | float | np.floating)), None
        )
        actions: Any = task.action_space
        low, high = actions.low, actions.high
    return Facts(name, period, bool(np.isfinite([low, high]).all() and (low < high).all()))


def _registered(name: str) -> str:
    known = {each.lower(): each for each in [*TASKS, *gymnasium.registry]}
    for own, task in TASKS.items():
        if task.gymnasium_id.lower() == name.lower():
            raise InputError(f"task {name} is one of dt_rl's own; write task:={own}")
    if name.lower() in known:
        return known[name.lower()]
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    raise InputError(
        f"there is no task {name}; "
        + (
            f"did you mean {known[nearest[0]]}?"
            if nearest
            else f"choose from {', '.join(TASKS)}, a Gymnasium id, MODULE:CLASS or MODULE:ID"
        )
    )


def _find(name: str) -> EnvSpec:
    if not names_code(name):
        return gymnasium.spec(name)
    module, _, target = name.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
        raise InputError(f"task {name} must name a module, not a file: my_pkg.tasks:MyTask")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that no file there shadows a library
    import_module(module)
    if target in gymnasium.registry:
        return gymnasium.spec(target)
    return EnvSpec("own", resolve_name(name))


@contextmanager
def _as_bad_input(name: str, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"task {name} failed with {type(error).__name__}: {cause}") from error


def _flat(space: Space, what: str, name: str) -> Box:
    if not (isinstance(space, Box) and len(space.shape) == 1 and space.low.dtype.kind == "f"):
        shown = (
            f"Box{space.shape} of {space.dtype}" if isinstance(space, Box) else type(space).__name__
        )
        raise InputError(
            f"task {name} has {what} in a {shown}, and dt_rl takes only a Box of floats with one "
            "axis; wrap the task in a function of your own, and give that as MODULE:FUNCTION"
        )
    if not 1 <= space.shape[0] <= MAX_SIZE:
        raise InputError(f"task {name} has {space.shape[0]} {what}; the limit is 1 to {MAX_SIZE:,}")
    with np.errstate(over="ignore"):
        return Box(space.low.astype(np.float32), space.high.astype(np.float32))


class GymnasiumTask(gymnasium.Wrapper):
    """As dt_rl's own tasks: it clips its actions, and gives observations that nobody changes."""

    def __init__(self, name: str, arguments: str, render_mode: str | None = None) -> None:
        given = json.loads(arguments or "{}") | (
            {"render_mode": render_mode} if render_mode else {}
        )
        with _as_bad_input(name, Exception):
            super().__init__(gymnasium.make(_find(name), **{"disable_env_checker": True} | given))
        self._name, self._steps = name, 0
        self.succeeded: bool | None = None
        self.observation_space = _flat(self.env.observation_space, "observations", name)
        self.action_space = _flat(self.env.action_space, "actions", name)
        self._has_limit = bool(self.env.spec and self.env.spec.max_episode_steps)
        if render_mode and render_mode not in self.metadata.get("render_modes", ()):
            raise InputError(f"task {name} has no render mode {render_mode}; leave gui and gif out")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        self._steps, self.succeeded = 0, None
        with _as_bad_input(self._name, gymnasium.error.DependencyNotInstalled):
            # Many simulators take no seed of more than 31 bits.
            values, info = self.env.reset(seed=seed and seed % 2**31, options=options)
        return self._copy(values), info

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        space: Any = self.env.action_space
        values, reward, terminated, truncated, info = self.env.step(
            action.astype(space.dtype).clip(space.low, space.high)
        )
        self._steps += 1
        if self._steps > ENDLESS and not self._has_limit:
            raise RunError(
                f"an episode of {self._name} has not ended in {ENDLESS:,} steps; "
                "give it a limit, as in task_args:='{max_episode_steps: 1000}'"
            )
        if "is_success" in info:
            self.succeeded = bool(info["is_success"])
        return self._copy(values), np.asarray(reward, float).item(), terminated, truncated, info

    def render(self) -> Any:
        with _as_bad_input(self._name, gymnasium.error.DependencyNotInstalled):
            return self.env.render()

    def _copy(self, values: Any) -> Floats:
        copy = np.array(values, np.float32)
        if copy.shape != self.observation_space.shape:
            raise RunError(
                f"task {self._name} gave an observation of shape {copy.shape}, and its "
                f"observation_space has {self.observation_space.shape}"
            )
        return copy
