"""The noise around a policy's mean, at scale 1. Each action dimension is drawn by itself."""

from collections.abc import Callable
from math import log, log1p, pi

import numpy as np

from dt_rl_core.records import Floats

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
