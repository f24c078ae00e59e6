"""Convert between a task's Gymnasium spaces and the flat vectors that an agent uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from dt_rl_core.errors import InputError
from dt_rl_core.records import UNBOUNDED, Floats
from dt_rl_core.settings.stages import Settings

MAX_SIZE = 10_000  # the most entries in an observation or an action
COUNTED = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class FlatSpace:
    """A space as a flat vector, ordered as by Gymnasium's `flatten`. A Discrete is one-hot."""

    def __init__(self, space: Space, what: str, task: str) -> None:
        """Check and flatten a space. `what` is "observation" or "action"."""
        self._space, leaves = space, list(_leaves(space, ""))
        for _, leaf in leaves:
            _require_supported(leaf, what, task)
        if not 1 <= (size := sum(spaces.flatdim(leaf) for _, leaf in leaves)) <= MAX_SIZE:
            raise InputError(f"task {task} has {size} {what}s; the limit is 1 to {MAX_SIZE:,}")
        flat: list[Any] = [spaces.flatten_space(leaf) for _, leaf in leaves]
        with np.errstate(over="ignore"):
            low, high = (
                np.concatenate([getattr(box, side) for box in flat]).astype(np.float32)
                for side in ("low", "high")
            )
        self.box = Box(low, high)
        self.is_plain = isinstance(space, Box) and len(space.shape) == 1
        self.names = [
            name + (str(list(index)) if index else "")
            for name, leaf in leaves
            for index in np.ndindex(
                leaf.shape if isinstance(leaf, Box) else (spaces.flatdim(leaf),)
            )
        ]

    def flatten(self, value: Any) -> Floats:
        """Return `value` as a new flat vector. Raise ValueError if it does not fit the space."""
        if isinstance(self._space, Box):
            flat = np.array(value, np.float32)
            if flat.shape != self._space.shape:
                raise ValueError(f"of shape {flat.shape}, and its space has {self._space.shape}")
            return flat if self.is_plain else flat.ravel()
        try:
            flat = np.array(spaces.flatten(self._space, value), np.float32)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"that is not of its space ({type(error).__name__}: {error})"
            ) from None
        if flat.shape != self.box.shape:
            raise ValueError(f"of {flat.size} numbers, and its space has {len(self.names)}")
        return flat

    def unflatten(self, vector: np.ndarray) -> Any:
        """Convert a flat action to the space's own structure, clipped to its bounds."""
        return _shaped(self._space, vector)


def _shaped(space: Any, vector: np.ndarray) -> Any:
    if isinstance(space, Box):
        values = vector.reshape(space.shape)
        values = values if space.low.dtype.kind == "f" else values.round()
        return np.asarray(np.minimum(np.maximum(values, space.low), space.high), space.dtype)
    is_dict = isinstance(space, spaces.Dict)
    inner = list(space.values() if is_dict else space)
    pieces = np.split(vector, np.cumsum([spaces.flatdim(subspace) for subspace in inner])[:-1])
    parts = tuple(map(_shaped, inner, pieces))
    return dict(zip(space, parts, strict=True)) if is_dict else parts


def _leaves(space: Space, name: str) -> Iterator[tuple[str, Space]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield name, space
        return
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from _leaves(part, f"{name}.{key}" if name else str(key))


def _require_supported(leaf: Space, what: str, task: str) -> None:
    start = f"task {task} has {what}s in a {type(leaf).__name__}"
    if what == "action" and isinstance(leaf, COUNTED):
        raise InputError(
            f"{start}, and dt_rl learns only continuous ones; give it a Box, and choose from "
            "that in its step, or use a library for discrete actions such as Stable-Baselines3"
        )
    if not isinstance(leaf, (Box, *COUNTED)):
        raise InputError(f"{start}, which has no fixed size; give it a Box, or a Dict of them")
    if isinstance(leaf, Box) and len(leaf.shape) > 1 and leaf.dtype == np.uint8:
        raise InputError(
            f"{start}{leaf.shape} of bytes, which looks like an image, and dt_rl has no networks "
            "for images; observe features of it, or use Stable-Baselines3's CnnPolicy"
        )


def require_bounds(settings: Settings, actions: Box) -> None:
    """Reject unbounded actions if the learner squashes its actions into their bounds."""
    if settings.needs_bounded_actions and np.abs([actions.low, actions.high]).max() > UNBOUNDED:
        raise InputError(
            f"{settings.algorithm} needs a finite range for each action, and those of "
            f"{settings.task} are unbounded; give its action_space real bounds, or use ppo"
        )
