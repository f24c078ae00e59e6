"""The numba decorator for the compiled updates and collision checks."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
f32 = np.float32


def compiled(function: F, **options: bool) -> F:
    """Compile a function with numba, on its first call."""
    # Not all of fastmath: NaN and infinity must stay visible to the checks for bad numbers.
    flags = {"contract", "reassoc", "arcp", "nsz"}
    try:
        return numba.njit(cache=True, error_model="numpy", fastmath=flags, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(error_model="numpy", fastmath=flags, **options)(function)


def inlined(function: F) -> F:
    """Compile a small function into each compiled function that calls it."""
    return compiled(function, forceinline=True)
