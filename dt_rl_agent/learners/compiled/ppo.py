"""Compiled PPO. The reference versions are `NoisyActor.sample` and `PPO._torch_epoch`."""

from typing import Any

import numpy as np

from dt_rl_agent.learners.compiled.kernels import (
    adam_step,
    backward,
    forward,
    tanh_in_place,
    weight_count,
)
from dt_rl_agent.policies.actors import HALF_LOG_2PI, LOG_PI
from dt_rl_agent.policies.layers import MAX_NORMALIZED
from dt_rl_core.jit import compiled
from dt_rl_core.records import Floats


@compiled
def compiled_sample(
    sizes: np.ndarray,
    normalizes: bool,
    cauchy: bool,
    weights: Floats,
    observation: Floats,
    draw: Floats,
) -> tuple[Floats, float]:
    """Return an action and its log-probability, given an actor's weights and unit-scale noise."""
    values, at = observation.copy(), 2 * sizes[0] * normalizes
    for i in range(at // 2):
        scaled = (values[i] - weights[i]) * weights[sizes[0] + i]
        values[i] = min(max(scaled, -MAX_NORMALIZED), MAX_NORMALIZED)
    for layer in range(1, len(sizes)):
        width, fan_in = sizes[layer], sizes[layer - 1]
        values = weights[at : at + width * fan_in].reshape(width, fan_in) @ values
        at += width * (fan_in + 1)
        for unit in range(width):
            values[unit] += weights[at - width + unit]
        if layer < len(sizes) - 1:
            tanh_in_place(values)
    log_prob = 0.0
    for j, z in enumerate(draw):
        log_prob -= weights[at + j]
        log_prob -= np.log1p(z * z) + LOG_PI if cauchy else 0.5 * z * z + HALF_LOG_2PI
        values[j] += z * np.exp(weights[at + j])
    return values, log_prob


@compiled
def compiled_epoch(
    observations: Floats,
    actions: Floats,
    log_probs: Floats,
    advantages: Floats,
    returns: Floats,
    policy_sizes: np.ndarray,
    value_sizes: np.ndarray,
    adam: tuple[Any, ...],
    minibatch_size: int,
    clip_range: float,
    cauchy: bool,
    entropy_coef: float,
    max_grad_norm: float,
) -> np.ndarray:
    """Train for one epoch. Return both losses, the KL and the clip count, summed over samples."""
    weights, gradient = adam[0], adam[1]
    action_size = policy_sizes[-1]
    std_at = weight_count(policy_sizes)
    value_at = std_at + action_size
    log_std, log_std_gradient = weights[std_at:value_at], gradient[std_at:value_at]
    totals = np.zeros(4)
    for start in range(0, len(returns), minibatch_size):
        inputs = observations[start : start + minibatch_size]
        count = len(inputs)
        policy = forward(weights, policy_sizes, inputs, True)
        value = forward(weights[value_at:], value_sizes, inputs, True)
        means, values = policy[-1], value[-1]
        mean_errors, value_errors = np.empty_like(means), np.empty_like(values)
        inverse_std = np.exp(-log_std)
        normaliser = log_std.sum() + action_size * (LOG_PI if cauchy else HALF_LOG_2PI)
        log_std_gradient[:] = -entropy_coef
        for row in range(count):
            sample = start + row
            log_ratio = -normaliser - log_probs[sample]
            for j in range(action_size):
                square = ((actions[sample, j] - means[row, j]) * inverse_std[j]) ** 2
                log_ratio -= np.log1p(square) if cauchy else 0.5 * square
            ratio, advantage = np.exp(log_ratio), advantages[sample]
            clipped = min(max(ratio, 1 - clip_range), 1 + clip_range)
            # The loss's slope in the log-probability is 0 where the clipped term is the smaller.
            slope = 0.0 if clipped * advantage < ratio * advantage else -ratio * advantage / count
            for j in range(action_size):
                z = (actions[sample, j] - means[row, j]) * inverse_std[j]
                score = (z + z) / (np.float32(1) + z * z) if cauchy else z
                mean_errors[row, j] = slope * score * inverse_std[j]
                log_std_gradient[j] += slope * (score * z - 1)
            error = values[row, 0] - returns[sample]
            value_errors[row, 0] = 2 * error / count
            totals[0] -= min(ratio * advantage, clipped * advantage)
            totals[1] += error * error
            totals[2] += ratio - 1 - log_ratio
            totals[3] += ratio != clipped
        backward(weights, gradient, policy_sizes, policy, mean_errors, True)
        backward(weights[value_at:], gradient[value_at:], value_sizes, value, value_errors, True)
        if max_grad_norm > 0:
            norm = np.sqrt(np.dot(gradient, gradient))
            gradient *= np.float32(min(1.0, max_grad_norm / norm))
        adam_step(adam)
    return totals
