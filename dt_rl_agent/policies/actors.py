"""The noise around a policy's mean, at scale 1. Each action dimension is drawn by itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from math import log, log1p, pi
from typing import Any

import numpy as np

from dt_rl_agent.experience import ActionSample
from dt_rl_core.records import Floats, Spec

HALF_LOG_2PI, LOG_PI = 0.5 * log(2 * pi), log(pi)


def gaussian(noise: np.random.Generator, size: int) -> tuple[Floats, float]:
    draw = noise.standard_normal(size, np.float32)
    return draw, -0.5 * float(draw.dot(draw)) - size * HALF_LOG_2PI


def cauchy(noise: np.random.Generator, size: int) -> tuple[Floats, float]:
    draw = noise.standard_cauchy(size).astype(np.float32)
    return draw, -sum(log1p(z * z) for z in draw.tolist()) - size * LOG_PI


# By the `policy` setting: a draw, and its log-density.
DRAWS: dict[str, Callable[[np.random.Generator, int], tuple[Floats, float]]] = {
    "gaussian": gaussian,
    "cauchy": cauchy,
}


PAST_WARMUP = 2**63  # a task time at which every actor follows its policy
MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0  # of a squashed policy
SQUASH_FLOOR = 1e-6  # keeps the log of the slope of tanh finite


def layer_views(weights: Floats, sizes: tuple[int, ...]) -> list[tuple[Floats, Floats]]:
    """(weights, biases) of each layer, as views of the front of a flat vector."""
    layers, at = [], 0
    for inputs, outputs in pairwise(sizes):
        matrix = weights[at : at + outputs * inputs].reshape(outputs, inputs)
        at += outputs * (inputs + 1)
        layers.append((matrix, weights[at - outputs : at]))
    return layers


class Actor(ABC):
    """Acts on `weights` as they change in place."""

    def __init__(self, weights: Floats, sizes: tuple[int, ...], spec: Spec) -> None:
        self.weights, self.version = weights, 0
        self.sizes, self.bounds = sizes, (spec.action_low, spec.action_high)
        self._layers = layer_views(weights, sizes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._layers = layer_views(self.weights, self.sizes)  # pickling made the views copies

    def _outputs(self, values: Floats, activation: Callable[[Floats, Floats], object]) -> Floats:
        """`activation` writes into its second argument."""
        for matrix, biases in self._layers[:-1]:
            values = matrix.dot(values)
            values += biases
            activation(values, values)
        matrix, biases = self._layers[-1]
        return matrix.dot(values) + biases

    @abstractmethod
    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        """An action to explore with, `time` nanoseconds of task time into the run."""

    @abstractmethod
    def deterministic(self, observation: Floats) -> Floats:
        """The deterministic action, within the bounds."""

    def to_send(self, action: Floats) -> Floats:
        """What the env is given for an action of this actor's."""
        return action


class NoisyActor(Actor):
    """A tanh network gives the mean, and noise is added. Its log scales end the weight vector."""

    def __init__(self, weights: Floats, sizes: tuple[int, ...], spec: Spec, policy: str) -> None:
        super().__init__(weights, sizes, spec)
        self._draw = DRAWS[policy]
        # A Cauchy draw has no finite mean, and a task may charge for the action as it is sent.
        self._clips = policy == "cauchy"

    def to_send(self, action: Floats) -> Floats:
        return action.clip(*self.bounds) if self._clips else action

    def deterministic(self, observation: Floats) -> Floats:
        return self._outputs(observation, np.tanh).clip(*self.bounds)

    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        size = self.sizes[-1]
        log_std = self.weights[-size:]
        draw, log_density = self._draw(noise, size)
        log_prob = log_density - sum(log_std.tolist())
        draw *= np.exp(log_std)
        return ActionSample(self._outputs(observation, np.tanh) + draw, log_prob, self.version)


class SquashedActor(Actor):
    """A ReLU network gives a Gaussian, which tanh squashes into the action bounds.

    For the first `warmup` nanoseconds actions are uniform. No log-probability is kept.
    """

    def __init__(self, weights: Floats, sizes: tuple[int, ...], spec: Spec, warmup: int) -> None:
        super().__init__(weights, sizes, spec)
        self.action_size, self._warmup = spec.action_size, warmup
        self._middle = (spec.action_high + spec.action_low) / np.float32(2)
        self._reach = (spec.action_high - spec.action_low) / np.float32(2)

    def _from_unit(self, unit: np.ndarray) -> np.ndarray:
        return self._middle + self._reach * unit

    def to_unit(self, action: Floats) -> Floats:
        return np.divide(action - self._middle, self._reach)

    def deterministic(self, observation: Floats) -> Floats:
        mean = self._outputs(observation, _relu)[: self.action_size]
        return self._from_unit(np.tanh(mean)).clip(*self.bounds)

    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        if time < self._warmup:
            unit = noise.uniform(-1, 1, self.action_size).astype(np.float32)
        else:
            mean, log_std = self._outputs(observation, _relu).reshape(2, -1)
            draw = noise.standard_normal(self.action_size, np.float32)
            unit = np.tanh(mean + np.exp(log_std.clip(MIN_LOG_STD, MAX_LOG_STD)) * draw)
        return ActionSample(self._from_unit(unit), 0.0, self.version)


def _relu(values: Floats, out: Floats) -> None:
    np.maximum(values, 0, out=out)
