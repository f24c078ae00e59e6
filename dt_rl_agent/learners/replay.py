"""A replay buffer that stores single cycles and samples n-step transitions."""

from typing import NamedTuple

import numpy as np

from dt_rl_agent.experience import Transition
from dt_rl_agent.learners.buffer import Buffer
from dt_rl_core.jit import compiled
from dt_rl_core.records import Floats, Source, Spec

TEACHER, PERSON = int(Source.TEACHER), int(Source.PERSON)


class Spans(NamedTuple):
    """A batch of n-step transitions, each covering consecutive cycles of one episode."""

    observations: Floats
    actions: Floats  # of the first cycle, scaled to ±1
    rewards: Floats  # the discounted sum over the cycles
    next_observations: Floats  # after the last cycle
    discounts: Floats  # the product over the cycles
    shown: Floats  # 1 where a teacher or a person chose the action


class Replay(Buffer):
    """A replay buffer of unmodified cycles, which a run with another δt or reward can reuse."""

    def __init__(self, capacity: int, setting: str, spec: Spec) -> None:
        super().__init__(
            capacity,
            setting,
            observation=(np.float32, (spec.observation_size,)),
            action=(np.float32, (spec.action_size,)),
            reward=(np.float32, ()),
            next_observation=(np.float32, (spec.observation_size,)),
            discount=(np.float32, ()),
            source=(np.int8, ()),
            first=(np.bool_, ()),
            episode=(np.int64, ()),
            env_steps=(np.int32, ()),
        )

    def store(self, cycle: Transition, unit_action: Floats) -> None:
        """Add a transition, with its action scaled to ±1."""
        self.add(
            cycle.observation,
            unit_action,
            cycle.reward,
            cycle.next_observation,
            cycle.discount,
            cycle.action.source,
            cycle.first,
            cycle.episode,
            cycle.env_steps,
        )

    def fill(self, columns: dict[str, np.ndarray]) -> None:
        """Fill the whole buffer from these columns."""
        for name, rows in columns.items():
            self.columns[name][:] = rows
        self.added = self.capacity

    def sample(self, random: np.random.Generator, count: int, cycles: int) -> Spans:
        """Sample `count` spans of `cycles` cycles; fewer where the episode or the data ends."""
        rows, newest = random.integers(len(self), size=count), (self.added - 1) % self.capacity
        return Spans(*_spans(rows, newest, cycles, *list(self.columns.values())[:7]))


@compiled
def _spans(
    rows: np.ndarray,
    newest: int,
    cycles: int,
    observations: Floats,
    actions: Floats,
    rewards: Floats,
    next_observations: Floats,
    discounts: Floats,
    sources: np.ndarray,
    firsts: np.ndarray,
) -> tuple[Floats, ...]:
    sums, products, lasts = rewards[rows], discounts[rows], rows.copy()
    for i in range(len(rows)):
        for _ in range(cycles - 1):
            following = (lasts[i] + 1) % len(rewards)
            if lasts[i] == newest or firsts[following]:
                break
            sums[i] += products[i] * rewards[following]
            products[i] *= discounts[following]
            lasts[i] = following
    shown = ((sources[rows] == TEACHER) | (sources[rows] == PERSON)).astype(np.float32)
    return observations[rows], actions[rows], sums, next_observations[lasts], products, shown
