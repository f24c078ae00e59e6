"""Actors: a policy in numpy, which acts in microseconds and needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import log, log1p, pi
from typing import Any, NamedTuple

import numpy as np

from dt_rl_agent.experience import ActionSample
from dt_rl_agent.policies.layers import ENCODER, OPERATIONS, Layer, encode, parameters_of
from dt_rl_core.records import UNBOUNDED, Floats, Observation, Spec, split_frames

HALF_LOG_2PI, LOG_PI = 0.5 * log(2 * pi), log(pi)
PAST_WARMUP = 2**63  # a task time at which every actor follows its policy
MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0  # of a squashed policy
SQUASH_FLOOR = 1e-6  # keeps the log of the slope of tanh finite


class Noise(NamedTuple):
    """A noise distribution with scale 1."""

    draw: Callable[[np.random.Generator, int], Floats]
    log_density: Callable[[Floats], float]


NOISES = {  # by the `policy` setting
    "gaussian": Noise(
        lambda noise, size: noise.standard_normal(size, np.float32),
        lambda draw: -0.5 * float(draw.dot(draw)) - len(draw) * HALF_LOG_2PI,
    ),
    "cauchy": Noise(
        lambda noise, size: noise.standard_cauchy(size).astype(np.float32),
        lambda draw: -sum(log1p(z * z) for z in draw.tolist()) - len(draw) * LOG_PI,
    ),
}


class Actor(ABC):
    """A numpy copy of a policy, which chooses actions. `Policy.make_actor` creates one."""

    head: str  # how the network's outputs become an action
    scales = False
    # An optional compiled `sample`, which a learner sets for use in its own process. It maps the
    # weights, an observation and unit-scale noise to an action and its log-probability.
    compiled_sample: Callable[[Floats, Floats, Floats], tuple[Floats, float]] | None = None

    def __init__(self, layers: list[Layer], weights: Floats, spec: Spec) -> None:
        self.layers, self.weights, self.version = layers, weights, 0
        self.bounds, self.images = (spec.action_low, spec.action_high), spec.images
        self.observation_size, self.action_size = spec.observation_size, spec.action_size
        # `scales` says whether ±1 maps to the action bounds. An unbounded entry is not scaled, and
        # an entry with equal bounds is only clipped.
        self.scales = self.scales or layers[0].kind == "Normalize"
        low, high = (
            np.where(np.abs(self.bounds).max(0) < UNBOUNDED, bound, np.float32(0))
            for bound in self.bounds
        )
        self.middle = (high + low) / np.float32(2)
        self.reach = np.where(low < high, (high - low) / np.float32(2), np.float32(1))
        self._bind()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_steps": [], "_encoders": [], "compiled_sample": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._bind()

    def _bind(self) -> None:
        """Bind the layers to views of `weights`, so that in-place updates take effect."""
        layers = list(zip(self.layers, parameters_of(self.layers, self.weights), strict=True))
        self._encoders = [own for layer, own in layers if layer.kind == ENCODER]
        self._steps = [
            (OPERATIONS[layer.kind].compute, own) for layer, own in layers if layer.kind != ENCODER
        ]

    def inputs(self, observation: Observation) -> Floats:
        """Return what `sample` and `deterministic` take: the values, and any images' features."""
        if not observation.frames:
            return observation.values
        images = split_frames(observation.frames.pixels, self.images).values()
        features = (encode(image, *own) for image, own in zip(images, self._encoders, strict=True))
        return np.concatenate([observation.values, *features])

    def network(self, values: Floats) -> Floats:
        """Return the network's outputs for one observation."""
        for compute, parameters in self._steps:
            values = compute(values, *parameters)
        return values

    @abstractmethod
    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        """Sample an exploratory action. `time` is the run's task time in nanoseconds."""

    @abstractmethod
    def deterministic(self, observation: Floats) -> Floats:
        """Return the deterministic action, clipped to the bounds."""

    def to_unit(self, action: Floats) -> Floats:
        """Scale an action from its bounds to ±1."""
        return np.divide(action - self.middle, self.reach)

    def _from_unit(self, unit: np.ndarray) -> np.ndarray:
        return self.middle + self.reach * unit

    def as_sample(self, action: Floats) -> ActionSample:
        """Convert an env action from another source to a sample in this actor's scale."""
        return ActionSample(action, 0.0, 0)

    def to_send(self, action: Floats) -> Floats:
        """Convert this actor's sampled action to the action that the env receives."""
        return action


class NoisyActor(Actor):
    """An actor that adds noise to the network's mean.

    `weights` ends with the noise's log scales.
    """

    def __init__(self, layers: list[Layer], weights: Floats, spec: Spec, head: str) -> None:
        super().__init__(layers, weights, spec)
        self.head = head
        # Clip Cauchy actions: they have no finite mean, and a task may penalise the size of the
        # action that it receives.
        self._clips = head == "cauchy"

    def to_send(self, action: Floats) -> Floats:
        action = self._from_unit(action) if self.scales else action
        return action.clip(*self.bounds) if self._clips else action

    def as_sample(self, action: Floats) -> ActionSample:
        return ActionSample(self.to_unit(action) if self.scales else action, 0.0, 0)

    def deterministic(self, observation: Floats) -> Floats:
        return self.to_send(self.network(observation)).clip(*self.bounds)

    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        draw = NOISES[self.head].draw(noise, self.action_size)
        if self.compiled_sample:
            return ActionSample(
                *self.compiled_sample(self.weights, observation, draw), self.version
            )
        log_std = self.weights[-self.action_size :]
        log_prob = NOISES[self.head].log_density(draw) - sum(log_std.tolist())
        draw *= np.exp(log_std)
        return ActionSample(self.network(observation) + draw, log_prob, self.version)


class SquashedActor(Actor):
    """An actor that samples a Gaussian and squashes it into the action bounds with tanh.

    For the first `warmup` nanoseconds, actions are random. No log-probability is computed.
    """

    head, scales, warmup = "squashed", True, 0
    correlation = 0.0  # of the exploration noise between consecutive cycles
    _last: tuple[np.random.Generator, Floats] | None = None

    def deterministic(self, observation: Floats) -> Floats:
        mean = self.network(observation)[: self.action_size]
        return self._from_unit(np.tanh(mean)).clip(*self.bounds)

    def sample(self, observation: Floats, noise: np.random.Generator, time: int) -> ActionSample:
        if time >= self.warmup:
            mean, log_std = self.network(observation).reshape(2, -1)
            unit = np.tanh(
                mean + np.exp(log_std.clip(MIN_LOG_STD, MAX_LOG_STD)) * self._draw(noise)
            )
        elif self.correlation:
            unit = np.tanh(self._draw(noise))
        else:
            unit = noise.uniform(-1, 1, self.action_size).astype(np.float32)
        return ActionSample(self._from_unit(unit), 0.0, self.version)

    def _draw(self, noise: np.random.Generator) -> Floats:
        """Sample standard normal noise, correlated with the same episode's previous sample."""
        draw = noise.standard_normal(self.action_size, np.float32)
        if self.correlation:
            if self._last and self._last[0] is noise:
                draw = self.correlation * self._last[1] + (1 - self.correlation**2) ** 0.5 * draw
            self._last = noise, draw
        return draw


def make_actor(head: str, layers: list[Layer], weights: Floats, spec: Spec) -> Actor:
    """Build the actor for a policy that is given as plain data."""
    if head == SquashedActor.head:
        return SquashedActor(layers, weights, spec)
    return NoisyActor(layers, weights, spec, head)
