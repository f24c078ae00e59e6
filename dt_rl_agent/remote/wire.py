"""The messages between a run and its remote learner: JSON and raw arrays, and never a pickle.

A message is two sizes, a JSON text, and the bytes of the arrays that the text refers to. A message
with both sizes zero is a heartbeat.
"""

import hashlib
import json
import struct
from collections.abc import Callable
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dt_rl_core import __version__
from dt_rl_core.errors import RunError
from dt_rl_core.memory import free_memory

SIZES = struct.Struct("<QQ")
MAX_TEXT = 2**26  # bytes
LARGE = 2**24  # bytes of arrays, above which the free memory is checked


def version() -> str:
    """Return the release, with a hash of the learners' source, which tells two checkouts apart."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    return f"{__version__} ({source.hexdigest()[:8]})"


def encode(message: Any) -> bytes:
    """Serialise nested dicts, lists and tuples of numbers, text, arrays and tensors."""
    arrays: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            kind = "array" if isinstance(value, np.ndarray) else "tensor"
            array = value if isinstance(value, np.ndarray) else value.detach().cpu().numpy()
            arrays.append(array.tobytes())
            return {kind: [array.dtype.str, array.shape]}
        if isinstance(value, dict):
            return {"dict": [[key, plain(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": list(map(plain, value))}
        if isinstance(value, list):
            return list(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps(plain(message)).encode()
    return b"".join([SIZES.pack(len(text), sum(map(len, arrays))), text, *arrays])


def receive(read: Callable[[int], bytes]) -> Any:
    """Return the next message. `read` returns exactly as many bytes as it is asked for."""
    text_size = data_size = 0
    while not (text_size or data_size):
        text_size, data_size = SIZES.unpack(read(SIZES.size))
    if text_size > MAX_TEXT or (data_size > LARGE and data_size > free_memory() / 2):
        raise RunError(
            f"a message of {text_size + data_size:,} bytes is too large for this machine"
        )
    text, data, at = read(text_size), read(data_size), 0

    def rebuilt(tagged: dict[str, Any]) -> Any:
        nonlocal at
        ((kind, parts),) = tagged.items()
        if kind in ("dict", "tuple"):
            return dict(parts) if kind == "dict" else tuple(parts)
        dtype, shape = np.dtype(parts[0]), parts[1]
        if dtype.kind not in "biuf" or min(shape, default=0) < 0:
            raise ValueError("an array must hold numbers")
        array = np.frombuffer(data, dtype, prod(shape), at).reshape(shape).copy()
        at += array.nbytes
        return torch.from_numpy(array) if kind == "tensor" else array

    try:
        return json.loads(text, object_hook=rebuilt)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise RunError(f"a message on the learner's link is damaged: {error}") from None
