"""Action sources that can override the policy: a teacher function, and a person with a pad."""

from collections.abc import Callable
from math import sqrt
from typing import Protocol

import numpy as np

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Floats, Observation, Source, Spec
from dt_rl_core.settings.algorithms import TEACHERS, ReplaySettings
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.timing import to_ns

LONG_CYCLE = 0.1  # seconds; a teacher's noise is lowered at a longer δt

# A guide takes an observation, the episode's random generator and the task time in nanoseconds. It
# returns an action and its source, or None to let the policy act.
Guide = Callable[[Observation, np.random.Generator, int], tuple[Floats, Source] | None]


class Stick(Protocol):
    """The interface of `dt_rl_core.ros.pad.Pad` that `Person` uses."""

    @property
    def action(self) -> Floats | None: ...
    @property
    def holds(self) -> bool: ...
    def require_usable(self) -> None: ...


class Person:
    """A guide that returns the pad's action, the neutral action to hold still, or None."""

    def __init__(self, pad: Stick, spec: Spec) -> None:
        self._pad, self._neutral = pad, spec.neutral_action

    def __call__(self, *_: object) -> tuple[Floats, Source] | None:
        self._pad.require_usable()
        if (action := self._pad.action) is not None:
            return action, Source.PERSON
        return (self._neutral, Source.NOBODY) if self._pad.holds else None


def load_teacher(settings: RunConfig, spec: Spec) -> Guide:
    """Return a guide for the run's `teacher`. It returns None with no teacher or after warm-up."""
    if not (isinstance(settings, ReplaySettings) and settings.teacher):
        return lambda *_: None
    name, until = settings.teacher, to_ns(getattr(settings, "warmup_time", 0))
    if not callable(teacher := plugins.load("teacher", TEACHERS.get(name, name))):
        raise InputError(f"teacher {name} must be a function, from observation to action")
    share = settings.teacher_noise * sqrt(min(1.0, LONG_CYCLE / settings.dt))
    spread = share * (spec.action_high - spec.action_low) / 2

    def teach(
        observation: Observation, noise: np.random.Generator, time: int
    ) -> tuple[Floats, Source] | None:
        if time >= until:
            return None
        own = observation.frames.teacher_values if observation.frames else None
        values = observation.values if own is None else own
        try:
            action = np.asarray(teacher(values.copy()), np.float32).reshape(spec.action_size)
        except Exception as error:
            raise RunError(f"teacher {name} failed with {type(error).__name__}: {error}") from error
        noisy = action + spread * noise.standard_normal(spec.action_size, np.float32)
        return noisy.clip(spec.action_low, spec.action_high), Source.TEACHER

    return teach
