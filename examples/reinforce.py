"""A learner of your own: REINFORCE, with a setting that follows δt. In this folder:

dt-rl train task:=puck:Puck algorithm:=reinforce:Reinforce dt:=0.05 env_steps:=3e5
"""

import numpy as np
import torch
from torch import nn

from dt_rl_agent import Buffer, Learner, LearnerSettings, NoisyPolicy, setting


class Reinforce(Learner):
    class Settings(LearnerSettings):
        learning_rate: float = setting(0.01, "Adam's step size.", gt=0, le=1)
        cycles: int = setting(600, "In an update.", follows_dt="cycles", tuned_at=0.05, ge=2)

    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        seen, taken = spec.observation_size, spec.action_size
        network = nn.Sequential(nn.Linear(seen, 32), nn.Tanh(), nn.Linear(32, taken))
        # Each attribute that has a state_dict goes into the checkpoint.
        self.policy = NoisyPolicy(network, taken)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), settings.learning_rate)
        self.batch = Buffer(
            settings.cycles,
            "cycles",
            observations=(np.float32, (seen,)),
            actions=(np.float32, (taken,)),
            rewards=(np.float32, ()),
            discounts=(np.float32, ()),
        )

    def store(self, transition):
        if transition.on_policy and not self.is_due():
            discount = 0.0 if transition.last else transition.discount
            action = transition.action.values
            self.batch.add(transition.observation, action, transition.reward, discount)

    def is_due(self):
        return len(self.batch) == self.settings.cycles

    def update(self):
        observations, actions, rewards, discounts = self.batch.columns.values()
        returns = rewards.copy()
        for step in reversed(range(len(returns) - 1)):
            returns[step] += discounts[step] * returns[step + 1]
        advantages = (returns - returns.mean()) / (returns.std() + 1e-8)
        log_probs = self.policy.log_prob(self.tensor(observations), self.tensor(actions))
        loss = -(log_probs * self.tensor(advantages)).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.batch.clear()
        return {"loss": loss.item()}
