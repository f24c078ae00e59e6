"""Detects whether a robot is at rest, from its positions alone.

Reported velocities cannot be trusted for this: some drivers give a bias, noise or only zeros.
"""

from collections import deque

import numpy as np

from dt_rl_env.robots.commands import Vector

WINDOW = 0.2  # seconds of states that are compared
MAX_GAP = 0.25  # seconds; a longer gap between two states discards the earlier ones
MAX_RATE = 125.0  # Hz; faster states are subsampled, to keep a control tick short


class RestDetector:
    """Compares the mean position in the newer half of a window with that in the older half."""

    def __init__(self, tolerances: Vector) -> None:
        """Set how far the two means of each axis may differ while the robot counts as at rest."""
        self._tolerances = np.array(tolerances)
        self._states: deque[tuple[float, Vector]] = deque()

    def on_state(self, position: Vector, now: float) -> None:
        """Add a measured position to the window."""
        states = self._states
        if states and now - states[-1][0] < 0.75 / MAX_RATE:
            return
        if states and now - states[-1][0] > MAX_GAP:
            states.clear()
        states.append((now, position))
        while len(states) > 2 and states[1][0] <= now - WINDOW:
            states.popleft()

    @property
    def is_still(self) -> bool:
        """Whether a whole window of states shows no motion."""
        return self._is_full and not self._shows_motion()

    def is_moving(self, now: float) -> bool:
        """Return whether a whole window of recent states shows motion."""
        return self._is_full and now - self._states[-1][0] <= MAX_GAP and self._shows_motion()

    @property
    def position(self) -> list[float]:
        """The mean of the window's newer half, which has less noise than one state."""
        return self._halves()[1].tolist()

    @property
    def _is_full(self) -> bool:
        return bool(self._states) and self._states[-1][0] - self._states[0][0] >= WINDOW

    def _shows_motion(self) -> bool:
        older, newer = self._halves()
        return bool((np.abs(newer - older) > self._tolerances).any())

    def _halves(self) -> tuple[np.ndarray, np.ndarray]:
        positions = np.array([position for _, position in self._states])
        half = max(1, len(positions) // 2)
        return positions[:half].mean(0), positions[-half:].mean(0)
