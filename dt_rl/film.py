"""A GIF of the first seconds of an evaluation, at the task's own speed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from dt_rl_core.errors import InputError

LENGTH, FRAME = 10.0, 0.04  # seconds


class Film:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif" or not path.parent.is_dir():
            raise InputError(
                f"gif {path} must be a name that ends in .gif, in a folder that exists"
            )
        self._path, self._time = path, 0.0
        self._frames: list[Image.Image] = []

    def advance(self, seconds: float, render: Callable[[], Any]) -> None:
        """A cycle longer than a frame shows its picture in several."""
        self._time += seconds
        missing = int(min(self._time, LENGTH) / FRAME) + 1 - len(self._frames)
        if missing:
            self._frames += [Image.fromarray(render()).quantize(64)] * missing

    def save(self) -> None:
        first, *rest = self._frames
        first.save(self._path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0)
