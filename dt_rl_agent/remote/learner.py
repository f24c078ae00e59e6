"""The run's side of `learner_host`: send transitions to the host, and get new weights back.

After each episode, the local learner copies the host's state. Every step since that copy is kept.
After a dropped link, a new server gets the copied state and those steps. So it does not matter how
much the old server had received, and no cycle is lost or learned twice.
"""

import time
from copy import deepcopy
from shlex import quote
from typing import Any

import numpy as np
import torch

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.frames import Read
from dt_rl_agent.learners.learner import Learner, Metrics
from dt_rl_agent.remote.host import Step, replay
from dt_rl_agent.remote.link import Link, LinkDownError
from dt_rl_agent.remote.wire import version
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.stages import RunConfig

RETRY_EVERY = 1.0  # seconds


class RemoteUpdates:
    """Stands in for a learner's `take_in` and `update_if_due`. Call `begin` before either."""

    def __init__(self, settings: RunConfig, learner: Learner) -> None:
        """Connect, and compare the two sides. Raise an InputError if the host cannot be used."""
        self._settings, self._learner, self._host = settings, learner, settings.learner_host
        self._link: Link | None = None
        self._steps: list[Step] = []  # since the saved state
        # The saved state has views of the replay buffer. These are the rows overwritten since.
        self._overwritten: dict[int, dict[str, np.ndarray]] = {}
        self._sent: int | None = None  # how many steps the server has; None for a new server
        self._wants_state, self._next_try = False, 0.0
        self.update_time = 0.0  # seconds per update on the host, as last reported
        try:
            self._connect()
        except LinkDownError as error:
            if error.is_from_ssh:
                raise InputError(
                    f"learner_host {self._host} cannot be reached: {error}. "
                    f"`ssh {quote(self._host)}` must work without asking for anything"
                ) from None
            raise InputError(
                f"dt_rl does not start on learner_host {self._host}: {error}. Install it there, "
                "and name its Python as learner_python:=PATH"
            ) from None

    @property
    def is_down(self) -> bool:
        """Whether the link has dropped, and has not yet returned."""
        return not self._link

    def begin(self, read_frames: Read) -> None:
        """Start from the learner's present state. `read_frames` reads the run's frame files."""
        self._read_frames, self._saved = read_frames, self._learner.state_dict()

    def take_in(self, transition: Transition) -> None:
        """Keep a transition for the host. A replay buffer is filled here too, for checkpoints."""
        if self._settings.keeps_experience:
            buffer = self._learner.parts["buffer"]
            if (at := buffer.added % buffer.capacity) < self._saved["buffer"]["added"]:
                row = {name: column[at].copy() for name, column in buffer.columns.items()}
                self._overwritten.setdefault(at, row)
            self._learner.take_in(transition)
        if transition.frames and not transition.first:  # the host already has the earlier frame
            transition = transition._replace(
                frames=(transition.frames[0][:0], transition.frames[1])
            )
        self._steps.append(transition)

    def end_episode(self) -> None:
        """Request the host's state with the next update."""
        self._wants_state = True

    def update_if_due(self) -> Metrics | None:
        """Send the new steps, and return the metrics of any updates since the last call."""
        if self._link or not self._steps or self._steps[-1] is not None:
            self._steps.append(None)
        if not self._link and time.monotonic() < self._next_try:
            return None
        return self._exchange_or_note_drop()

    def settle(self) -> None:
        """Bring the local learner up to date with every transition, for a checkpoint."""
        if self._link and self._steps:
            self._wants_state = True
            self._exchange_or_note_drop()
        if self._steps and not self._settings.keeps_experience:
            replay(self._learner, self._steps)  # a full batch needs its update
            self._saved, self._steps = self._learner.state_dict(), []

    def close(self) -> None:
        """End the connection."""
        if self._link:
            self._link.close()

    def _exchange_or_note_drop(self) -> Metrics | None:
        was_down = self.is_down
        try:
            metrics = self._exchange()
        except LinkDownError as error:
            self._link, self._next_try = None, time.monotonic() + RETRY_EVERY
            if not was_down:
                logger.warning(
                    f"warning: the link to {self._host} has dropped: {error}. No new episode "
                    "starts until it returns, and nothing is lost"
                )
            return None
        if was_down:
            logger.info(f"note: the link to {self._host} is back, and the run goes on")
        return metrics

    def _connect(self) -> None:
        settings, spec = self._settings, self._learner.spec
        link = Link(self._host, settings.learner_python)
        try:
            if (theirs := link.ask("version")) != version():
                raise InputError(
                    f"learner_host {self._host} has dt_rl {theirs}, and this machine has "
                    f"{version()}; install the same on both"
                )
            values = {"settings": settings.model_dump(mode="json"), "bounds": spec.bounds()}
            theirs = link.ask("start", **values, of_env=spec.settings | spec.extras())
            if (ours := scale_to_dt(settings).model_dump(mode="json")) != theirs:
                names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
                raise InputError(
                    f"learner_host {self._host} has another {', '.join(names)} for algorithm "
                    f"{settings.algorithm}; install the same version of it on both machines"
                )
        except (InputError, RunError):
            link.close()
            raise
        self._link, self._sent = link, None

    def _exchange(self) -> Metrics | None:
        if not self._link:
            self._connect()
        assert self._link
        if self._sent is None:
            self._link.ask("restore", state=self._saved_state(), frames=self._saved_frames())
        steps = self._steps[self._sent or 0 :]
        answer = self._link.ask("step", steps=steps, with_state=self._wants_state)
        self._sent = len(self._steps)
        try:
            return self._apply(answer)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise RunError(
                f"the answer of {self._host} does not fit this learner: {error}"
            ) from None

    def _saved_state(self) -> dict[str, Any]:
        if not self._overwritten:
            return self._saved
        buffer = deepcopy(self._saved["buffer"])
        for at, row in self._overwritten.items():
            for name, value in row.items():
                buffer[name].numpy()[at] = value
        return self._saved | {"buffer": buffer}

    def _saved_frames(self) -> dict[str, np.ndarray | None]:
        parts = (self._saved[part]["frames"] for part in self._learner.frame_stores())
        names = (name for part in parts for _, _, name in part["stretches"])
        return {name: self._read_frames(name) for name in names if isinstance(name, str)}

    def _apply(self, answer: dict[str, Any]) -> Metrics | None:
        """Validate the host's answer, and then apply its weights and any state."""
        learner, actor, updates = self._learner, self._learner.actor, int(answer["updates"])
        if not _is_finite(answer.get("weights")) or not _is_finite(answer.get("state")):
            raise RunError(
                f"a weight from {self._host} is not finite after update {updates}; a lower "
                "learning_rate or smaller rewards may help"
            )
        weights, metrics, before = answer.get("weights", actor.weights), None, learner.updates
        if (weights.shape, weights.dtype) != (actor.weights.shape, actor.weights.dtype):
            raise ValueError(f"it has {weights.size} weights, and not {actor.weights.size}")
        if updates > before:  # a new server first repeats the updates since the saved state
            metrics = {str(name): float(value) for name, value in answer["metrics"].items()}
            actor.weights[:], actor.version, learner.updates = weights, updates, updates
            self.update_time = float(answer["update_time"])
        if self._wants_state:
            without = "buffer" if self._settings.keeps_experience else ""
            learner.load_state_dict(answer["state"], without)
            self._saved, self._steps, self._sent = learner.state_dict(), [], 0
            self._overwritten.clear()
            self._wants_state, learner.updates = False, max(before, updates)
        return metrics


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_finite, value.values()))
    return not isinstance(value, np.ndarray | torch.Tensor) or bool(
        np.isfinite(np.asarray(value)).all()
    )
