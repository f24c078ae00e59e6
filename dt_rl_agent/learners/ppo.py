"""PPO with a clipped surrogate (Schulman et al. 2017), as in Farrahi 2021, section 3.2."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.adam import Adam
from dt_rl_agent.learners.buffer import Buffer
from dt_rl_agent.learners.compiled.ppo import compiled_epoch, compiled_sample
from dt_rl_agent.learners.learner import Learner, Metrics, require_activation_memory
from dt_rl_agent.policies.policy import NoisyPolicy, tanh_network
from dt_rl_core.records import Floats, Spec
from dt_rl_core.settings.algorithms import PPOSettings


class Samples(NamedTuple):
    """The training data of an epoch, as arrays or as tensors."""

    observations: Any
    actions: Any
    log_probs: Any
    advantages: Any
    returns: Any


def advantages(errors: Floats, decays: Floats) -> Floats:
    """Compute GAE: each TD error, plus the next sample's advantage times this sample's γλ."""
    result, next_advantage = [], 0.0
    for error, decay in zip(errors[::-1].tolist(), decays[::-1].tolist(), strict=True):
        next_advantage = error + decay * next_advantage
        result.append(next_advantage)
    return np.array(result[::-1], np.float32)


class PPO(Learner):
    """A learner that trains on a batch of recent cycles, for several epochs of clipped steps."""

    settings: PPOSettings
    policy: NoisyPolicy
    has_compiled_update = True

    def __init__(self, settings: PPOSettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.cycles_per_update = settings.batch_size
        # Even out the mini-batches where possible: a batch of 100 with minibatch_size 30 is split
        # into 33, 33, 33 and 1.
        self.minibatch_size = settings.batch_size // (
            settings.batch_size // settings.minibatch_size
        )
        require_activation_memory(self.minibatch_size, settings.hidden_sizes)
        trunk = (spec.observation_size, *settings.hidden_sizes)
        network = tanh_network((*trunk, spec.action_size))
        self.policy = NoisyPolicy(network, spec.action_size, settings.policy)
        self.value = tanh_network((*trunk, 1))
        self._sizes = np.array(network.sizes), np.array(self.value.sizes)
        self.adam = Adam(
            [*self.policy.in_actor_order(), *self.value.parameters()],
            settings.learning_rate,
            self.device,
        )
        self.buffer = Buffer(
            settings.batch_size,
            "batch_size",
            observation=(np.float32, (spec.observation_size,)),
            action=(np.float32, (spec.action_size,)),
            log_prob=(np.float32, ()),
            policy_version=(np.int64, ()),
            reward=(np.float32, ()),
            next_observation=(np.float32, (spec.observation_size,)),
            discount=(np.float32, ()),
            first=(np.bool_, ()),
            on_policy=(np.bool_, ()),
        )
        self.buffer_bytes = self.buffer.bytes
        self.parts = {"networks": self.adam, "buffer": self.buffer}
        self._due = False
        if self.compiled:
            kind = settings.normalize, settings.policy == "cauchy"
            self.actor.compiled_sample = partial(compiled_sample, self._sizes[0], *kind)

    def store(self, transition: Transition) -> None:
        """Add a transition to the batch, or drop it if the batch is full.

        A full batch is used at the end of the episode, as in the code of Farrahi 2021.
        """
        observation, action, reward, following, discount, first, last, on_policy, *_ = transition
        if self.buffer.added < self.buffer.capacity:
            self.buffer.add(observation, *action[:3], reward, following, discount, first, on_policy)
        else:
            self.buffer.added += 1  # only counted, for the metric `unused_samples`
        self._due = last and self.buffer.added >= self.buffer.capacity

    def is_due(self) -> bool:
        return self._due

    def update(self) -> Metrics:
        samples = self.samples()
        count = len(samples.returns)
        versions = self.buffer.columns["policy_version"][self.buffer.columns["on_policy"]]
        metrics = {"unused_samples": float(self.buffer.added - count)}
        self._due, self.buffer.added = False, 0
        if not count:
            return metrics
        epoch = self._compiled_epoch if self.compiled else self._torch_epoch
        totals = np.zeros(4)
        for _ in range(self.settings.epochs):
            order = self.random.permutation(count)
            totals += epoch(Samples(*(column[order] for column in samples)))
        means = (totals / (count * self.settings.epochs)).tolist()
        names = ("policy_loss", "value_loss", "approx_kl", "clip_fraction")
        return (
            metrics
            | dict(zip(names, means, strict=True))
            | {
                "policy_std": self.policy.log_std.detach().exp().mean().item(),
                "policy_age": self.updates - float(versions.mean()),
            }
        )

    def samples(self) -> Samples:
        """Return the full buffer's on-policy cycles, with their advantages and λ-returns."""
        batch = self.buffer.columns
        values = self._values(batch["observation"])
        # Every sample, including the batch's last, bootstraps from its own next observation.
        rewards = batch["reward"] * np.float32(
            self.normalizer.reward_scale if self.normalizer else 1
        )
        targets = rewards + batch["discount"] * self._values(batch["next_observation"])
        continues = np.append(~batch["first"][1:], False)
        raw = advantages(targets - values, batch["discount"] * self.settings.gae_lambda * continues)
        keep = batch["on_policy"]
        standard = raw[keep]
        if len(standard):
            standard -= standard.mean()
        if len(standard) > 1 and (spread := standard.std(ddof=1)):
            standard /= spread
        columns = (batch[name][keep] for name in ("observation", "action", "log_prob"))
        return Samples(*columns, standard, (raw + values)[keep])  # type: ignore[call-arg]

    @torch.no_grad()
    def _values(self, observations: Floats) -> Floats:
        chunks = self.tensor(observations).split(4096)
        return torch.cat([self.value(chunk) for chunk in chunks]).squeeze(-1).cpu().numpy()

    def _torch_epoch(self, samples: Samples) -> np.ndarray:
        """Train for one epoch. Return both losses, KL and the clip count, summed over samples."""
        epsilon, totals = self.settings.clip_range, torch.zeros(4, device=self.device)
        split = (self.tensor(column).split(self.minibatch_size) for column in samples)
        for batch in map(Samples._make, zip(*split, strict=True)):
            log_ratio = self.policy.log_prob(batch.observations, batch.actions) - batch.log_probs
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
            policy_loss = -torch.min(ratio * batch.advantages, clipped * batch.advantages)
            value_loss = (self.value(batch.observations).squeeze(-1) - batch.returns) ** 2
            # The entropy equals the sum of the log scales, up to a constant.
            bonus = self.settings.entropy_coef * self.policy.log_std.sum()
            loss = policy_loss.mean() + value_loss.mean() - bonus
            self.adam.minimise(loss, self.settings.max_grad_norm)
            measures = [policy_loss, value_loss, ratio - 1 - log_ratio, ratio != clipped]
            totals += torch.stack(measures).detach().sum(-1)
        return totals.cpu().numpy()

    def _compiled_epoch(self, samples: Samples) -> np.ndarray:
        epsilon, cauchy = self.settings.clip_range, self.settings.policy == "cauchy"
        return compiled_epoch(
            *samples,
            *self._sizes,
            self.adam.arrays(),
            self.minibatch_size,
            epsilon,
            cauchy,
            self.settings.entropy_coef,
            self.settings.max_grad_norm,
        )
