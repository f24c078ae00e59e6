"""Append past observations and actions to the observation, for `history:=N`."""

from collections import deque
from dataclasses import replace

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_core.records import Floats, Spec
from dt_rl_env.spaces import MAX_SIZE


class History:
    """Stacks the observation, the N previous ones and the last N sent actions, newest first.

    An episode starts with copies of its first observation, and with neutral actions.
    """

    def __init__(self, spec: Spec, cycles: int) -> None:
        self._cycles, self._plain = cycles, spec
        low, high = (
            np.concatenate([observation_bound] * (cycles + 1) + [action_bound] * cycles)
            for observation_bound, action_bound in (
                (spec.observation_low, spec.action_low),
                (spec.observation_high, spec.action_high),
            )
        )
        if len(low) > MAX_SIZE:
            raise InputError(f"history {cycles} makes {len(low):,} observations, over {MAX_SIZE:,}")
        names = [
            f"{kind}[t-{age}]{spec.name_of(kind, index)}" if age else spec.name_of(kind, index)
            for kind, ages, size in (
                ("observation", range(cycles + 1), spec.observation_size),
                ("action", range(1, cycles + 1), spec.action_size),
            )
            for age in ages
            for index in range(size)
        ]
        self.spec = replace(
            spec,
            observation_low=low,
            observation_high=high,
            names=spec.names | {"observation": names},
        )

    def start(self, values: Floats) -> Floats:
        """Reset the history, and return an episode's first stacked observation."""
        self.sent = self._plain.neutral_action
        self._seen = deque([values] * (self._cycles + 1), self._cycles + 1)
        self._taken = deque([self.sent] * self._cycles, self._cycles)
        return np.concatenate([*self._seen, *self._taken], dtype=np.float32)

    def add(self, values: Floats) -> Floats:
        """Add a cycle's observation and the latest action, `sent`, and return the stack."""
        self._seen.appendleft(values)
        self._taken.appendleft(self.sent.clip(self._plain.action_low, self._plain.action_high))
        return np.concatenate([*self._seen, *self._taken], dtype=np.float32)
