"""Soft Actor-Critic (Haarnoja et al. 2018), as in Farrahi 2021, section 3.4."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import mse_loss

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.compiled.sac import compiled_update
from dt_rl_agent.learners.learner import Metrics, require_activation_memory
from dt_rl_agent.learners.off_policy import METRICS, OffPolicyLearner, joined
from dt_rl_agent.learners.replay import Replay
from dt_rl_agent.policies.policy import SquashedPolicy, TwinCritics, relu_network
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import SACSettings


class Batch(NamedTuple):
    """A mini-batch, as arrays or as tensors."""

    observations: Any
    actions: Any  # scaled to ±1
    rewards: Any
    next_observations: Any
    discounts: Any
    noise: Any  # standard normal, for sampling actions at `observations`
    next_noise: Any


class SAC(OffPolicyLearner):
    """A learner that makes one update from its replay buffer for each cycle."""

    settings: SACSettings

    def __init__(self, settings: SACSettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        require_activation_memory(settings.minibatch_size, settings.hidden_sizes)
        observations, actions = spec.observation_size, spec.action_size
        buffer = Replay(settings.buffer_size, "buffer_size", spec)
        network = relu_network((observations, *settings.hidden_sizes, 2 * actions), heads=2)
        critics = TwinCritics((observations + actions, *settings.hidden_sizes, 1))
        self.set_up(SquashedPolicy(network), critics, 0.0, buffer)
        self._sizes = np.array(network.sizes), np.array(critics.first.sizes)

    def store(self, transition: Transition) -> None:
        self.buffer.store(transition, self.actor.to_unit(transition.action.values))
        self._updates_due += bool(self.prior) or len(self.buffer) > self.settings.minibatch_size

    def update(self) -> Metrics:
        self._updates_due -= 1
        size = self.settings.minibatch_size
        prior = self.from_prior(size)
        own = self.buffer.sample(self.random, size - (len(prior[0]) if prior else 0), cycles=1)
        noise = self.random.standard_normal((2, size, self.actor.action_size), np.float32)
        batch = Batch._make([*joined(own[:5], prior), *noise])
        if self.normalizer:
            current, following = map(self.normalizer, (batch.observations, batch.next_observations))
            batch = batch._replace(observations=current, next_observations=following)
        values = self._compiled_update(batch) if self.compiled else self._torch_update(batch)
        return dict(zip(METRICS, values, strict=True))

    def _torch_update(self, arrays: Batch) -> list[float]:
        batch = Batch(*map(self.tensor, arrays))
        temperature = self.log_temperature.detach().exp()

        with torch.no_grad():
            actions, log_probs = self.policy.sample(batch.next_observations, batch.next_noise)
            soft_value = torch.min(*self.targets(batch.next_observations, actions))
            target = batch.rewards + batch.discounts * (soft_value - temperature * log_probs)
        first, second = self.critics(batch.observations, batch.actions)
        critic_loss = mse_loss(first, target) + mse_loss(second, target)
        self.critic_adam.minimise(critic_loss)

        actions, log_probs = self.policy.sample(batch.observations, batch.noise)
        value = torch.min(*self.critics(batch.observations, actions))
        policy_loss = (temperature * log_probs - value).mean()
        self.policy_adam.minimise(policy_loss)

        entropy = -log_probs.detach().mean()
        self.temperature_adam.minimise(self.log_temperature[0] * (entropy - self.target_entropy))

        self.target_weights.weights.lerp_(self.critic_adam.weights, self.settings.tau)
        return torch.stack([critic_loss, policy_loss, entropy, temperature[0]]).tolist()

    def _compiled_update(self, batch: Batch) -> list[float]:
        return compiled_update(
            *batch,
            *self._sizes,
            self.policy_adam.arrays(),
            self.critic_adam.arrays(),
            self.temperature_adam.arrays(),
            self.target_weights.weights.numpy(),
            self.target_entropy,
            self.settings.tau,
        ).tolist()
