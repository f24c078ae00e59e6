"""What SAC and fast_sac share: a squashed policy, a warm-up, and data from earlier runs."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

from dt_rl_agent.experience import PriorData
from dt_rl_agent.learners.adam import Adam
from dt_rl_agent.learners.learner import Learner
from dt_rl_agent.learners.replay import Replay, Spans
from dt_rl_agent.policies.actors import SquashedActor
from dt_rl_agent.policies.policy import FlatWeights, SquashedPolicy
from dt_rl_core.settings.algorithms import FastSACSettings, SACSettings
from dt_rl_core.timing import to_ns

METRICS = ("critic_loss", "policy_loss", "entropy", "temperature")


class OffPolicyLearner(Learner):
    """A learner with a replay buffer."""

    settings: SACSettings | FastSACSettings
    policy: SquashedPolicy
    actor: SquashedActor
    has_compiled_update = True
    on_policy, stores_raw = False, True
    prior: Replay | None = None
    _updates_due = 0

    def set_up(
        self, policy: SquashedPolicy, critics: nn.Module, log_temperature: float, buffer: Replay
    ) -> None:
        """Store a subclass's networks and buffer, and create the target critics and optimisers."""
        settings = self.settings
        self.policy, self.critics, self.targets = policy, critics, deepcopy(critics)
        self.buffer, self.buffer_bytes = buffer, buffer.bytes
        self.log_temperature = nn.Parameter(torch.full((1,), log_temperature))
        self.target_entropy = -float(self.spec.action_size)
        self.policy_adam, self.critic_adam, self.temperature_adam = (
            Adam(parameters, settings.learning_rate, self.device)
            for parameters in (policy.parameters(), critics.parameters(), [self.log_temperature])
        )
        self.target_weights = FlatWeights(self.targets.parameters(), self.device)
        has_a_start = settings.init_from or settings.prior_data
        self.actor.warmup = 0 if has_a_start else to_ns(settings.warmup_time)
        self.parts = {
            "policy": self.policy_adam,
            "critics": self.critic_adam,
            "temperature": self.temperature_adam,
            "targets": self.target_weights,
            "buffer": buffer,
        }

    def is_due(self) -> bool:
        return self._updates_due > 0

    def take_prior(self, cycles: PriorData) -> None:
        """Store prior data, which from now on makes up `prior_share` of each mini-batch."""
        self.prior = Replay(len(cycles.reward), "prior_data", self.spec)
        self.prior.fill(cycles._replace(action=self.actor.to_unit(cycles.action))._asdict())
        if self.normalizer:
            self.normalizer.add_prior(cycles)
            self.normalizer.refresh()
            self._refresh_actor()

    def from_prior(self, count: int, cycles: int = 1) -> Spans | None:
        """Sample the prior data's share of a mini-batch of `count`, or return None with no data."""
        share = min(max(round(self.settings.prior_share * count), 1), count - 1)
        return self.prior.sample(self.random, share, cycles) if self.prior else None

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({"prior": self.prior.state_dict()} if self.prior else {})

    def load_state_dict(self, state: dict[str, Any], without: str = "") -> None:
        super().load_state_dict(state, without)
        if "prior" in state:
            self.prior = Replay(state["prior"]["added"], "prior_data", self.spec)
            self.prior.load_state_dict(state["prior"])


def joined(one: Sequence[np.ndarray], other: Sequence[np.ndarray] | None) -> list[np.ndarray]:
    """Concatenate two parts of a mini-batch, keeping only the columns that `one` has."""
    return list(map(np.concatenate, zip(one, other, strict=False))) if other else list(one)
