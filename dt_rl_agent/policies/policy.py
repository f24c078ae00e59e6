"""Policies, as torch modules. The numpy actor and the ONNX file are derived from their layers."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Cauchy, Normal

from dt_rl_agent.policies.actors import (
    HALF_LOG_2PI,
    MAX_LOG_STD,
    MIN_LOG_STD,
    SQUASH_FLOOR,
    Actor,
    SquashedActor,
    make_actor,
)
from dt_rl_agent.policies.layers import FEATURES, OPERATIONS, Layer
from dt_rl_agent.policies.normalizer import Normalizer
from dt_rl_core.errors import InputError
from dt_rl_core.records import Floats, Spec


class MLP(nn.Sequential):
    """Linear layers of these sizes, with an activation after each but the last."""

    def __init__(self, sizes: tuple[int, ...], activation: type[nn.Module]) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes):
            layers += [nn.Linear(inputs, outputs), activation()]
        super().__init__(*layers[:-1])
        self.sizes = sizes
        self.linears = [layer for layer in layers if isinstance(layer, nn.Linear)]


def tanh_network(sizes: tuple[int, ...]) -> MLP:
    """Build a tanh MLP as in Farrahi 2021: default initialisation, with the last layer near 0."""
    network = MLP(sizes, nn.Tanh)
    with torch.no_grad():
        network.linears[-1].weight.mul_(0.1)
        network.linears[-1].bias.zero_()
    return network


class Policy(nn.Module):
    """A network, and a distribution for sampling actions from its outputs."""

    head: str  # the distribution's name: gaussian, cauchy or squashed
    outputs_per_action = 1

    def __init__(self, network: nn.Sequential) -> None:
        super().__init__()
        self.network = network
        self.encoders = nn.ModuleList()  # one for each image; their features follow the values

    def in_actor_order(self) -> list[nn.Parameter]:
        """Return the parameters in the order of an actor's weight vector."""
        layers = *_flattened(self.network), *self.encoders
        return [parameter for layer in layers for parameter in layer.parameters()]

    def flat_weights(self, out: Floats | None = None) -> Floats:
        """Return a copy of the actor's parameters as one flat vector."""
        parts = [parameter.detach().cpu().numpy().ravel() for parameter in self.in_actor_order()]
        return np.concatenate(parts, out=out)

    def make_actor(self, spec: Spec, normalizer: Normalizer | None = None) -> Actor:
        """Build a numpy actor for this policy; raise an InputError if its outputs would differ."""
        layers = [
            Layer(type(layer).__name__, [list(parameter.shape) for parameter in layer.parameters()])
            for layer in (*_flattened(self.network), *self.encoders)
        ]
        known = [kind for kind, operation in OPERATIONS.items() if operation.onnx]
        rule = f"a policy's network is an nn.Sequential of {', '.join(known)}"
        own = layers[: len(layers) - len(self.encoders)]
        if others := [layer.kind for layer in own if layer.kind not in known]:
            raise InputError(f"{rule}, and this one has a {others[0]}")
        widths = [layer.shapes[0] for layer in layers if layer.kind == "Linear"]
        inputs = spec.observation_size + FEATURES * len(spec.images)
        needed = inputs, self.outputs_per_action * spec.action_size
        if not widths or (widths[0][1], widths[-1][0]) != needed:
            raise InputError("the policy's network needs {} inputs and {} outputs".format(*needed))
        actor = make_actor(self.head, layers, self.flat_weights(), spec)
        probe = np.linspace(-2, 1, inputs, dtype=np.float32)
        with torch.no_grad():
            expected = self.network(torch.as_tensor(probe).to(self.in_actor_order()[0])).cpu()
        with suppress(TypeError):
            if actor.weights.dtype == probe.dtype and np.allclose(
                actor.network(probe), expected, 0, 1e-4
            ):
                if not normalizer:
                    return actor
                first = Layer("Normalize", [[spec.observation_size]] * 2)
                weights = np.concatenate([normalizer.weights, actor.weights])
                return make_actor(self.head, [first, *layers], weights, spec)
        raise InputError(f"{rule}, in float32 and with each layer's default arguments")


def _flattened(module: nn.Module) -> list[nn.Module]:
    if not isinstance(module, nn.Sequential):
        return [module]
    return [layer for part in module for layer in _flattened(part)]


class NoisyPolicy(Policy):
    """A Gaussian or Cauchy policy centred on a network's output, with a state-independent σ."""

    def __init__(self, network: nn.Sequential, action_size: int, noise: str = "gaussian") -> None:
        super().__init__(network)
        self.head, self._distribution = noise, {"gaussian": Normal, "cauchy": Cauchy}[noise]
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def in_actor_order(self) -> list[nn.Parameter]:
        return [*super().in_actor_order(), self.log_std]

    def log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return the log-density of each action."""
        return self._log_prob_around(self.network(observations), actions)

    def score_norms(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return each sample's norm of ∇ log π with respect to the network's weights.

        For one sample, a layer's gradient is an outer product, so one backward pass gives all
        norms.
        """
        values, inputs, sums = observations, [], []
        for layer in self.network:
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
    """Build a ReLU MLP as for SAC in Farrahi 2021: Xavier weights and zero biases.

    The last layer's weights are initialised separately for each of its `heads`.
    """
    network = MLP(sizes, nn.ReLU)
    for layer in network.linears:
        for block in layer.weight.data.chunk(heads if layer is network.linears[-1] else 1):
            nn.init.xavier_uniform_(block)
        nn.init.zeros_(layer.bias)
    return network


class SquashedPolicy(Policy):
    """A tanh-squashed Gaussian policy. The network outputs the means, then the log deviations."""

    head, outputs_per_action = SquashedActor.head, 2

    def sample(self, observations: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return reparameterised actions within ±1, and their log-probabilities."""
        mean, log_std = self.network(observations).chunk(2, -1)
        log_std = log_std.clamp(MIN_LOG_STD, MAX_LOG_STD)
        actions = torch.tanh(mean + log_std.exp() * noise)
        gaussian = -0.5 * noise**2 - log_std - HALF_LOG_2PI
        return actions, (gaussian - torch.log(1 - actions**2 + SQUASH_FLOOR)).sum(-1)


class TwinCritics(nn.Module):
    """Two action-value networks."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.first, self.second = relu_network(sizes), relu_network(sizes)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([observations, actions], -1)
        return torch.stack([self.first(inputs), self.second(inputs)]).squeeze(-1)


class NormalizedCritics(nn.Module):
    """Two action-value networks with LayerNorm, which keeps values of unseen actions in bounds."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.twins = nn.ModuleList(nn.Sequential() for _ in range(2))
        for twin in self.twins:
            assert isinstance(twin, nn.Sequential)
            for inputs, width in pairwise(sizes[:-1]):
                twin.extend([nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU()])
            twin.append(nn.Linear(sizes[-2], sizes[-1]))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([observations, actions], -1)
        return torch.stack([twin(inputs).squeeze(-1) for twin in self.twins])


class FlatWeights:
    """Parameters that are stored as views of one flat vector, with their gradients in another."""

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

    def gradient_of(self, objective: Tensor, also: Sequence[Tensor] = ()) -> Tensor:
        """Return the gradient of `objective` with respect to these parameters, as one vector."""
        self.gradient.zero_()
        objective.backward(inputs=[*self._learned, *also])
        return self.gradient

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors to save in a checkpoint."""
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Restore the tensors that `state_dict` saved, in place."""
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
