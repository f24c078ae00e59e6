"""Running statistics for `normalize`. They are the first layer of the run's actor."""

from typing import Any

import numpy as np

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.policies.layers import OPERATIONS
from dt_rl_core.records import UNBOUNDED, Floats, Spec

MIN_COUNT = 20  # observations before which the space's bounds stand in for the statistics
MIN_VARIANCE = 1e-8


class Moments:
    """The mean and the standard deviation of all that it has been given."""

    def __init__(self, size: int) -> None:
        self.count, self.sums = 0, np.zeros((3, size))
        self._first, self._sum, self._squares = self.sums  # around the first value, for precision

    def add(self, values: Any) -> None:
        """Takes in one value."""
        if not self.count:
            self._first[:] = values
        offset = values - self._first
        self._sum += offset
        self._squares += offset * offset
        self.count += 1

    def add_rows(self, rows: np.ndarray) -> None:
        """Takes in one value from each row."""
        if not self.count:
            self._first[:] = rows[0]
        offsets = rows - self._first
        self._sum += offsets.sum(0)
        self._squares += np.square(offsets).sum(0)
        self.count += len(rows)

    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the standard deviation."""
        offset = self._sum / self.count
        variance = np.maximum(self._squares / self.count - offset * offset, 0)
        return self._first + offset, np.sqrt(variance + MIN_VARIANCE)


class Normalizer:
    """`shift` and `scale` change only in `refresh`, so a batch is acted and learned alike."""

    def __init__(self, spec: Spec) -> None:
        low, high = spec.observation_low.astype(float), spec.observation_high.astype(float)
        known = (np.maximum(-low, high) < UNBOUNDED) & (low < high)
        low, high = np.where(known, low, -1), np.where(known, high, 1)
        self.weights = np.concatenate([(high + low) / 2, 2 / (high - low)], dtype=np.float32)
        self._shift, self._scale = self.weights.reshape(2, -1)
        self._observations, self._returns = Moments(spec.observation_size), Moments(1)
        self._return = 0.0

    def __call__(self, observations: Floats) -> Floats:
        return OPERATIONS["Normalize"].compute(observations, self._shift, self._scale)

    @property
    def reward_scale(self) -> float:
        """One over the spread of the discounted return."""
        return 1 / max(self._returns.estimate()[1].item(), 1e-3) if self._returns.count > 1 else 1.0

    def add(self, transition: Transition) -> None:
        """Counts a cycle."""
        self._observations.add(transition.observation)
        before = 0.0 if transition.first else self._return * transition.discount
        self._return = before + transition.reward
        self._returns.add(self._return)

    def add_prior(self, cycles: PriorData) -> None:
        """Counts many cycles, as `add` would one by one."""
        self._observations.add_rows(cycles.observation)
        carried, returns = np.where(cycles.first, 0, cycles.discount), []
        for discount, reward in zip(carried.tolist(), cycles.reward.tolist(), strict=True):
            self._return = self._return * discount + reward
            returns.append(self._return)
        self._returns.add_rows(np.array(returns)[:, None])

    def refresh(self) -> None:
        """Puts the statistics so far in force."""
        if self._observations.count >= MIN_COUNT:
            self._shift[:], spread = self._observations.estimate()
            self._scale[:] = 1 / spread

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint."""
        moments = [(each.count, each.sums.tolist()) for each in (self._observations, self._returns)]
        return {"in_force": self.weights.tolist(), "moments": moments, "return": self._return}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up a checkpoint's."""
        self.weights[:], self._return = state["in_force"], state["return"]
        for each, saved in zip((self._observations, self._returns), state["moments"], strict=True):
            each.count, each.sums[:] = saved
