"""Running statistics for `normalize`. They are the first layer of the run's actor."""

from typing import Any

import numpy as np

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.policies.layers import OPERATIONS
from dt_rl_core.records import UNBOUNDED, Floats, Spec

MIN_COUNT = 20  # with fewer observations, the space's bounds are used instead of the statistics
MIN_VARIANCE = 1e-8


class Moments:
    """A running mean and standard deviation."""

    def __init__(self, size: int) -> None:
        self.count, self.sums = 0, np.zeros((3, size))
        # The sums are of offsets from the first value, for numerical precision.
        self._first, self._sum, self._squares = self.sums

    def add(self, values: Any) -> None:
        """Add one sample."""
        if not self.count:
            self._first[:] = values
        offset = values - self._first
        self._sum += offset
        self._squares += offset * offset
        self.count += 1

    def add_rows(self, rows: np.ndarray) -> None:
        """Add each row as one sample."""
        if not self.count:
            self._first[:] = rows[0]
        offsets = rows - self._first
        self._sum += offsets.sum(0)
        self._squares += np.square(offsets).sum(0)
        self.count += len(rows)

    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the standard deviation."""
        offset = self._sum / self.count
        variance = np.maximum(self._squares / self.count - offset * offset, 0)
        return self._first + offset, np.sqrt(variance + MIN_VARIANCE)


class Normalizer:
    """Running statistics that normalise observations and scale rewards.

    The observation scaling changes only in `refresh`, so a batch is collected and learned from with
    the same scaling.
    """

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
        """One over the standard deviation of the discounted return."""
        return 1 / max(self._returns.estimate()[1].item(), 1e-3) if self._returns.count > 1 else 1.0

    def add(self, transition: Transition) -> None:
        """Add a transition's observation and discounted return to the statistics."""
        self._observations.add(transition.observation)
        before = 0.0 if transition.first else self._return * transition.discount
        self._return = before + transition.reward
        self._returns.add(self._return)

    def add_prior(self, cycles: PriorData) -> None:
        """Add many cycles to the statistics, with the same result as `add` for each."""
        self._observations.add_rows(cycles.observation)
        carried, returns = np.where(cycles.first, 0, cycles.discount), []
        for discount, reward in zip(carried.tolist(), cycles.reward.tolist(), strict=True):
            self._return = self._return * discount + reward
            returns.append(self._return)
        self._returns.add_rows(np.array(returns)[:, None])

    def refresh(self) -> None:
        """Update the observation shift and scale from the statistics so far."""
        if self._observations.count >= MIN_COUNT:
            self._shift[:], spread = self._observations.estimate()
            self._scale[:] = 1 / spread

    def state_dict(self) -> dict[str, Any]:
        """Return the statistics and the current scaling, for a checkpoint."""
        moments = [
            (running.count, running.sums.tolist())
            for running in (self._observations, self._returns)
        ]
        return {"in_force": self.weights.tolist(), "moments": moments, "return": self._return}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state that `state_dict` saved."""
        self.weights[:], self._return = state["in_force"], state["return"]
        for running, saved in zip(
            (self._observations, self._returns), state["moments"], strict=True
        ):
            running.count, running.sums[:] = saved
