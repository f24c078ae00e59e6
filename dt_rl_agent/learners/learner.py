"""The base class of learners. `store` and `update` together are Learn in Farrahi 2021."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.learners.frames import FrameStore
from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.policies.normalizer import Normalizer
from dt_rl_agent.policies.policy import FlatWeights, Policy
from dt_rl_core.errors import InputError
from dt_rl_core.memory import free_memory
from dt_rl_core.records import Floats, Spec
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.algorithms import ALGORITHMS, LearnerSettings

Metrics = dict[str, float]


class Learner(ABC):
    """An algorithm that updates a policy from transitions.

    A subclass sets `policy`, and implements `store`, `is_due` and `update`. `settings` holds the
    values after the δt rule. A plug-in declares its own settings in a `Settings` attribute.
    """

    policy: Policy
    buffer_bytes = 0
    cycles_per_update = 1.0  # on average, if the learner keeps up
    on_policy = True  # whether it ignores transitions that are not on-policy
    has_compiled_update = False
    # True if the learner stores raw observations, and calls `normalized` itself when it samples
    # them.
    stores_raw = False

    def __init__(self, settings: LearnerSettings, spec: Spec) -> None:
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
        """Store the transition of one action cycle."""

    @abstractmethod
    def is_due(self) -> bool:
        """Return whether an update is due."""

    @abstractmethod
    def update(self) -> Metrics:
        """Make one update, and return its metrics for TensorBoard."""

    @cached_property
    def parts(self) -> dict[str, Any]:
        """The objects to checkpoint. By default, every attribute that has a `state_dict`."""
        return {name: part for name, part in vars(self).items() if hasattr(part, "state_dict")}

    @cached_property
    def actor(self) -> Actor:
        """The policy in numpy, as of the last update."""
        return self.policy.make_actor(self.spec, self.normalizer)

    def take_in(self, transition: Transition) -> None:
        """Pass a transition to `store`, with normalised observations unless `stores_raw` is set.

        Observations are normalised only if the `normalize` setting is on.
        """
        if self.normalizer:
            self.normalizer.add(transition)
            if not self.stores_raw:
                transition = transition._replace(
                    observation=self.normalizer(transition.observation),
                    next_observation=self.normalizer(transition.next_observation),
                )
        self.store(transition)

    def take_prior(self, cycles: PriorData) -> None:
        """Store the cycles of `prior_data`. Only learners with that setting receive any."""
        raise NotImplementedError

    def frame_stores(self) -> dict[str, FrameStore]:
        """Return where the learner keeps images, by the name of their part of `state_dict`."""
        return {}

    def normalized(self, observations: Floats) -> Floats:
        """Return raw observations scaled for the policy's network, if `normalize` is on."""
        return self.normalizer(observations) if self.normalizer else observations

    def update_if_due(self) -> Metrics | None:
        """Make an update if one is due, refresh the actor, and return the metrics or None."""
        if not self.is_due():
            return None
        with np.errstate(all="ignore"):  # the trainer reports NaN and infinity itself
            metrics = self._seeded_update() if self._is_plugin else self.update()
        self.updates += 1
        if self.normalizer:
            self.normalizer.refresh()
        self._refresh_actor()
        return metrics

    def state_dict(self) -> dict[str, Any]:
        """Return everything that a resume needs, as tensors and plain data."""
        state = {name: part.state_dict() for name, part in self.parts.items()}
        state |= {"normalizer": self.normalizer.state_dict()} if self.normalizer else {}
        return state | {"updates": self.updates, "random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any], without: str = "") -> None:
        """Restore a saved state, except for the part named `without`."""
        for name, part in self.parts.items():
            if name != without:
                part.load_state_dict(state[name])
        self.updates = state["updates"]
        self.random.bit_generator.state = state["random"]
        self._take_statistics(state)

    def change_learning_rate(self, before: float) -> None:
        """Rescale the torch optimisers' learning rates from `before` to the current setting.

        This is needed after a resume, because an optimiser's saved state includes its old rate.
        """
        for part in self.parts.values():
            for group in getattr(part, "param_groups", ()):
                if before != self.settings.learning_rate:
                    group["lr"] *= self.settings.learning_rate / before

    def take_weights(self, state: dict[str, Any]) -> None:
        """Copy the network weights and normalisation statistics from another learner's state.

        Optimisers and buffers are not copied.
        """
        for name, part in self.parts.items():
            if isinstance(part, FlatWeights):
                part.weights.copy_(state[name]["weights"])
            elif isinstance(part, torch.nn.Module):
                part.load_state_dict(state[name])
        self._take_statistics(state)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        """Convert an array to a tensor on the run's device."""
        return torch.as_tensor(array, device=self.device)

    def _seed_torch(self) -> None:
        seed = int(self.random.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self.device == "cuda":
            torch.cuda.manual_seed(seed)

    def _seeded_update(self) -> Metrics:
        """Seed torch and run `update`, so that a plug-in that uses torch's RNG resumes exactly."""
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
    """Check that an update fits in memory. It holds about ten float32 copies of the activations."""
    require_memory(40 * minibatch_size * sum(widths), f"minibatch_size {minibatch_size} in force")


def require_memory(needed: int, what: str) -> None:
    """Raise an InputError if `needed` bytes do not fit in the free memory."""
    available = free_memory()
    if needed > available:
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and {available / 1e9:.1f} GB is free for this "
            "process; lower it"
        )
