"""What a learner is: `store` and `update` make up the thesis's Learn."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dt_rl_agent.experience import Transition
from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.policies.policy import FlatWeights
from dt_rl_core.errors import InputError
from dt_rl_core.memory import free_memory
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.algorithms import Settings

Metrics = dict[str, float]


class Learner(ABC):
    """A subclass sets `actor` and `policy_weights`, and as `parts` what a checkpoint holds."""

    actor: Actor
    policy_weights: torch.Tensor  # flat, in the actor's order
    parts: dict[str, Any]  # each has `state_dict` and `load_state_dict`
    buffer_bytes = 0
    cycles_per_update = 1.0  # on average, if it keeps up
    on_policy = True  # whether it passes over the cycles that only held an older action

    def __init__(self, settings: Settings, has_fast_update: bool) -> None:
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device cuda is not available to this torch; use device:=cpu")
        self.device = settings.device
        self.fast = has_fast_update and settings.update == "auto" and settings.device == "cpu"
        self.updates = 0
        self.random = generator(settings.seed, Stream.LEARNING)
        # Networks this small gain nothing from threads, and one thread gives the same numbers on
        # any number of cores.
        torch.set_num_threads(1)
        threadpool_limits(1)

    @abstractmethod
    def store(self, transition: Transition) -> None: ...

    @abstractmethod
    def _is_due(self) -> bool: ...

    @abstractmethod
    def _update(self) -> Metrics: ...

    def update(self) -> Metrics | None:
        """Makes an update if one is due, and brings the actor up to date."""
        if not self._is_due():
            return None
        with np.errstate(all="ignore"):  # the trainer reports a bad number, in words
            metrics = self._update()
        self.updates += 1
        self._refresh_actor()
        return metrics

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self.parts.items()}
        return state | {"updates": self.updates, "random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any], without: str = "") -> None:
        for name, part in self.parts.items():
            if name != without:
                part.load_state_dict(state[name])
        self.updates = state["updates"]
        self.random.bit_generator.state = state["random"]
        self._refresh_actor()

    def take_weights(self, state: dict[str, Any]) -> None:
        """Those of every network in another learner's state; optimisers and buffers stay new."""
        for name, part in self.parts.items():
            if isinstance(part, FlatWeights):
                part.weights.copy_(state[name]["weights"])
        self._refresh_actor()

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)

    @contextmanager
    def seeded_torch(self) -> Iterator[None]:
        """For initial weights; the caller's own torch generator is left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.random.integers(2**63)))
            yield

    def _refresh_actor(self) -> None:
        self.actor.version = self.updates
        if self.device != "cpu":  # on the CPU the two share their memory
            self.actor.weights[:] = self.policy_weights.cpu().numpy()


def require_activation_memory(minibatch_size: int, widths: tuple[int, ...]) -> None:
    """An update holds about ten float32 copies of a mini-batch's activations."""
    require_memory(40 * minibatch_size * sum(widths), f"minibatch_size {minibatch_size} in force")


def require_memory(needed: int, what: str) -> None:
    available = free_memory()
    if needed > available:
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and {available / 1e9:.1f} GB is free for this "
            "process; lower it"
        )
