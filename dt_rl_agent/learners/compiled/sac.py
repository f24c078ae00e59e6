"""SAC's critic and policy steps, with explicit gradients. `SAC` has the torch versions."""

from typing import Any

import numpy as np

from dt_rl_agent.learners.compiled.kernels import (
    adam_step,
    backward,
    forward,
    input_gradient,
    weight_count,
)
from dt_rl_agent.policies.actors import HALF_LOG_2PI, MAX_LOG_STD, MIN_LOG_STD, SQUASH_FLOOR
from dt_rl_core.jit import compiled, f32
from dt_rl_core.records import Floats


@compiled
def squash(outputs: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return tanh-squashed actions and their log-probabilities, from means and log deviations."""
    count, size = noise.shape
    actions, log_probs = np.empty_like(noise), np.zeros(count, f32)
    for row in range(count):
        for j in range(size):
            log_std = min(max(outputs[row, size + j], f32(MIN_LOG_STD)), f32(MAX_LOG_STD))
            action = np.tanh(outputs[row, j] + np.exp(log_std) * noise[row, j])
            squeeze = np.log(1.0 - float(action) ** 2 + SQUASH_FLOOR)
            log_probs[row] -= 0.5 * noise[row, j] ** 2 + log_std + HALF_LOG_2PI + squeeze
            actions[row, j] = action
    return actions, log_probs


@compiled
def policy_errors(
    errors: Floats,
    outputs: Floats,
    drawn: Floats,
    noise: Floats,
    rows: np.ndarray,
    slopes: Floats,
    temperature: float,
) -> None:
    """Write the loss's gradient at the policy's outputs into `errors`, for the given rows.

    `slopes` is the gradient of a critic's value at its inputs, which end with the action.
    """
    count, size = drawn.shape
    for i, row in enumerate(rows):
        for j in range(size):
            action, log_std = float(drawn[row, j]), outputs[row, size + j]
            steepness = 1.0 - action * action
            from_entropy = 2 * temperature * action / (steepness + SQUASH_FLOOR)
            errors[row, j] = (from_entropy - slopes[i, j - size]) * steepness / count
            through_noise = errors[row, j] * np.exp(log_std) * noise[row, j]
            free = MIN_LOG_STD <= log_std <= MAX_LOG_STD
            errors[row, size + j] = through_noise - temperature / count if free else 0.0


@compiled
def twins(weights: Floats, sizes: np.ndarray, states: Floats, actions: Floats) -> tuple[Any, Any]:
    """Run both critics, and return the activations of each."""
    inputs = np.concatenate((states, actions), axis=1)
    second = weights[weight_count(sizes) :]
    return forward(weights, sizes, inputs, False), forward(second, sizes, inputs, False)


@compiled
def apply_critic_gradient(
    critic_adam: tuple[Any, ...], targets: Floats, tau: float, keep: float
) -> None:
    """Take the critics' Adam step, decay their weights, and move the targets toward them."""
    adam_step(critic_adam)
    critics = critic_adam[0]
    for i in range(len(targets)):
        critics[i] *= f32(keep)
        targets[i] += f32(tau) * (critics[i] - targets[i])


@compiled
def add_imitation_errors(errors: Floats, outputs: Floats, shown: Floats, weights: Floats) -> None:
    """Add the gradient of the weighted squared distance from the demonstrated actions."""
    count, size = shown.shape
    for row in np.flatnonzero(weights):
        for j in range(size):
            mean = np.tanh(outputs[row, j])
            errors[row, j] += 2 * weights[row] * (mean - shown[row, j]) * (1 - mean * mean) / count


@compiled
def apply_policy_gradient(
    policy_adam: tuple[Any, ...],
    temperature_adam: tuple[Any, ...],
    excess_entropy: float,
    keep: float,
) -> None:
    """Take the Adam steps of the policy and the temperature, and decay the policy's weights."""
    adam_step(policy_adam)
    policy = policy_adam[0]
    for i in range(len(policy)):
        policy[i] *= f32(keep)
    temperature_adam[1][0] = excess_entropy
    adam_step(temperature_adam)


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
    critics, second, count = critic_adam[0], weight_count(critic_sizes), len(actions)
    temperature = np.exp(temperature_adam[0][0])
    outputs = forward(policy_adam[0], policy_sizes, next_observations, False)[-1]
    drawn, log_probs = squash(outputs, noise)
    both = twins(targets, critic_sizes, next_observations, drawn)
    soft_value = np.minimum(both[0][-1], both[1][-1]).reshape(-1) - temperature * log_probs
    target = (rewards + discounts * soft_value).reshape(count, 1)
    both, all_errors = (
        twins(critics, critic_sizes, observations, actions),
        np.empty((2, count), f32),
    )
    for twin in range(2):
        errors = both[twin][-1] - target
        all_errors[twin] = errors[:, 0]
        own = slice(twin * second, None)
        errors *= f32(2 / count)
        backward(critics[own], critic_adam[1][own], critic_sizes, both[twin], errors, False)
    apply_critic_gradient(critic_adam, targets, tau, keep)
    return all_errors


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
    policy, critics, second = policy_adam[0], critic_adam[0], weight_count(critic_sizes)
    temperature = np.exp(temperature_adam[0][0])
    activations = forward(policy, policy_sizes, observations, False)
    outputs = activations[-1]
    drawn, log_probs = squash(outputs, noise)
    both = twins(critics, critic_sizes, observations, drawn)
    values = np.minimum(both[0][-1], both[1][-1]).reshape(-1)
    lower = (both[1][-1] < both[0][-1]).reshape(-1)
    errors = np.empty_like(outputs)
    for twin in range(2):
        rows = np.flatnonzero(lower == twin)  # the gradient flows only through the lower critic
        slopes = input_gradient(critics[twin * second :], critic_sizes, both[twin], rows)
        policy_errors(errors, outputs, drawn, noise, rows, slopes, temperature)
    add_imitation_errors(errors, outputs, shown, imitation)
    backward(policy, policy_adam[1], policy_sizes, activations, errors, False)
    entropy = -log_probs.mean()
    apply_policy_gradient(policy_adam, temperature_adam, entropy - target_entropy, keep)
    return np.array([-temperature * entropy - values.mean(), entropy, temperature])
