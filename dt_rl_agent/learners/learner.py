"""What a learner is: `store` and `update` make up the thesis's Learn."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.policies.normalizer import Normalizer
from dt_rl_agent.policies.policy import FlatWeights, Policy
from dt_rl_core.errors import InputError
from dt_rl_core.memory import free_memory
from dt_rl_core.records import Floats, Spec
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.algorithms import ALGORITHMS, Settings

Metrics = dict[str, float]


class Learner(ABC):
    """Updates a policy from transitions. A subclass sets `policy`, and has three methods.

    `settings` are those after the δt rule. An attribute `Settings` declares a plug-in's own.
    """

    policy: Policy
    buffer_bytes = 0
    cycles_per_update = 1.0  # on average, if it keeps up
    on_policy = True  # whether it passes over the cycles that only held an older action
    has_compiled_update = False
    stores_raw = False  # true if it calls `normalized` itself, as it samples from a replay buffer

    def __init__(self, settings: Settings, spec: Spec) -> None:
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device cuda is not available to this torch; use device:=cpu")
        self.settings, self.spec, self.device = settings, spec, settings.device
        self.compiled = (
            self.has_compiled_update and settings.update == "auto" and self.device == "cpu"
        )
        self.updates = 0
        self.random = generator(settings.seed, Stream.LEARNING)
        self.normalizer = Normalizer(spec) if settings.normalize else None
        self._is_plugin = settings.algorithm not in ALGORITHMS
        self._seed_torch()  # for the initial weights
        # Networks this small gain nothing from threads, and one thread gives the same numbers on
        # any number of cores.
        torch.set_num_threads(1)
        threadpool_limits(1)

    @abstractmethod
    def store(self, transition: Transition) -> None:
        """Takes in one action cycle."""

    @abstractmethod
    def is_due(self) -> bool:
        """Whether there is an update to make."""

    @abstractmethod
    def update(self) -> Metrics:
        """Makes one update. Returns figures for TensorBoard."""

    @cached_property
    def parts(self) -> dict[str, Any]:
        """What a checkpoint holds. By default, each attribute that has a `state_dict`."""
        return {name: part for name, part in vars(self).items() if hasattr(part, "state_dict")}

    @cached_property
    def actor(self) -> Actor:
        """The policy in numpy, as of the last update."""
        return self.policy.make_actor(self.spec, self.normalizer)

    def take_in(self, transition: Transition) -> None:
        """Hands a cycle to `store`. With `normalize`, its observations are scaled first."""
        if self.normalizer:
            self.normalizer.add(transition)
            if not self.stores_raw:
                transition = transition._replace(
                    observation=self.normalizer(transition.observation),
                    next_observation=self.normalizer(transition.next_observation),
                )
        self.store(transition)

    def take_prior(self, cycles: PriorData) -> None:
        """Take in the cycles of `prior_data`. Only a learner that has that setting is given any."""
        raise NotImplementedError

    def normalized(self, observations: Floats) -> Floats:
        """Raw observations, as the policy's network takes them."""
        return self.normalizer(observations) if self.normalizer else observations

    def update_if_due(self) -> Metrics | None:
        """Makes an update if one is due, and brings the actor up to date."""
        if not self.is_due():
            return None
        with np.errstate(all="ignore"):  # the trainer reports a bad number, in words
            metrics = self._seeded_update() if self._is_plugin else self.update()
        self.updates += 1
        if self.normalizer:
            self.normalizer.refresh()
        self._refresh_actor()
        return metrics

    def state_dict(self) -> dict[str, Any]:
        """All that a resume needs, as tensors and plain data."""
        state = {name: part.state_dict() for name, part in self.parts.items()}
        state |= {"normalizer": self.normalizer.state_dict()} if self.normalizer else {}
        return state | {"updates": self.updates, "random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any], without: str = "") -> None:
        """Takes up a saved state, except for the part called `without`."""
        for name, part in self.parts.items():
            if name != without:
                part.load_state_dict(state[name])
        self.updates = state["updates"]
        self.random.bit_generator.state = state["random"]
        self._take_statistics(state)

    def change_learning_rate(self, before: float) -> None:
        """After a resume. A torch optimiser has brought its old rate along."""
        for part in self.parts.values():
            for group in getattr(part, "param_groups", ()):
                if before != self.settings.learning_rate:
                    group["lr"] *= self.settings.learning_rate / before

    def take_weights(self, state: dict[str, Any]) -> None:
        """Those of every network in another learner's state; optimisers and buffers stay new."""
        for name, part in self.parts.items():
            if isinstance(part, FlatWeights):
                part.weights.copy_(state[name]["weights"])
            elif isinstance(part, torch.nn.Module):
                part.load_state_dict(state[name])
        self._take_statistics(state)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        """An array as a tensor on the run's device."""
        return torch.as_tensor(array, device=self.device)

    def _seed_torch(self) -> None:
        seed = int(self.random.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self.device == "cuda":
            torch.cuda.manual_seed(seed)

    def _seeded_update(self) -> Metrics:
        """A plug-in may draw from torch's own generator, and must still resume exactly."""
        with forked_generators(self.device):
            self._seed_torch()
            return {name: float(value) for name, value in (self.update() or {}).items()}

    def _take_statistics(self, state: dict[str, Any]) -> None:
        if self.normalizer:
            self.normalizer.load_state_dict(state["normalizer"])
        self._refresh_actor()

    def _refresh_actor(self) -> None:
        self.actor.version = self.updates
        first = self.normalizer.weights if self.normalizer else ()
        self.actor.weights[: len(first)] = first
        self.policy.flat_weights(out=self.actor.weights[len(first) :])


def forked_generators(device: str) -> AbstractContextManager[None]:
    """Restore torch's generators on leaving the block, so that seeding them affects no caller."""
    on_gpu = device == "cuda" and torch.cuda.is_available()
    return torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else [])


def require_activation_memory(minibatch_size: int, widths: tuple[int, ...]) -> None:
    """An update holds about ten float32 copies of a mini-batch's activations."""
    require_memory(40 * minibatch_size * sum(widths), f"minibatch_size {minibatch_size} in force")


def require_memory(needed: int, what: str) -> None:
    """Refuses a size that would not fit in memory."""
    available = free_memory()
    if needed > available:
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and {available / 1e9:.1f} GB is free for this "
            "process; lower it"
        )
