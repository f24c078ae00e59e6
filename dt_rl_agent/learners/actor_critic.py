"""One-step actor-critic: Algorithm 3.1 of Farrahi 2021."""

import torch

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.learner import Learner, Metrics
from dt_rl_agent.policies.policy import FlatWeights, NoisyPolicy, tanh_network
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import ActorCriticSettings


class ActorCritic(Learner):
    """A learner that makes one update from each cycle's TD error."""

    settings: ActorCriticSettings
    policy: NoisyPolicy

    def __init__(self, settings: ActorCriticSettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        trunk = (spec.observation_size, *settings.hidden_sizes)
        network = tanh_network((*trunk, spec.action_size))
        self.policy = NoisyPolicy(network, spec.action_size, settings.policy)
        self.value = tanh_network((*trunk, 1))
        self.theta = FlatWeights(self.policy.in_actor_order(), self.device)
        self.w = FlatWeights(self.value.parameters(), self.device)
        self.parts = {"policy": self.theta, "value": self.w}
        self._discount_so_far = 1.0  # the algorithm's I
        self._latest: tuple[Transition, float] | None = None

    def store(self, transition: Transition) -> None:
        """Keep only the latest on-policy transition, with its episode's discount so far."""
        if transition.first:
            self._discount_so_far = 1.0
        if transition.on_policy:
            self._latest = (transition, self._discount_so_far)
        self._discount_so_far *= transition.discount

    def is_due(self) -> bool:
        return self._latest is not None

    def update(self) -> Metrics:
        assert self._latest
        (step, discount_so_far), self._latest = self._latest, None
        observation = self.tensor(step.observation)
        value = self.value(observation)[0]
        with torch.no_grad():
            following = self.value(self.tensor(step.next_observation))[0]
            error = (step.reward + step.discount * following - value).item()
        log_prob = self.policy.log_prob(observation, self.tensor(step.action.values))
        for weights, objective, rate in (
            (self.theta, log_prob, self.settings.learning_rate),
            (self.w, value, self.settings.value_learning_rate),
        ):
            weights.weights += rate * discount_so_far * error * weights.gradient_of(objective)
        return {"td_error": error, "policy_std": self.policy.log_std.exp().mean().item()}

    def state_dict(self) -> dict:
        return super().state_dict() | {"discount_so_far": self._discount_so_far}

    def load_state_dict(self, state: dict, without: str = "") -> None:
        super().load_state_dict(state, without)
        self._discount_so_far = state["discount_so_far"]
