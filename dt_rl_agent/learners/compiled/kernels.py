"""Forward and backward passes and Adam on flat vectors, for the compiled updates."""

from typing import Any

import numpy as np

from dt_rl_agent.learners.adam import BETA1, BETA2, EPSILON
from dt_rl_agent.learners.compiled.products import NO_FLOOR, linear, multiply, product
from dt_rl_core.jit import compiled, f32
from dt_rl_core.records import Floats


@compiled
def tanh_in_place(values: Floats) -> None:
    """Apply tanh in place, with an error under 3e-7.

    libm's tanh does not vectorise, and would take half of an update's time. Here t = p/q is
    Lambert's continued fraction for tanh(x/2), and tanh x = 2t / (1 + t²).
    """
    for i in range(len(values)):
        x = f32(0.5) * values[i]
        x = f32(4.5) if x > f32(4.5) else f32(-4.5) if x < f32(-4.5) else x
        s = x * x
        p = x * (f32(135135) + s * (f32(17325) + s * (f32(378) + s)))
        q = f32(135135) + s * (f32(62370) + s * (f32(3150) + s * f32(28)))
        values[i] = f32(2) * p * q / (p * p + q * q)


@compiled
def weight_count(sizes: np.ndarray) -> int:
    """Return the number of weights and biases in a network with these layer sizes."""
    return ((sizes[:-1] + 1) * sizes[1:]).sum()


@compiled
def forward(weights: Floats, sizes: np.ndarray, inputs: Floats, tanh: bool) -> list[Floats]:
    """Return the inputs, then each layer's outputs. Hidden layers use tanh, or else ReLU."""
    activations, at = [inputs], 0
    for layer in range(1, len(sizes)):
        width, fan_in = sizes[layer], sizes[layer - 1]
        matrix = weights[at : at + width * fan_in].reshape(width, fan_in)
        at += width * (fan_in + 1)
        hidden = layer < len(sizes) - 1
        floor = f32(0) if hidden and not tanh else NO_FLOOR
        outputs = linear(activations[-1], matrix, weights[at - width : at], floor)
        if hidden and tanh:
            tanh_in_place(outputs.reshape(-1))
        activations.append(outputs)
    return activations


@compiled
def through_activation(errors: Floats, outputs: Floats, tanh: bool) -> None:
    """Backpropagate `errors` through a hidden layer's activation function, in place."""
    flat_errors, flat = errors.reshape(-1), outputs.reshape(-1)
    if tanh:
        for i in range(len(flat)):
            flat_errors[i] *= f32(1) - flat[i] * flat[i]
    else:
        for i in range(len(flat)):
            flat_errors[i] *= f32(flat[i] > 0)


@compiled
def backward(
    weights: Floats,
    gradient: Floats,
    sizes: np.ndarray,
    activations: list[Floats],
    errors: Floats,
    tanh: bool,
) -> None:
    """Write the gradient of the weights, given `errors`, the gradient at the outputs."""
    end = weight_count(sizes)
    for layer in range(len(sizes) - 1, 0, -1):
        width, fan_in = sizes[layer], sizes[layer - 1]
        biases = gradient[end - width : end]
        biases[:] = 0
        for row in errors:
            for unit in range(width):
                biases[unit] += row[unit]
        end -= width * (fan_in + 1)
        matrix = slice(end, end + width * fan_in)
        multiply(errors.T, activations[layer - 1], gradient[matrix].reshape(width, fan_in))
        if layer > 1:
            errors = product(errors, weights[matrix].reshape(width, fan_in))
            through_activation(errors, activations[layer - 1], tanh)


@compiled
def input_gradient(
    weights: Floats, sizes: np.ndarray, activations: list[Floats], rows: np.ndarray
) -> Floats:
    """Return the gradient of a ReLU network's scalar output at its inputs, for the given rows."""
    end, errors = weight_count(sizes), np.ones((len(rows), 1), f32)
    for layer in range(len(sizes) - 1, 0, -1):
        width, fan_in = sizes[layer], sizes[layer - 1]
        end -= width * (fan_in + 1)
        errors = product(errors, weights[end : end + width * fan_in].reshape(width, fan_in))
        if layer > 1:
            for i, row in enumerate(rows):
                through_activation(errors[i], activations[layer - 1][row], False)
    return errors


@compiled
def adam_step(state: tuple[Any, ...]) -> None:
    """Take one Adam step, in place, on the state from `Adam.arrays()`."""
    weights, gradient, mean, square, steps, learning_rate = state
    steps[0] += 1
    step_size = f32(learning_rate / (1 - BETA1 ** float(steps[0])))
    unbias = f32((1 - BETA2 ** float(steps[0])) ** -0.5)
    for i in range(len(weights)):
        m = f32(BETA1) * mean[i] + f32(1 - BETA1) * gradient[i]
        v = f32(BETA2) * square[i] + f32(1 - BETA2) * gradient[i] * gradient[i]
        weights[i] -= step_size * m / (np.sqrt(v) * unbias + f32(EPSILON))
        # A dead unit's moments would decay into denormals, which are slow on many processors.
        mean[i] = f32(0) if abs(m) < f32(1e-30) else m
        square[i] = f32(0) if v < f32(1e-30) else v
