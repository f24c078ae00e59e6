"""The layer types that a policy may use, each with its numpy function and its ONNX operator."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dt_rl_core.records import Floats

LAYER_NORM_EPSILON = np.float32(1e-5)  # the default in both torch and ONNX
MAX_NORMALIZED = np.float32(10)
ENCODER = "Encoder"  # the kind of the layers that follow the network's, one for each image
CHANNELS = 16  # of an encoder's convolutions
FEATURES = 3 * CHANNELS  # that an encoder gives: each channel's x and y, and then each one's mean
SHARPNESS = 2.0  # of its softmax


class Layer(NamedTuple):
    """One layer of a torch network, as plain data."""

    kind: str  # the name of its torch class
    shapes: list[list[int]]  # of its parameters, in torch's order


class Operation(NamedTuple):
    """The numpy function and the ONNX operator of a layer type."""

    compute: Callable[..., Floats]
    onnx: str  # the operator


def _linear(values: Floats, matrix: Floats, biases: Any = 0) -> Floats:
    values = matrix.dot(values)
    values += biases
    return values


def _layer_norm(values: Floats, scale: Floats, shift: Floats) -> Floats:
    centred = values - values.sum() / np.float32(len(values))
    variance = centred.dot(centred) / np.float32(len(values))
    return centred * (scale / np.sqrt(variance + LAYER_NORM_EPSILON)) + shift


def _normalize(values: Floats, shift: Floats, scale: Floats) -> Floats:
    if values.shape[-1] > (
        size := len(shift)
    ):  # the features of images follow, and stay as they are
        return np.concatenate([_normalize(values[:size], shift, scale), values[size:]])
    return np.minimum(np.maximum((values - shift) * scale, -MAX_NORMALIZED), MAX_NORMALIZED)


OPERATIONS = {
    "Normalize": Operation(_normalize, ""),  # added by `normalize`; four operators in ONNX
    "Linear": Operation(_linear, "Gemm"),
    "Tanh": Operation(np.tanh, "Tanh"),
    "ReLU": Operation(lambda values: np.maximum(values, 0), "Relu"),
    "ELU": Operation(lambda values: np.maximum(values, np.expm1(np.minimum(values, 0))), "Elu"),
    "LayerNorm": Operation(_layer_norm, "LayerNormalization"),
}


@cache
def keypoint_grid(rows: int, columns: int) -> Floats:
    """Return the x and y of each cell of a feature map, from −1 to 1, row by row."""
    x, y = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    return np.column_stack([x.ravel(), y.ravel()]).astype(np.float32)


def encode(image: np.ndarray, *parameters: Floats) -> Floats:
    """Return the features of one uint8 image, as `encoder.Encoder` with these parameters does."""
    first, first_biases, second, second_biases = parameters
    pixels = image.astype(np.float32) * np.float32(2 / 255) - 1
    hidden = np.maximum(_convolved(pixels, first, stride=first.shape[-1]) + first_biases, 0)
    maps = _convolved(hidden, second, stride=1) + second_biases
    grid, maps = keypoint_grid(*maps.shape[:2]), maps.reshape(-1, len(second))
    weights = np.exp(SHARPNESS * (maps - maps.max(0)))
    return np.concatenate([((weights / weights.sum(0)).T @ grid).ravel(), maps.mean(0)])


def _convolved(image: Floats, kernels: Floats, stride: int) -> Floats:
    windows = sliding_window_view(image, kernels.shape[2:], (0, 1))[::stride, ::stride]
    return windows.reshape(*windows.shape[:2], -1) @ kernels.reshape(len(kernels), -1).T


def parameters_of(layers: list[Layer], weights: Floats) -> list[list[Floats]]:
    """Return each layer's parameters, as views into the start of a flat weight vector."""
    views, at = [list[Floats]() for _ in layers], 0
    for layer, parameters in zip(layers, views, strict=True):
        for shape in layer.shapes:
            parameters.append(weights[at : (at := at + prod(shape))].reshape(shape))
    return views
