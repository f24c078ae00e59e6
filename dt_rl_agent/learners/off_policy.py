"""What SAC and fast_sac share: a squashed policy, a warm-up, and data from earlier runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dt_rl_agent.experience import PriorData
from dt_rl_agent.learners.learner import Learner
from dt_rl_agent.learners.replay import Replay, Spans
from dt_rl_agent.policies.actors import SquashedActor
from dt_rl_agent.policies.policy import SquashedPolicy
from dt_rl_core.settings.algorithms import ReplaySettings

METRICS = ("critic_loss", "policy_loss", "entropy", "temperature")


class OffPolicyLearner(Learner):
    """A learner with a replay buffer."""

    settings: ReplaySettings
    policy: SquashedPolicy
    actor: SquashedActor
    has_compiled_update = True
    on_policy, stores_raw = False, True
    prior: Replay | None = None

    def take_prior(self, cycles: PriorData) -> None:
        """From now on these make up `prior_share` of each mini-batch."""
        self.prior = Replay(len(cycles.reward), "prior_data", self.spec)
        self.prior.fill(cycles._replace(action=self.actor.to_unit(cycles.action))._asdict())
        if self.normalizer:
            self.normalizer.add_prior(cycles)
            self.normalizer.refresh()
            self._refresh_actor()

    def from_prior(self, count: int, cycles: int = 1) -> Spans | None:
        """The prior data's part of a mini-batch of this size."""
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
    """Two parts of a mini-batch as one, in the columns of the first."""
    return list(map(np.concatenate, zip(one, other, strict=False))) if other else list(one)
