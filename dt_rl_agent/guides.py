"""Those who may choose an action in the policy's place: a teacher, and a person with a pad."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Floats, Source, Spec
from dt_rl_core.settings.algorithms import ReplaySettings, Settings
from dt_rl_core.timing import to_ns

TEACHER_NOISE = 0.1  # its deviation, as a share of each action's half range

# From an observation, the episode's noise and the task time in nanoseconds: an action and who chose
# it, or None to leave it to the policy.
Guide = Callable[[Floats, np.random.Generator, int], tuple[Floats, Source] | None]


class Stick(Protocol):
    """A pad, as `dt_rl_core.ros.pad.Pad` reads it."""

    @property
    def action(self) -> Floats | None: ...
    @property
    def holds(self) -> bool: ...
    def require_usable(self) -> None: ...


class Person:
    """Gives the stick's action while a person is in command, and none while the policy is."""

    def __init__(self, pad: Stick, spec: Spec) -> None:
        self._pad, self._neutral = pad, spec.neutral_action

    def __call__(self, *_: object) -> tuple[Floats, Source] | None:
        self._pad.require_usable()
        if (action := self._pad.action) is not None:
            return action, Source.PERSON
        return (self._neutral, Source.NOBODY) if self._pad.holds else None


def load_teacher(settings: Settings, spec: Spec) -> Guide:
    """The run's `teacher`. Without one, and after the warm-up, it chooses nothing."""
    if not (isinstance(settings, ReplaySettings) and settings.teacher):
        return lambda *_: None
    name, until = settings.teacher, to_ns(getattr(settings, "warmup_time", 0))
    if not callable(teacher := plugins.load("teacher", name)):
        raise InputError(f"teacher {name} must be a function, from observation to action")
    spread = TEACHER_NOISE * (spec.action_high - spec.action_low) / 2

    def teach(seen: Floats, noise: np.random.Generator, time: int) -> tuple[Floats, Source] | None:
        if time >= until:
            return None
        try:
            action = np.asarray(teacher(seen.copy()), np.float32).reshape(spec.action_size)
        except Exception as error:
            raise RunError(f"teacher {name} failed with {type(error).__name__}: {error}") from error
        noisy = action + spread * noise.standard_normal(spec.action_size, np.float32)
        return noisy.clip(spec.action_low, spec.action_high), Source.TEACHER

    return teach
