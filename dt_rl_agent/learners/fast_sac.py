"""A sample-efficient SAC. Every time constant is in seconds, so none depends on δt."""

from math import exp, log
from typing import Any

import numpy as np
import torch

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.compiled.fast_sac import critic_step, policy_step
from dt_rl_agent.learners.learner import Metrics, require_activation_memory
from dt_rl_agent.learners.off_policy import METRICS, OffPolicyLearner, joined
from dt_rl_agent.learners.replay import Replay, Spans
from dt_rl_agent.policies.policy import (
    NormalizedCritics,
    SquashedPolicy,
    relu_network,
)
from dt_rl_core.records import Floats, Spec
from dt_rl_core.settings.algorithms import FastSACSettings
from dt_rl_core.timing import steps_in

POLICY_EVERY = 2  # critic updates per policy update
FIRST_UPDATE = 1.0  # seconds of experience before the first update
FIRST_TEMPERATURE = 0.1
AT_ONCE = 8  # in real time, the most updates before the actor gets the new weights


class FastSAC(OffPolicyLearner):
    """SAC with a high update rate, LayerNorm critics, n-step returns and correlated noise."""

    settings: FastSACSettings

    def __init__(self, settings: FastSACSettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        require_activation_memory(settings.minibatch_size, settings.hidden_sizes)
        observations, actions, dt = spec.observation_size, spec.action_size, settings.dt
        buffer = Replay(steps_in(settings.buffer_time, dt), "buffer_time's capacity", spec)
        self.cycles_per_update = 1 / (settings.updates_per_second * dt)
        self._span = max(1, round(settings.n_step_time / dt))
        self._tau = min(1.0, 1 / (settings.target_time * settings.updates_per_second))
        network = relu_network((observations, *settings.hidden_sizes, 2 * actions), heads=2)
        network.linears[-1].weight.data *= 0.1
        critic_sizes = (observations + actions, *settings.hidden_sizes, 1)
        self._sizes = np.array(network.sizes), np.array(critic_sizes)
        critics = NormalizedCritics(critic_sizes)
        self.set_up(SquashedPolicy(network), critics, log(FIRST_TEMPERATURE), buffer)
        self._arrays: tuple[Any, ...] = ()
        if self.compiled:
            adams = self.policy_adam, self.critic_adam, self.temperature_adam
            self._arrays = (
                *self._sizes,
                *(adam.arrays() for adam in adams),
                self.target_weights.weights.numpy(),
            )
        self.actor.correlation = exp(-dt / settings.noise_time) if settings.noise_time else 0.0
        self._of_policy = [0.0, 0.0, 0.0]

    def store(self, transition: Transition) -> None:
        self.buffer.store(transition, self.actor.to_unit(transition.action.values))
        cycles = self.buffer.added
        if self.prior or cycles * self.settings.dt > FIRST_UPDATE:
            before, now = (
                int(count / self.cycles_per_update + 1e-6) for count in (cycles - 1, cycles)
            )
            self._updates_due += now - before

    def update(self) -> Metrics:
        """Make all updates that are due, or at most `AT_ONCE` of them in real time."""
        settings, count = self.settings, self._updates_due
        count = min(count, AT_ONCE) if settings.mode == "realtime" else count
        self._updates_due -= count
        seconds = self.buffer.added * settings.dt
        imitation = (
            settings.imitation * exp(-seconds / settings.imitation_time)
            if settings.imitation_time
            else 0.0
        )
        scale = np.float32(self.normalizer.reward_scale if self.normalizer else 1)
        for update in range(self.updates, self.updates + count):
            batch = self._sample(scale)
            noise = self.random.standard_normal((2, *batch.actions.shape), np.float32)
            critic_loss = self._step_critics(batch, noise[0])
            if update % POLICY_EVERY == 0:
                self._of_policy = self._step_policy(batch, noise[1], imitation)
        self.updates += count - 1
        return dict(zip(METRICS, [critic_loss, *self._of_policy], strict=True))

    def _sample(self, reward_scale: np.float32) -> Spans:
        size = self.settings.minibatch_size
        prior = self.from_prior(size, self._span)
        own = self.buffer.sample(self.random, size - (len(prior[0]) if prior else 0), self._span)
        batch = Spans._make(joined(own, prior))
        return batch._replace(
            observations=self.normalized(batch.observations),
            rewards=batch.rewards * reward_scale,
            next_observations=self.normalized(batch.next_observations),
        )

    def _step_critics(self, spans: Spans, noise: Floats) -> float:
        keep = 1 - self.settings.learning_rate * self.settings.weight_decay
        if self.compiled:
            arguments: list[Any] = [*spans[:5], noise, *self._arrays, self._tau, keep]
            return critic_step(*arguments)
        observations, actions, rewards, next_observations, discounts, _ = map(self.tensor, spans)
        with torch.no_grad():
            drawn, log_probs = self.policy.sample(next_observations, self.tensor(noise))
            value = (
                self.targets(next_observations, drawn).amin(0)
                - self.log_temperature.exp() * log_probs
            )
        loss = (
            (self.critics(observations, actions) - (rewards + discounts * value))
            .square()
            .mean(1)
            .sum()
        )
        self.critic_adam.minimise(loss)
        self.critic_adam.weights *= keep
        self.target_weights.weights.lerp_(self.critic_adam.weights, self._tau)
        return loss.item()

    def _step_policy(self, spans: Spans, noise: Floats, imitation: float) -> list[float]:
        keep = 1 - self.settings.learning_rate * self.settings.weight_decay
        weights = spans.shown * np.float32(imitation)
        if self.compiled:
            arguments: list[Any] = [spans.observations, spans.actions, weights, noise]
            arguments += [*self._arrays[:-1], self.target_entropy, keep]
            return policy_step(*arguments).tolist()
        observations, demonstrated = self.tensor(spans.observations), self.tensor(spans.actions)
        temperature = self.log_temperature.detach().exp()
        actions, log_probs = self.policy.sample(observations, self.tensor(noise))
        loss = (temperature * log_probs - self.critics(observations, actions).amin(0)).mean()
        means = self.policy.network(observations).chunk(2, -1)[0].tanh()
        imitation_loss = (self.tensor(weights) * (means - demonstrated).square().sum(-1)).mean()
        self.policy_adam.minimise(loss + imitation_loss)
        self.policy_adam.weights *= keep
        entropy = -log_probs.detach().mean()
        self.temperature_adam.minimise(self.log_temperature[0] * (entropy - self.target_entropy))
        return torch.stack([loss, entropy, temperature[0]]).tolist()
