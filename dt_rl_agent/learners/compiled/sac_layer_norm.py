"""SAC's critic and policy steps for critics with LayerNorm, as `sac.py` has them without."""

from typing import Any

import numpy as np

from dt_rl_agent.learners.compiled.kernels import backward, forward
from dt_rl_agent.learners.compiled.products import NO_FLOOR, linear, multiply, product
from dt_rl_agent.learners.compiled.sac import (
    add_imitation_errors,
    apply_critic_gradient,
    apply_policy_gradient,
    policy_errors,
    squash,
)
from dt_rl_agent.policies.layers import LAYER_NORM_EPSILON
from dt_rl_core.jit import compiled, f32
from dt_rl_core.records import Floats


@compiled
def critic_forward(weights: Floats, sizes: np.ndarray, inputs: Floats) -> tuple[Any, ...]:
    """Run a LayerNorm critic, and return its values and what the backward pass needs.

    That is, for each layer: the activations, the standardised pre-activations, and their inverse
    standard deviations.
    """
    activations, standard, inverses, at = [inputs], [inputs], [inputs[:, 0].copy()], 0
    for layer in range(1, len(sizes) - 1):
        width, fan_in = sizes[layer], sizes[layer - 1]
        matrix = weights[at : at + width * fan_in].reshape(width, fan_in)
        at += width * (fan_in + 3)
        sums = linear(activations[-1], matrix, weights[at - 3 * width : at - 2 * width], NO_FLOOR)
        scale, shift = weights[at - 2 * width : at - width], weights[at - width : at]
        outputs, inverse = np.empty_like(sums), np.empty(len(sums), f32)
        for row in range(len(sums)):
            own, out, total, squares = sums[row], outputs[row], f32(0), f32(0)
            for unit in range(width):
                total += own[unit]
            mean = total / f32(width)
            for unit in range(width):
                squares += (own[unit] - mean) * (own[unit] - mean)
            inverse[row] = factor = f32(1) / np.sqrt(squares / f32(width) + LAYER_NORM_EPSILON)
            for unit in range(width):
                own[unit] = (own[unit] - mean) * factor
                value = own[unit] * scale[unit] + shift[unit]
                out[unit] = f32(0) if value < f32(0) else value
        activations.append(outputs)
        standard.append(sums)
        inverses.append(inverse)
    return activations[-1] @ weights[at:-1] + weights[-1], activations, standard, inverses


@compiled
def critic_backward(
    weights: Floats,
    gradient: Floats,
    sizes: np.ndarray,
    passed: tuple[Any, ...],
    slopes: Floats,
    rows: np.ndarray,
) -> Floats:
    """Backpropagate `slopes`, the gradient at the values of `rows`, through a critic.

    If `gradient` is empty, return the gradient at the inputs of those rows. Otherwise `rows` must
    be all rows, and the gradient of the weights is written to `gradient` instead.
    """
    _, activations, standard, inverses = passed
    learns, end = len(gradient) > 0, len(weights) - sizes[-2] - 1
    errors = np.outer(slopes, weights[end:-1])
    if learns:
        gradient[:] = 0
        gradient[end:-1], gradient[-1] = slopes @ activations[-1], slopes.sum()
    for layer in range(len(sizes) - 2, 0, -1):
        width, fan_in = sizes[layer], sizes[layer - 1]
        scale = weights[end - 2 * width : end - width]
        own = gradient[end - 3 * width : end] if learns else np.zeros(3 * width, f32)
        of_biases, of_scale, of_shift = own[:width], own[width : 2 * width], own[2 * width :]
        for i, row in enumerate(rows):
            error, unit_values, outputs = errors[i], standard[layer][row], activations[layer][row]
            total, along = f32(0), f32(0)
            for unit in range(width):
                error[unit] *= f32(outputs[unit] > 0)  # a branch here would not vectorise
                of_shift[unit] += error[unit]
            for unit in range(width):
                of_scale[unit] += error[unit] * unit_values[unit]
            for unit in range(width):
                error[unit] = value = error[unit] * scale[unit]
                total += value
                along += value * unit_values[unit]
            total, along, factor = total / f32(width), along / f32(width), inverses[layer][row]
            for unit in range(width):
                error[unit] = (error[unit] - total - unit_values[unit] * along) * factor
                of_biases[unit] += error[unit]
        end -= width * (fan_in + 3)
        matrix = slice(end, end + width * fan_in)
        if learns:
            multiply(errors.T, activations[layer - 1], gradient[matrix].reshape(width, fan_in))
        if layer > 1 or not learns:
            errors = product(errors, weights[matrix].reshape(width, fan_in))
    return errors


@compiled
def critic_step(
    observations: Floats,
    actions: Floats,
    rewards: Floats,
    next_observations: Floats,
    discounts: Floats,
    noise: Floats,
    policy_sizes: np.ndarray,
    critic_sizes: np.ndarray,
    policy_adam: tuple[Any, ...],
    critic_adam: tuple[Any, ...],
    temperature_adam: tuple[Any, ...],
    targets: Floats,
    tau: float,
    keep: float,
) -> Floats:
    """Update both critics and their targets, and return a row of errors for each critic."""
    critics, half, count = critic_adam[0], len(targets) // 2, len(actions)
    outputs = forward(policy_adam[0], policy_sizes, next_observations, False)[-1]
    drawn, log_probs = squash(outputs, noise)
    inputs = np.concatenate((next_observations, drawn), axis=1)
    value = np.minimum(
        critic_forward(targets[:half], critic_sizes, inputs)[0],
        critic_forward(targets[half:], critic_sizes, inputs)[0],
    )
    target = rewards + discounts * (value - np.exp(temperature_adam[0][0]) * log_probs)
    inputs, errors = np.concatenate((observations, actions), axis=1), np.empty((2, count), f32)
    for twin in range(2):
        own = slice(twin * half, (twin + 1) * half)
        passed = critic_forward(critics[own], critic_sizes, inputs)
        errors[twin] = passed[0] - target
        slopes = errors[twin] * f32(2 / count)
        critic_backward(
            critics[own], critic_adam[1][own], critic_sizes, passed, slopes, np.arange(count)
        )
    apply_critic_gradient(critic_adam, targets, tau, keep)
    return errors


@compiled
def policy_step(
    observations: Floats,
    shown: Floats,
    imitation: Floats,
    noise: Floats,
    policy_sizes: np.ndarray,
    critic_sizes: np.ndarray,
    policy_adam: tuple[Any, ...],
    critic_adam: tuple[Any, ...],
    temperature_adam: tuple[Any, ...],
    target_entropy: float,
    keep: float,
) -> np.ndarray:
    """Update the policy and the temperature. Return the loss, the entropy and the temperature."""
    policy, critics, half = policy_adam[0], critic_adam[0], len(critic_adam[0]) // 2
    temperature = np.exp(temperature_adam[0][0])
    activations = forward(policy, policy_sizes, observations, False)
    outputs = activations[-1]
    drawn, log_probs = squash(outputs, noise)
    inputs = np.concatenate((observations, drawn), axis=1)
    first = critic_forward(critics[:half], critic_sizes, inputs)
    second = critic_forward(critics[half:], critic_sizes, inputs)
    errors = np.empty_like(outputs)
    for twin, passed in enumerate((first, second)):
        # The gradient flows only through the critic with the lower value.
        rows = np.flatnonzero((second[0] < first[0]) == twin)
        if len(rows):
            own, ones = critics[twin * half : (twin + 1) * half], np.ones(len(rows), f32)
            slopes = critic_backward(own, own[:0], critic_sizes, passed, ones, rows)
            policy_errors(errors, outputs, drawn, noise, rows, slopes, temperature)
    add_imitation_errors(errors, outputs, shown, imitation)
    backward(policy, policy_adam[1], policy_sizes, activations, errors, False)
    entropy = -log_probs.mean()
    apply_policy_gradient(policy_adam, temperature_adam, entropy - target_entropy, keep)
    value = np.minimum(first[0], second[0]).mean()
    return np.array([-temperature * entropy - value, entropy, temperature])
