"""The layer types that a policy may use, each with its numpy function and its ONNX operator."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dt_rl_core.records import Floats

LAYER_NORM_EPSILON = np.float32(1e-5)  # the default in both torch and ONNX
MAX_NORMALIZED = np.float32(10)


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
    return np.minimum(np.maximum((values - shift) * scale, -MAX_NORMALIZED), MAX_NORMALIZED)


OPERATIONS = {
    "Normalize": Operation(_normalize, ""),  # added by `normalize`; four operators in ONNX
    "Linear": Operation(_linear, "Gemm"),
    "Tanh": Operation(np.tanh, "Tanh"),
    "ReLU": Operation(lambda values: np.maximum(values, 0), "Relu"),
    "ELU": Operation(lambda values: np.maximum(values, np.expm1(np.minimum(values, 0))), "Elu"),
    "LayerNorm": Operation(_layer_norm, "LayerNormalization"),
}


def parameters_of(layers: list[Layer], weights: Floats) -> list[list[Floats]]:
    """Return each layer's parameters, as views into the start of a flat weight vector."""
    views, at = [list[Floats]() for _ in layers], 0
    for layer, parameters in zip(layers, views, strict=True):
        for shape in layer.shapes:
            parameters.append(weights[at : (at := at + prod(shape))].reshape(shape))
    return views
