"""A head start for SAC's critics: the guess that the last cycle's reward goes on for ever.

Where the reward depends on the state, such as on a distance, that guess is most of the return. The
networks then learn only the rest, which is the part that an action changes. This is shaping with a
potential (Ng et al. 1999), so the best policy stays the same.

A reward that also depends on the action, or on chance, would mislead the guess. So the guess has a
weight, which the critics' errors train, and which falls toward 0 on such a task.
"""

from typing import Any

import torch
from torch import nn

from dt_rl_agent.learners.replay import Spans
from dt_rl_agent.policies.policy import FlatWeights

RATE = 0.03  # the share of its error that the weight loses at each update
SKIP_FIRSTS_ABOVE = 0.3  # above this weight, sampling skips an episode's first cycle
TINY = 1e-6


class Extrapolation(FlatWeights):
    """The weight of the guess. A value is a critic's output plus this weight times the guess.

    It works on a batch of numpy arrays if `compiled`, and otherwise on tensors.
    """

    def __init__(self, device: str, compiled: bool) -> None:
        super().__init__([nn.Parameter(torch.ones(1))], device)
        self._weight: Any = self.weights.numpy() if compiled else self.weights
        self.skips_firsts = False

    def refresh(self) -> None:
        """Decide whether sampling skips the first cycle of a long episode.

        That cycle has no guess, so its errors are large when the weight is high. A high weight
        also means that the reward changes smoothly, so the next cycles carry the same information.
        """
        self.skips_firsts = self.weights.item() > SKIP_FIRSTS_ABOVE

    def shaped(self, batch: Spans) -> Spans:
        """Return the batch with the rewards that make the critics learn the rest of the value."""
        change = batch.discounts * batch.next_extrapolated - batch.extrapolated
        return batch._replace(rewards=batch.rewards + self._weight * change)

    def learn(self, batch: Spans, errors: Any) -> None:
        """Take a step of normalised least mean squares, given a row of errors for each critic."""
        guess = batch.extrapolated - batch.extrapolated.sum() / len(batch.extrapolated)
        step = RATE * ((errors[0] + errors[1]) @ guess) / (2 * (guess @ guess) + TINY)
        self._weight[:] = (self._weight - step).clip(0, 1)
