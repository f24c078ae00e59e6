"""The learner on its host: what each request does. The host keeps nothing on its disk."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner, warm_up
from dt_rl_agent.learners.learner import Learner, Metrics
from dt_rl_agent.remote.wire import version
from dt_rl_core.records import Spec
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.schema import load_plugins
from dt_rl_core.settings.validation import validate

EXPERIENCE = ("buffer", "prior")  # the run has its own copy of these, so they are not sent back

Step = Transition | None  # None stands for an update, if one is due


def replay(learner: Learner, steps: Iterable[Step]) -> Metrics | None:
    """Apply these steps to a learner, and return the metrics of its last update."""
    metrics = None
    for step in steps:
        if step is None:
            metrics = made if (made := learner.update_if_due()) is not None else metrics
        else:
            learner.take_in(step)
    return metrics


class Host:
    """A learner that is set up, restored and stepped by requests."""

    _learner: Learner

    def __init__(self) -> None:
        self.requests: dict[str, Callable[..., Any]] = {
            "version": version,
            "start": self._start,
            "restore": self._restore,
            "step": self._step,
        }
        self._is_live = False
        self._updates = 0  # the learner's count as of the last answer
        self._metrics: Metrics | None = None
        self._seconds = 0.0  # spent on updates since the last answer

    def update_meanwhile(self) -> bool:
        """In real time, make an update that is due, and return whether there was one."""
        return self._is_live and self._timed([None])

    def _start(
        self, settings: dict[str, Any], bounds: dict[str, Any], of_env: dict[str, Any]
    ) -> Any:
        """Create the learner. Return its settings in force, for the run to compare with its own."""
        load_plugins(settings, ["algorithm"])
        extras = Spec.take_extras(of_env)
        spec = replace(Spec.from_bounds(bounds, of_env, {}), **extras)
        effective = scale_to_dt(validate(settings))
        self._learner = make_learner(effective, spec)
        if effective.mode == "realtime":
            warm_up(effective, spec)
        return effective.model_dump(mode="json")

    def _restore(self, state: dict[str, Any], frames: dict[str, np.ndarray]) -> None:
        learner = self._learner
        learner.load_state_dict(state)
        for part, store in learner.frame_stores().items():
            store.load(state[part]["frames"], frames.get)
        self._is_live, self._updates = learner.settings.mode == "realtime", learner.updates

    def _step(self, steps: list[Any], with_state: bool) -> dict[str, Any]:
        learner = self._learner
        self._timed(
            step and Transition(step[0], ActionSample(*step[1]), *step[2:]) for step in steps
        )
        answer: dict[str, Any] = {"updates": learner.updates}
        if made := learner.updates - self._updates:
            answer |= {"weights": learner.actor.weights, "metrics": self._metrics}
            answer["update_time"] = self._seconds / made
            self._updates, self._seconds = learner.updates, 0.0
        if with_state:
            skipped = EXPERIENCE if learner.settings.keeps_experience else ()
            answer["state"] = {k: v for k, v in learner.state_dict().items() if k not in skipped}
        return answer

    def _timed(self, steps: Iterable[Step]) -> bool:
        start = time.monotonic()
        if (metrics := replay(self._learner, steps)) is not None:
            self._metrics = metrics
            self._seconds += time.monotonic() - start
        return metrics is not None
