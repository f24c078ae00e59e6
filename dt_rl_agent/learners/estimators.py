"""Policy gradient estimators for rollouts of random length: SRMA's recursive one, RPG and SVRPG."""

from math import sqrt
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dt_rl_agent.policies.policy import FlatWeights, NoisyPolicy
from dt_rl_core.settings.algorithms import SRMASettings


class Rollout(NamedTuple):
    """An episode's cycles, with one row per cycle."""

    episode: int
    observations: Tensor
    actions: Tensor
    log_probs: Tensor  # under the policy that sampled the actions
    rewards: Tensor
    discounts: Tensor
    on_policy: Tensor


class Estimator:
    """The plain policy gradient, with no critic or baseline. Subclasses vary the estimate."""

    def __init__(self, settings: SRMASettings, policy: NoisyPolicy, theta: FlatWeights) -> None:
        self.settings, self.policy, self.theta = settings, policy, theta
        # Earlier weights and the gradient that was estimated at them, for variance reduction.
        self.anchor, self.anchor_gradient = theta.weights.clone(), torch.zeros_like(theta.weights)

    def rollouts_wanted(self, update: int) -> int:
        """Return the number of rollouts that the next update needs."""
        return self.settings.rollouts

    def estimate(self, rollouts: list[Rollout], update: int) -> Tensor:
        """Estimate the policy gradient from these rollouts."""
        return self.gradient(rollouts, self.theta.weights)

    def gradient(self, rollouts: list[Rollout], at: Tensor) -> Tensor:
        """Return ∇J at the weights `at`. The rollouts may have been sampled with other weights."""
        present = self.theta.weights.clone()
        self.theta.weights.copy_(at)
        total = torch.zeros_like(present)
        for rollout in rollouts:
            total += self.theta.gradient_of(self.surrogate(rollout))
        self.theta.weights.copy_(present)
        return total / len(rollouts)

    def surrogate(self, rollout: Rollout) -> Tensor:
        """Return an objective whose gradient is Σₜ γ^(t/2) rₜ wₜ Σ_{u≤t} ∇ log π(aᵤ|sᵤ).

        Here w are the importance weights.
        """
        importance = self.log_ratios(rollout).cumsum(0).exp()
        return (importance * self.discounted(rollout, first=0)).sum()

    def log_ratios(self, rollout: Rollout) -> Tensor:
        """Return each cycle's log importance ratio, or 0 where the cycle is not on-policy."""
        log_probs = self.policy.log_prob(rollout.observations, rollout.actions)
        return torch.where(rollout.on_policy, log_probs - rollout.log_probs, 0)

    def discounted(self, rollout: Rollout, first: int) -> Tensor:
        """Return the rewards from step `first` on, discounted by √γ per cycle.

        The rollout's random length supplies the other factor of √γ.
        """
        factors = rollout.discounts[first:].roll(1) / sqrt(self.settings.gamma)
        factors[:1] = 1
        return factors.cumprod(0) * rollout.rewards[first:]

    def state_dict(self) -> dict[str, Any]:
        """Return the state that is kept between updates."""
        return {"anchor": self.anchor, "anchor_gradient": self.anchor_gradient}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state that `state_dict` saved."""
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])


class Recursive(Estimator):
    """SRMA's estimator: Gₖ = (1 − β)(Gₖ₋₁ − g(θₖ₋₁)) + g(θₖ), both g from the same rollouts."""

    def estimate(self, rollouts: list[Rollout], update: int) -> Tensor:
        estimate, beta = self.gradient(rollouts, self.theta.weights), self.settings.beta
        if update and beta < 1:
            estimate += (1 - beta) * (self.anchor_gradient - self.gradient(rollouts, self.anchor))
        self.anchor, self.anchor_gradient = self.theta.weights.clone(), estimate
        return estimate


class SVRPG(Estimator):
    """Papini et al. (2018): small batches are corrected against a periodic large one."""

    def rollouts_wanted(self, update: int) -> int:
        settings = self.settings
        return settings.rollouts if update % settings.snapshot_every else settings.snapshot_rollouts

    def estimate(self, rollouts: list[Rollout], update: int) -> Tensor:
        estimate = self.gradient(rollouts, self.theta.weights)
        if update % self.settings.snapshot_every:
            return estimate + self.anchor_gradient - self.gradient(rollouts, self.anchor)
        self.anchor, self.anchor_gradient = self.theta.weights.clone(), estimate
        return estimate


class RPG(Estimator):
    """Zhang et al. (2020): ∇ log π at one random step, times Q from the rest of the rollout."""

    def surrogate(self, rollout: Rollout) -> Tensor:
        first = self.settings.draw_horizon(rollout.episode).first
        # empty if the episode ended sooner
        ratio = self.log_ratios(rollout)[first : first + 1].exp()
        return ratio.sum() * self.discounted(rollout, first).sum() / (1 - self.settings.gamma)


ESTIMATORS = {"recursive": Recursive, "rpg": RPG, "svrpg": SVRPG}
