"""Experience in preallocated arrays."""

from math import prod
from typing import Any

import numpy as np
import torch

from dt_rl_agent.learners.learner import require_memory


class Buffer:
    """Rows with named columns. Once it is full, a new row takes the oldest one's place."""

    def __init__(
        self, capacity: int, setting: str, **columns: tuple[type, tuple[int, ...]]
    ) -> None:
        """Each column is (dtype, shape of one entry); `setting` names the capacity to the user."""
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
        """Adds a row: a value for each column, in their order."""
        at = self.added % self.capacity
        for column, value in zip(self.columns.values(), row, strict=True):
            column[at] = value
        self.added += 1

    def clear(self) -> None:
        """Drops every row."""
        self.added = 0

    def state_dict(self) -> dict[str, Any]:
        """Views of the filled part: saving makes no copy."""
        views = {name: torch.from_numpy(rows[: len(self)]) for name, rows in self.columns.items()}
        return views | {"added": self.added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up saved rows."""
        self.added = state["added"]
        for name, column in self.columns.items():
            column[: len(self)] = state[name].numpy()
