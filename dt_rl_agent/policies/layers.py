"""The layers that a policy's network may have, each as numpy computes it and as ONNX writes it."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dt_rl_core.records import Floats

LAYER_NORM_EPSILON = np.float32(1e-5)  # the default of torch and of ONNX alike
MAX_NORMALIZED = np.float32(10)


class Layer(NamedTuple):
    """One layer of a torch network, as plain data."""

    kind: str  # the name of its torch class
    shapes: list[list[int]]  # of its parameters, in torch's order


class Operation(NamedTuple):
    """What a kind of layer does to its input, given its parameters."""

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
    "Normalize": Operation(_normalize, ""),  # ours, with `normalize`; in ONNX it is four operators
    "Linear": Operation(_linear, "Gemm"),
    "Tanh": Operation(np.tanh, "Tanh"),
    "ReLU": Operation(lambda values: np.maximum(values, 0), "Relu"),
    "ELU": Operation(lambda values: np.maximum(values, np.expm1(np.minimum(values, 0))), "Elu"),
    "LayerNorm": Operation(_layer_norm, "LayerNormalization"),
}


def parameters_of(layers: list[Layer], weights: Floats) -> list[list[Floats]]:
    """Each layer's parameters, as views of the front of a flat vector."""
    views, at = [list[Floats]() for _ in layers], 0
    for layer, own in zip(layers, views, strict=True):
        for shape in layer.shapes:
            own.append(weights[at : (at := at + prod(shape))].reshape(shape))
    return views
