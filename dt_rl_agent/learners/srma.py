"""Stochastic Recursive Mirror Ascent (Bedi et al. 2022), reconstructed from the slides."""

from math import log
from typing import Any

import torch
from torch import Tensor, nn

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.estimators import ESTIMATORS, Rollout
from dt_rl_agent.learners.learner import Learner, Metrics
from dt_rl_agent.policies.policy import FlatWeights, NoisyPolicy, tanh_network
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import SRMASettings


class Rollouts:
    """The episodes completed since the last update, and the current one, as plain data."""

    def __init__(self) -> None:
        self.whole: list[tuple[int, list[tuple]]] = []
        self._cycles: list[tuple] = []

    def add(self, cycle: Transition) -> None:
        """Add a cycle to the current episode."""
        if cycle.first:
            self._cycles = []  # drops an episode that a fault ended
        observation, action = cycle.observation.tolist(), cycle.action.values.tolist()
        self._cycles.append(
            (
                observation,
                action,
                cycle.action.log_prob,
                cycle.reward,
                cycle.discount,
                cycle.on_policy,
            )
        )
        if cycle.last:
            self.whole.append((cycle.episode, self._cycles))
            self._cycles = []

    def take(self, device: str) -> list[Rollout]:
        """Remove the completed episodes, and return them as tensors."""
        whole, self.whole = self.whole, []
        return [
            Rollout(
                episode,
                *(torch.tensor(column, device=device) for column in zip(*cycles, strict=True)),
            )
            for episode, cycles in whole
        ]

    def state_dict(self) -> dict[str, Any]:
        """Return the stored episodes, for a checkpoint."""
        return {"whole": self.whole, "cycles": self._cycles}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the episodes that `state_dict` saved."""
        self.whole, self._cycles = state["whole"], state["cycles"]


class SRMA(Learner):
    """A learner that updates from whole rollouts of random length, with no critic."""

    settings: SRMASettings
    policy: NoisyPolicy

    def __init__(self, settings: SRMASettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.cycles_per_update = settings.rollouts * 2 / (1 - settings.gamma)
        hidden = settings.hidden_sizes if settings.policy_form == "network" else ()
        sizes = (spec.observation_size, *hidden, spec.action_size)
        network = tanh_network(sizes)
        self.policy = NoisyPolicy(network, spec.action_size, settings.policy)
        nn.init.zeros_(network.linears[-1].weight)
        nn.init.constant_(self.policy.log_std, log(settings.sigma)).requires_grad_(False)
        self.theta = FlatWeights(self.policy.in_actor_order(), self.device)
        self._learned = slice(-spec.action_size)  # every weight except log σ
        self.estimator = ESTIMATORS[settings.estimator](settings, self.policy, self.theta)
        self.rollouts = Rollouts()
        self.parts = {"policy": self.theta, "estimator": self.estimator, "buffer": self.rollouts}

    def store(self, transition: Transition) -> None:
        self.rollouts.add(transition)

    def take_weights(self, state: dict[str, Any]) -> None:
        """Copy another run's policy weights and statistics, but keep this run's `sigma`."""
        self.theta.weights[self._learned] = state["policy"]["weights"][self._learned]
        self._take_statistics(state)

    def is_due(self) -> bool:
        return len(self.rollouts.whole) >= self.estimator.rollouts_wanted(self.updates)

    def update(self) -> Metrics:
        settings, rollouts = self.settings, self.rollouts.take(self.device)
        score = max(
            (self.policy.score_norms(rollout.observations, rollout.actions) * rollout.on_policy)
            .max()
            .item()
            for rollout in rollouts
        )
        gradient = self.estimator.estimate(rollouts, self.updates)[self._learned]
        norm = gradient.double().norm().item()
        eta = min(settings.learning_rate, settings.max_step / norm if norm else 1)
        weights = self.theta.weights[self._learned]
        moved = mirror_step(weights, eta * gradient, settings.mirror_p)
        distance = (moved - weights).norm()
        weights.copy_(moved)
        return {"score_norm": score, "bregman_gradient_norm": (distance / eta).item()}


def mirror_step(weights: Tensor, step: Tensor, p: float) -> Tensor:
    """Return the weights θ after one mirror ascent step from θ₀, where `step` is ηG.

    They satisfy ∇ψ(θ) = ∇ψ(θ₀) + ηG, and the mirror map of the dual norm inverts ∇ψ.
    """
    if p == 2:
        return weights + step
    return _mirror_map(_mirror_map(weights.double(), p) + step, p / (p - 1)).to(weights.dtype)


def _mirror_map(point: Tensor, p: float) -> Tensor:
    """Return the gradient of ½‖x‖ₚ² at `point`."""
    norm = torch.linalg.vector_norm(point, p)
    return point.sign() * norm * (point.abs() / norm) ** (p - 1) if norm else point
