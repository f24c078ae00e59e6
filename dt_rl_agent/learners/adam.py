"""Adam on a flat weight vector. The torch and the compiled updates share its state."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from dt_rl_agent.policies.policy import FlatWeights

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam(FlatWeights):
    """The Adam optimiser for flat weights.

    `torch.optim.Adam` would import torch's compiler, which costs every run a second and 100 MB.
    """

    saved = ("weights", "mean", "square", "steps")

    def __init__(
        self, parameters: Iterable[nn.Parameter], learning_rate: float, device: str
    ) -> None:
        super().__init__(parameters, device)
        self.learning_rate = learning_rate
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps = torch.zeros(1, dtype=torch.int64)

    def minimise(self, loss: Tensor, max_norm: float = 0.0, also: Sequence[Tensor] = ()) -> None:
        """Take one step to reduce `loss`. A non-zero `max_norm` clips the gradient's norm.

        The loss's gradient is also added to the `grad` of the tensors in `also`.
        """
        gradient = self.gradient_of(loss, also)
        if max_norm:
            gradient *= (max_norm / gradient.norm()).clamp(max=1)
        adam(
            [self.weights],
            [gradient],
            [self.mean],
            [self.square],
            [],
            [self.steps[0]],
            foreach=False,
            amsgrad=False,
            beta1=BETA1,
            beta2=BETA2,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=EPSILON,
            maximize=False,
        )

    def arrays(self) -> tuple[Any, ...]:
        """Return the state as numpy views, in the order that `kernels.adam_step` takes."""
        tensors = (self.weights, self.gradient, self.mean, self.square, self.steps)
        return (*(tensor.numpy() for tensor in tensors), self.learning_rate)
