"""Record an evaluation as a GIF."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dt_rl_core.errors import InputError
from dt_rl_core.records import Observation, Spec, split_frames

LENGTH, FRAME = 10.0, 0.04  # seconds: a GIF's maximum length, and one frame


def with_images(scene: Any, observation: Observation, spec: Spec) -> np.ndarray:
    """Return a rendering with the images that the policy sees to its right."""
    if observation.pixels is None:
        return scene
    parts, height = [scene], len(scene)
    for image in split_frames(observation.pixels, spec.images).values():
        picture = Image.fromarray(image[..., :3] if image.shape[2] > 1 else image[..., 0])
        size = height * picture.width // picture.height, height
        parts.append(np.asarray(picture.convert("RGB").resize(size, Image.Resampling.NEAREST)))
    return np.hstack(parts)


class GifRecorder:
    """Records the first seconds of an evaluation as a GIF."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif" or not path.parent.is_dir():
            raise InputError(
                f"gif {path} must be a name that ends in .gif, in a folder that exists"
            )
        self._path, self._time = path, 0.0
        self._frames: list[Image.Image] = []

    def advance(self, seconds: float, render: Callable[[], Any]) -> None:
        """Add the frames for `seconds` of task time. A long cycle repeats its picture."""
        self._time += seconds
        missing = int(min(self._time, LENGTH) / FRAME) + 1 - len(self._frames)
        if missing:
            self._frames += [Image.fromarray(render()).quantize(64)] * missing

    def save(self) -> None:
        """Write the GIF file."""
        first, *rest = self._frames
        first.save(self._path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0)
