"""A user's Gymnasium env as a task: by its id, as `MODULE:CLASS` or `MODULE:ID`, or a plug-in."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Space

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Floats
from dt_rl_env.tasks import TASKS

MAX_SIZE = 10_000  # of an observation or an action
ENDLESS = 100_000  # env steps in an episode with no stated limit


def registered_id(name: str) -> str:
    """The Gymnasium id that `name` stands for, in its own letter case."""
    known = {
        each.lower(): each for each in [*TASKS, *plugins.installed("task"), *gymnasium.registry]
    }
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
    if not plugins.is_plugin("task", name):
        return gymnasium.spec(name)
    loaded, target = plugins.load("task", name), name.partition(":")[2]
    if target in gymnasium.registry:
        return gymnasium.spec(target)
    if loaded is None:
        raise InputError(f"task {name} failed: its module has no such attribute, and no such id")
    return EnvSpec("own", loaded)


@contextmanager
def _as_bad_input(name: str, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"task {name} failed with {type(error).__name__}: {cause}") from error


def flat_box(space: Space, what: str, name: str) -> Box:
    """A task's space as a Box of float32, or a refusal of any other kind of space."""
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
    """Makes an env act as the shipped ones do: it clips actions, and copies observations."""

    def __init__(
        self, name: str, arguments: dict[str, Any], render_mode: str | None = None
    ) -> None:
        given: dict[str, Any] = {"disable_env_checker": True, **arguments}
        given |= {"render_mode": render_mode} if render_mode else {}
        with _as_bad_input(name, Exception):
            super().__init__(gymnasium.make(_find(name), **given))
        self._name, self._steps = name, 0
        self.succeeded: bool | None = None
        self.observation_space = flat_box(self.env.observation_space, "observations", name)
        self.action_space = flat_box(self.env.action_space, "actions", name)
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
