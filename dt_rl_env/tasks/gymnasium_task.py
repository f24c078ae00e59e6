"""Wrap a user's Gymnasium env, given by id, `MODULE:CLASS`, `MODULE:ID` or plug-in name."""

import difflib
import inspect
import random
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.process import STOP_SIGNALS
from dt_rl_core.records import Floats, Frames
from dt_rl_core.settings.fields import shortened
from dt_rl_core.settings.length import completed
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import steps_per_cycle, to_ns, to_seconds
from dt_rl_env.spaces import FlatSpace, require_bounds
from dt_rl_env.tasks import TASKS

# Without a time limit, an episode logs a warning at LONG env steps and fails at ENDLESS.
LONG, ENDLESS = 1500, 100_000
OLD_API = "; if it has the old Gym API, port it to Gymnasium's"


def registered_id(name: str) -> str:
    """Return the registered Gymnasium id that matches `name`, ignoring case."""
    known = {
        task_id.lower(): task_id
        for task_id in [*TASKS, *plugins.installed("task"), *gymnasium.registry]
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


def find_spec(name: str) -> EnvSpec:
    """Return the Gymnasium spec of a registered id or of a plug-in."""
    if not plugins.is_plugin("task", name):
        return gymnasium.spec(name)
    loaded, target = plugins.load("task", name), name.partition(":")[2]
    if target in gymnasium.registry:
        return gymnasium.spec(target)
    if loaded is None:
        module = name.partition(":")[0]
        raise InputError(
            f"there is no task {name}: module {module} defines no {target}, and registers no "
            "Gymnasium id of that name"
        )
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


@contextmanager
def _our_signal_handlers() -> Iterator[None]:
    """Restore our signal handlers after the block, in case the env calls `rclpy.init`.

    rclpy's handlers would shut ROS down on Ctrl-C, before the env's `close` can publish a stop.
    """
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


class GymnasiumTask(gymnasium.Wrapper):
    """Makes an env behave like the shipped ones: flat spaces, clipped actions, copied arrays."""

    def __init__(
        self, name: str, arguments: dict[str, Any], render_mode: str | None = None
    ) -> None:
        given: dict[str, Any] = {"disable_env_checker": True, **arguments}
        given |= {"render_mode": render_mode} if render_mode else {}
        _seed_globals(0)
        with _as_bad_input(name, Exception), _our_signal_handlers():
            super().__init__(gymnasium.make(find_spec(name), **given))
        self._name, self._steps = name, 0
        self.succeeded: bool | None = None
        self._has_limit = bool(self.env.spec and self.env.spec.max_episode_steps)
        self._has_ended = self._has_limit
        try:
            self._inspect(render_mode)
        except InputError:
            self.close()
            raise

    def _inspect(self, render_mode: str | None) -> None:
        name, inner = self._name, self.env
        self.observations = FlatSpace(inner.observation_space, "observation", name)
        self.actions = FlatSpace(inner.action_space, "action", name)
        self.observation_space, self.action_space = self.observations.box, self.actions.box
        if render_mode and render_mode not in self.metadata.get("render_modes", ()):
            raise InputError(f"task {name} has no render mode {render_mode}; leave gui and gif out")
        try:
            inspect.signature(self.unwrapped.reset).bind(seed=0, options=None)
        except TypeError:
            raise InputError(f"task {name}'s reset takes no seed and options{OLD_API}") from None
        while isinstance(inner, gymnasium.Wrapper):
            if isinstance(inner, gymnasium.wrappers.NormalizeObservation):
                logger.warning(
                    f"warning: task {name} uses NormalizeObservation, whose statistics are lost "
                    "to a resume, evaluate and export; remove it, since dt_rl normalises itself"
                )
            inner = inner.env

    def fitted(self, settings: RunConfig) -> RunConfig:
        """Return the settings, checked against the env and completed with its step length."""
        require_bounds(settings, self.actions.box)
        name, stated = (
            self._name,
            (getattr(self.unwrapped, key, None) for key in ("env_period", "dt")),
        )
        own = next((float(x) for x in stated if isinstance(x, int | float | np.floating)), None)
        if not own and not settings.env_period:
            raise InputError(
                f"task {name} has no dt or env_period attribute; give the seconds that one of its "
                "steps lasts as env_period:=SECONDS"
            )
        period = validate({"env_period": own or settings.env_period}).env_period
        assert period
        if own:  # round off the error of a float32, or of a product such as 5 × 0.003
            period = to_seconds(to_ns(float(f"{period:.7g}")))
        if settings.env_period and abs(settings.env_period - period) > 1e-3 * period:
            raise InputError(
                f"env_period {settings.env_period:g} s is not the {period:g} s that {name} "
                "states; leave it out, or change the task's own step through task_args"
            )
        period = settings.env_period or period
        limit = self.env.spec.max_episode_steps if self.env.spec else None
        self.episode_time = limit * period if limit else None
        dt = period if settings.waits_for_dt else settings.dt
        steps_per_cycle(dt, period, name, ", or change the task's own step, as through task_args")
        return completed(settings.model_copy(update={"env_period": period, "dt": dt}))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        self._has_ended |= self._steps > 0
        self._steps, self.succeeded = 0, None
        if seed is not None:
            _seed_globals(seed := seed % 2**31)  # many simulators take no more than 31 bits
        with (
            _as_bad_input(self._name, gymnasium.error.DependencyNotInstalled),
            _our_signal_handlers(),
        ):
            result = self.env.reset(seed=seed, options=options)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not (is_pair and (result[1] is None or isinstance(result[1], Mapping))):
            raise InputError(f"task {self._name}'s reset must return (observation, info){OLD_API}")
        return self._observation(result[0]), result[1]

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        try:
            result = self.env.step(self.actions.unflatten(action))
        except ValueError as error:  # a wrapper may fail on an old-style 4-tuple before we see it
            if "expected 5, got 4" not in str(error):
                raise
            result = ()  # type: ignore[assignment]
        if len(result) != 5:
            raise InputError(
                f"task {self._name}'s step must return (observation, reward, terminated, "
                f"truncated, info){OLD_API}"
            )
        values, reward, terminated, truncated, info = result
        self._steps += 1
        if self._steps >= LONG and not self._has_limit:
            self._mind_the_length()
        if "is_success" in info:
            self.succeeded = bool(info["is_success"])
        return self._observation(values), self._reward(reward), terminated, truncated, info

    def render(self) -> Any:
        with _as_bad_input(self._name, gymnasium.error.DependencyNotInstalled):
            return self.env.render()

    def _mind_the_length(self) -> None:
        problem = f"an episode of {self._name} has not ended in {self._steps:,} steps"
        way_out = "give it a limit, as in task_args:='{max_episode_steps: 1000}'"
        if self._steps >= ENDLESS:
            raise RunError(f"{problem}; {way_out}")
        if self._steps == LONG and not self._has_ended:
            logger.warning(f"warning: {problem}; if none ever does, {way_out}")

    def _observation(self, values: Any) -> Floats:
        try:
            if self.observations.images:
                self.frames = Frames(self.observations.pixels(values))
            return self.observations.flatten(values)
        except (TypeError, ValueError) as error:
            raise RunError(f"task {self._name} gave an observation {error}") from None

    def _reward(self, reward: Any) -> float:
        try:
            return float(reward) if isinstance(reward, float) else np.asarray(reward, float).item()
        except (TypeError, ValueError):
            raise RunError(
                f"task {self._name} gave the reward {shortened(repr(reward))}, not one number"
            ) from None
