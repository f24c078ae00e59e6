"""The torch networks. Actors and fast updates share their parameters, as flat vectors."""

from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.distributions import Cauchy, Normal

from dt_rl_agent.policies.actors import HALF_LOG_2PI, MAX_LOG_STD, MIN_LOG_STD, SQUASH_FLOOR


class MLP(nn.Sequential):
    def __init__(self, sizes: tuple[int, ...], activation: type[nn.Module]) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes):
            layers += [nn.Linear(inputs, outputs), activation()]
        super().__init__(*layers[:-1])
        self.sizes = sizes
        self.linears = [layer for layer in layers if isinstance(layer, nn.Linear)]


def tanh_network(sizes: tuple[int, ...]) -> MLP:
    """As in the thesis: torch's default initialisation, with a last layer that starts near 0."""
    network = MLP(sizes, nn.Tanh)
    with torch.no_grad():
        network.linears[-1].weight.mul_(0.1)
        network.linears[-1].bias.zero_()
    return network


class NoisyPolicy(nn.Module):
    """A Gaussian or a Cauchy around a network's output. Its scale σ is the same in every state."""

    def __init__(self, sizes: tuple[int, ...], policy: str) -> None:
        super().__init__()
        self._distribution = {"gaussian": Normal, "cauchy": Cauchy}[policy]
        self.mean = tanh_network(sizes)
        self.log_std = nn.Parameter(torch.zeros(sizes[-1]))

    def in_actor_order(self) -> list[nn.Parameter]:
        return [*self.mean.parameters(), self.log_std]

    def log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self._log_prob_around(self.mean(observations), actions)

    def score_norms(self, observations: Tensor, actions: Tensor) -> Tensor:
        """For each sample, the norm of ∇ log π in the weights of the mean.

        A layer's part of one sample's score is an outer product, so one backward pass gives all.
        """
        values, inputs, sums = observations, [], []
        for layer in self.mean:
            given, values = values, layer(values)
            if isinstance(layer, nn.Linear):
                inputs.append(given.detach())
                sums.append(values)
        slopes = torch.autograd.grad(self._log_prob_around(values, actions).sum(), sums)
        squares = [
            slope.square().sum(-1) * (given.square().sum(-1) + 1)
            for slope, given in zip(slopes, inputs, strict=True)
        ]
        return torch.stack(squares).sum(0).sqrt()

    def _log_prob_around(self, means: Tensor, actions: Tensor) -> Tensor:
        distribution = self._distribution(means, self.log_std.exp(), validate_args=False)
        return distribution.log_prob(actions).sum(-1)


def relu_network(sizes: tuple[int, ...], heads: int = 1) -> MLP:
    """As in the thesis's SAC: Xavier weights, drawn for each head by itself, and zero biases."""
    network = MLP(sizes, nn.ReLU)
    for layer in network.linears:
        for block in layer.weight.data.chunk(heads if layer is network.linears[-1] else 1):
            nn.init.xavier_uniform_(block)
        nn.init.zeros_(layer.bias)
    return network


class SquashedPolicy(nn.Module):
    """A Gaussian through tanh. The network gives the means, then the log standard deviations."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.network = relu_network(sizes, heads=2)

    def sample(self, observations: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised actions within ±1, and their log-probabilities."""
        mean, log_std = self.network(observations).chunk(2, -1)
        log_std = log_std.clamp(MIN_LOG_STD, MAX_LOG_STD)
        actions = torch.tanh(mean + log_std.exp() * noise)
        gaussian = -0.5 * noise**2 - log_std - HALF_LOG_2PI
        return actions, (gaussian - torch.log(1 - actions**2 + SQUASH_FLOOR)).sum(-1)


class TwinCritics(nn.Module):
    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.first, self.second = relu_network(sizes), relu_network(sizes)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([observations, actions], -1)
        return self.first(inputs).squeeze(-1), self.second(inputs).squeeze(-1)


class FlatWeights:
    """Moves parameters into one vector, and their gradients into another."""

    saved: tuple[str, ...] = ("weights",)

    def __init__(self, parameters: Iterable[nn.Parameter], device: str) -> None:
        parameters = list(parameters)
        self._learned = [parameter for parameter in parameters if parameter.requires_grad]
        self.weights = nn.utils.parameters_to_vector(parameters).detach().to(device)
        self.gradient = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in parameters]
        parts = parameters, self.weights.split(sizes), self.gradient.split(sizes)
        for parameter, weights, gradient in zip(*parts, strict=True):
            parameter.data = weights.view_as(parameter)
            parameter.grad = gradient.view_as(parameter)

    def gradient_of(self, objective: Tensor) -> Tensor:
        self.gradient.zero_()
        objective.backward(inputs=self._learned)
        return self.gradient

    def state_dict(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
