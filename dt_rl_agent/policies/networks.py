"""The torch networks. Actors and fast updates share their parameters, as flat vectors."""

from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.distributions import Normal


class Mlp(nn.Sequential):
    def __init__(self, sizes: tuple[int, ...], activation: type[nn.Module]) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes):
            layers += [nn.Linear(inputs, outputs), activation()]
        super().__init__(*layers[:-1])
        self.sizes = sizes
        self.linears = [layer for layer in layers if isinstance(layer, nn.Linear)]


def tanh_network(sizes: tuple[int, ...]) -> Mlp:
    """As in the thesis: torch's default initialisation, with a last layer that starts near 0."""
    network = Mlp(sizes, nn.Tanh)
    with torch.no_grad():
        network.linears[-1].weight.mul_(0.1)
        network.linears[-1].bias.zero_()
    return network


class GaussianPolicy(nn.Module):
    """A Gaussian whose standard deviation does not depend on the state."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.mean = tanh_network(sizes)
        self.log_std = nn.Parameter(torch.zeros(sizes[-1]))

    def in_actor_order(self) -> list[nn.Parameter]:
        return [*self.mean.parameters(), self.log_std]

    def log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        normal = Normal(self.mean(observations), self.log_std.exp(), validate_args=False)
        return normal.log_prob(actions).sum(-1)


def flatten(parameters: Iterable[nn.Parameter], device: str) -> tuple[Tensor, Tensor]:
    """Moves parameters into one vector, and their gradients into another, and returns both."""
    parameters = list(parameters)
    weights = nn.utils.parameters_to_vector(parameters).detach().to(device)
    gradient = torch.zeros_like(weights)
    sizes = [parameter.numel() for parameter in parameters]
    parts = zip(parameters, weights.split(sizes), gradient.split(sizes), strict=True)
    for parameter, own_weights, own_gradient in parts:
        parameter.data = own_weights.view_as(parameter)
        parameter.grad = own_gradient.view_as(parameter)
    return weights, gradient
