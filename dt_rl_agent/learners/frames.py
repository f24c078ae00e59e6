"""The frames of a replay buffer. Each is in memory once, and is written to the run folder once.

A frame holds all images of one observation, as a row of uint8. Frames are numbered in the order of
their arrival, so a cycle that starts at frame n ends at frame n + 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from dt_rl_core.errors import InputError

Read = Callable[[str], np.ndarray | None]  # returns the frames that were written under a name


@dataclass
class _Stretch:
    """Consecutive frames, such as those of one episode."""

    first: int
    count: int
    name: str = ""  # of the file that holds them, once there is one


class FrameStore:
    """Frames by their number. Its state holds only those that have no file yet."""

    def __init__(self) -> None:
        self.added = 0
        self._frames: dict[int, np.ndarray] = {}
        self._stretches: list[_Stretch] = []
        self._oldest = 0

    def begin(self) -> None:
        """Start a new stretch of frames."""
        self._stretches.append(_Stretch(self.added, 0))

    def add(self, frame: np.ndarray) -> None:
        """Add a frame to the last stretch."""
        self._frames[self.added] = frame
        self.added += 1
        self._stretches[-1].count += 1

    def take(self, numbers: np.ndarray) -> np.ndarray:
        """Return these frames, one in each row."""
        return np.array([self._frames[number] for number in numbers.tolist()])

    def forget_before(self, number: int) -> None:
        """Free the frames before `number`. Keep the last stretch, which may not be on disk yet."""
        for old in range(self._oldest, oldest := min(number, self._stretches[-1].first)):
            del self._frames[old]
        self._oldest = max(self._oldest, oldest)
        while self._stretches[0].first + self._stretches[0].count <= self._oldest:
            del self._stretches[0]

    def hand_over(self, name: str) -> np.ndarray | None:
        """Return the last stretch for the caller to write as `name`; None if already written."""
        if not self._stretches or (last := self._stretches[-1]).name:
            return None
        last.name = name
        return self._kept(last)

    def state_dict(self) -> dict[str, Any]:
        """Return where each stretch is, and the frames of those that have no file."""
        stretches = [
            (stretch.first, stretch.count, stretch.name or torch.from_numpy(self._kept(stretch)))
            for stretch in self._stretches
        ]
        return {"oldest": self._oldest, "stretches": stretches}

    def load(self, state: dict[str, Any], read: Read) -> None:
        """Restore the frames from a `state_dict` and from their files."""
        self._oldest = state["oldest"]
        for first, count, source in state["stretches"]:
            name, self.added = source if isinstance(source, str) else "", first + count
            frames = read(name) if name else source.numpy().copy()
            numbers = range(max(first, self._oldest), self.added)
            if frames is None or len(frames) < len(numbers):
                raise InputError(
                    f"frames/{name}.npy is missing or damaged; restore it, or start a new run with "
                    "init_from"
                )
            self._frames |= zip(numbers, frames[len(frames) - len(numbers) :], strict=True)
            self._stretches.append(_Stretch(first, count, name))

    def _kept(self, stretch: _Stretch) -> np.ndarray:
        return self.take(np.arange(max(stretch.first, self._oldest), stretch.first + stretch.count))
