"""Convert between a task's Gymnasium spaces and the flat vectors that an agent uses."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from dt_rl_core.errors import InputError
from dt_rl_core.records import UNBOUNDED, Floats, Observation, Spec, split_frames
from dt_rl_core.settings.stages import Settings

MAX_SIZE = 10_000  # the most entries in an observation or an action
MIN_SIDE, MAX_SIDE = 8, 256  # pixels
MAX_FRAME = 3 * MAX_SIDE**2  # bytes in all images of an observation
# The key of the numbers, in a Gymnasium observation that also has images. Stable-Baselines3 rejects
# a key that is the name of a dict's method, such as "values".
NUMBERS = "state"
COUNTED = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class FlatSpace:
    """A space as a flat vector, ordered as by Gymnasium's `flatten`. A Discrete is one-hot.

    The images of an observation, which are its Boxes of uint8 with two or three axes, stay apart.
    """

    def __init__(self, space: Space, what: str, task: str) -> None:
        """Check and flatten a space. `what` is "observation" or "action"."""
        self._space, found = space, list(_leaves(space, ()))
        self._images = [
            (path, leaf) for path, leaf in found if what == "observation" and _is_image(leaf)
        ]
        self._numbers = [(path, leaf) for path, leaf in found if path not in dict(self._images)]
        self.images = {
            _name(path) or "image": _image_shape(leaf, task) for path, leaf in self._images
        }
        if (size := sum(map(spaces.flatdim, dict(self._images).values()))) > MAX_FRAME:
            raise InputError(
                f"task {task} has images of {size:,} bytes; the limit is {MAX_FRAME:,}"
            )
        leaves = [(_name(path), leaf) for path, leaf in self._numbers]
        for _, leaf in leaves:
            _require_supported(leaf, what, task)
        size = sum(spaces.flatdim(leaf) for _, leaf in leaves)
        if size > MAX_SIZE or not (size or self.images):
            raise InputError(f"task {task} has {size} {what}s; the limit is 1 to {MAX_SIZE:,}")
        flat: list[Any] = [Box(0, 0, (0,)), *(spaces.flatten_space(leaf) for _, leaf in leaves)]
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
        if isinstance(self._space, Box) and not self.images:
            flat = np.array(value, np.float32)
            if flat.shape != self._space.shape:
                raise ValueError(f"of shape {flat.shape}, and its space has {self._space.shape}")
            return flat if self.is_plain else flat.ravel()
        try:
            parts = (
                spaces.flatten(leaf, reduce(getitem, path, value)) for path, leaf in self._numbers
            )
            flat = np.concatenate([[], *parts]).astype(np.float32)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"that is not of its space ({type(error).__name__}: {error})"
            ) from None
        if flat.shape != self.box.shape:
            raise ValueError(f"of {flat.size} numbers, and its space has {len(self.names)}")
        return flat

    def pixels(self, value: Any) -> np.ndarray:
        """Return the images in `value` as a new row. Raise ValueError if one does not fit."""
        rows = []
        for (path, leaf), name in zip(self._images, self.images, strict=True):
            try:
                image = np.asarray(reduce(getitem, path, value))
            except (KeyError, IndexError, TypeError):
                raise ValueError(f"that lacks the image {name}") from None
            if (image.shape, image.dtype) != (leaf.shape, np.uint8):
                raise ValueError(
                    f"whose image {name} is {image.dtype} of shape {image.shape}, and its space "
                    f"has uint8 of shape {leaf.shape}"
                )
            rows.append((np.moveaxis(image, 0, 2) if _has_colours_first(leaf) else image).ravel())
        return np.concatenate(rows)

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


def _leaves(space: Space, path: tuple) -> Iterator[tuple[tuple, Any]]:
    """Yield each space that holds no others, with the keys that lead to it."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from _leaves(part, (*path, key))


def _name(path: tuple) -> str:
    return ".".join(map(str, path))


def _is_image(leaf: Space) -> bool:
    return isinstance(leaf, Box) and len(leaf.shape) > 1 and leaf.dtype == np.uint8


def _has_colours_first(image: Box) -> bool:
    return len(image.shape) == 3 and image.shape[0] <= 4 < image.shape[2]


def _image_shape(image: Box, task: str) -> list[int]:
    """Return an image's height, width and colours, or raise `InputError`."""
    shape = [*image.shape[1:], image.shape[0]] if _has_colours_first(image) else [*image.shape]
    shape += [1] * (len(shape) == 2)
    if (
        len(shape) > 3
        or shape[2] > 4
        or not MIN_SIDE <= min(shape[:2]) <= max(shape[:2]) <= MAX_SIDE
    ):
        raise InputError(
            f"task {task} has an image of shape {image.shape}; the limit is {MIN_SIDE} to "
            f"{MAX_SIDE} pixels a side, with up to 4 colours. Resize it, or make it float32 if it "
            "is no image"
        )
    return shape


def gymnasium_space(spec: Spec) -> Space:
    """Return the observation space of a Gymnasium env: a Box, or with images a Dict."""
    numbers = Box(spec.observation_low, spec.observation_high)
    images = {name: Box(0, 255, shape, np.uint8) for name, shape in spec.images.items()}
    parts: dict[str, Space] = {NUMBERS: numbers} if spec.observation_size else {}
    return spaces.Dict(parts | images) if images else numbers


def gymnasium_observation(spec: Spec, observation: Observation) -> Any:
    """Return a copy of an observation, as an element of `gymnasium_space`."""
    if observation.pixels is None:
        return observation.values.copy()
    numbers = {NUMBERS: observation.values.copy()} if spec.observation_size else {}
    return numbers | split_frames(observation.pixels.copy(), spec.images)


def _require_supported(leaf: Space, what: str, task: str) -> None:
    start = f"task {task} has {what}s in a {type(leaf).__name__}"
    if what == "action" and isinstance(leaf, COUNTED):
        raise InputError(
            f"{start}, and dt_rl learns only continuous ones; give it a Box, and choose from "
            "that in its step, or use a library for discrete actions such as Stable-Baselines3"
        )
    if not isinstance(leaf, (Box, *COUNTED)):
        raise InputError(f"{start}, which has no fixed size; give it a Box, or a Dict of them")


def require_bounds(settings: Settings, actions: Box) -> None:
    """Reject unbounded actions if the learner squashes its actions into their bounds."""
    if settings.needs_bounded_actions and np.abs([actions.low, actions.high]).max() > UNBOUNDED:
        raise InputError(
            f"{settings.algorithm} needs a finite range for each action, and those of "
            f"{settings.task} are unbounded; give its action_space real bounds, or use ppo"
        )
