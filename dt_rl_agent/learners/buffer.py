"""A buffer that stores experience in preallocated arrays."""

from math import prod
from typing import Any

import numpy as np
import torch

from dt_rl_agent.learners.learner import require_memory


class Buffer:
    """A ring buffer with named columns. Once it is full, a new row replaces the oldest."""

    def __init__(
        self, capacity: int, setting: str, **columns: tuple[type, tuple[int, ...]]
    ) -> None:
        """Allocate the columns, each given as (dtype, shape of one entry).

        `setting` names the capacity in the error that is raised if memory is short.
        """
        row = sum(np.dtype(dtype).itemsize * prod(shape) for dtype, shape in columns.values())
        self.bytes = capacity * row
        require_memory(self.bytes, f"{setting} {capacity} in force")
        self.capacity, self.added = capacity, 0
        self.columns: dict[str, np.ndarray] = {
            name: np.zeros((capacity, *shape), dtype) for name, (dtype, shape) in columns.items()
        }

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, *row: Any) -> None:
        """Add a row, given as one value per column, in column order."""
        at = self.added % self.capacity
        for column, value in zip(self.columns.values(), row, strict=True):
            column[at] = value
        self.added += 1

    def clear(self) -> None:
        """Drop every row."""
        self.added = 0

    def state_dict(self) -> dict[str, Any]:
        """Return views of the filled rows, so that saving makes no copy."""
        views = {name: torch.from_numpy(rows[: len(self)]) for name, rows in self.columns.items()}
        return views | {"added": self.added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the rows that `state_dict` saved."""
        self.added = state["added"]
        for name, column in self.columns.items():
            column[: len(self)] = state[name].numpy()
