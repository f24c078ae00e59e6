"""Acting in numpy: one action takes microseconds, and the acting process needs no torch.

An actor reads a flat weight vector: each layer's weights and then its biases, as torch lists them.
"""

from abc import ABC, abstractmethod
from itertools import pairwise
from math import log, pi
from typing import Any

import numpy as np

from dt_rl_agent.experience import Choice
from dt_rl_core.records import Floats

HALF_LOG_2PI = 0.5 * log(2 * pi)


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

    def __init__(self, weights: Floats, sizes: tuple[int, ...]) -> None:
        self.weights, self.version = weights, 0
        self.sizes = sizes
        self._layers = layer_views(weights, sizes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._layers = layer_views(self.weights, self.sizes)  # pickling made the views copies

    @abstractmethod
    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> Choice:
        """An action to explore with, `time` nanoseconds of task time into the run."""

    @abstractmethod
    def best(self, observation: Floats) -> Floats:
        """The deterministic action."""


class GaussianActor(Actor):
    """A tanh network gives the mean. The log standard deviations end the weight vector."""

    def best(self, observation: Floats) -> Floats:
        values = observation
        for matrix, biases in self._layers[:-1]:
            values = np.tanh(matrix.dot(values) + biases)
        matrix, biases = self._layers[-1]
        return matrix.dot(values) + biases

    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> Choice:
        size = self.sizes[-1]
        log_std = self.weights[-size:]
        draw = noise.standard_normal(size, np.float32)
        log_prob = -0.5 * float(draw.dot(draw)) - sum(log_std.tolist()) - size * HALF_LOG_2PI
        draw *= np.exp(log_std)
        return Choice(self.best(observation) + draw, log_prob, self.version)
