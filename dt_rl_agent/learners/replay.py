"""A replay buffer that stores single cycles and samples n-step transitions."""

from typing import Any, NamedTuple

import numpy as np

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.learners.buffer import Buffer
from dt_rl_agent.learners.frames import FrameStore
from dt_rl_agent.learners.learner import require_memory
from dt_rl_core.jit import compiled, f32
from dt_rl_core.records import Floats, Source, Spec

TEACHER, PERSON = int(Source.TEACHER), int(Source.PERSON)
LONG = 10  # cycles; `skips_firsts` applies only to episodes that are longer
LEAST_DECAY = f32(1e-6)
NO_FRAMES = np.empty((0, 0), np.uint8)


class Spans(NamedTuple):
    """A batch of n-step transitions, each covering consecutive cycles of one episode."""

    observations: Floats
    actions: Floats  # of the first cycle, scaled to ±1
    rewards: Floats  # the discounted sum over the cycles
    next_observations: Floats  # after the last cycle
    discounts: Floats  # the product over the cycles
    shown: Floats  # 1 where a teacher or a person chose the action
    # The return if the reward of the cycle before the span, or of its last cycle, went on for ever.
    extrapolated: Floats
    next_extrapolated: Floats
    frames: np.ndarray  # the images of `observations`, a row for each; no rows if there are none
    next_frames: np.ndarray


class Replay(Buffer):
    """A replay buffer of unmodified cycles, which a run with another δt or reward can reuse."""

    def __init__(self, capacity: int, setting: str, spec: Spec) -> None:
        frame_bytes = capacity * spec.frame_size
        require_memory(frame_bytes, f"{setting} {capacity} in force, with its images,")
        self.frames = FrameStore() if spec.images else None
        numbers: dict[str, tuple[type, tuple[int, ...]]] = {"frame": (np.int64, ())}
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
            **numbers if spec.images else {},
        )
        self.bytes += frame_bytes

    def store(self, cycle: Transition, unit_action: Floats) -> None:
        """Add a transition, with its action scaled to ±1."""
        if self.frames and cycle.frames:
            if cycle.first:
                self.frames.begin()
                self.frames.add(cycle.frames[0])
            self.frames.add(cycle.frames[1])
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
            *[self.frames.added - 2] if self.frames else [],
        )
        if self.frames and self.added >= self.capacity:
            self.frames.forget_before(int(self.columns["frame"][self.added % self.capacity]))

    def fill(self, cycles: PriorData) -> None:
        """Fill the whole buffer with these cycles."""
        columns = cycles._asdict()
        frames = columns.pop("frames")
        if self.frames:
            columns["frame"] = np.arange(self.capacity) + np.cumsum(cycles.first) - 1
            self.frames.begin()
            for frame in frames:
                self.frames.add(frame)
        for name, rows in columns.items():
            self.columns[name][:] = rows
        self.added = self.capacity

    def sample(
        self, random: np.random.Generator, count: int, cycles: int, skips_firsts: bool = False
    ) -> Spans:
        """Sample `count` spans of `cycles` cycles; fewer where the episode or the data ends.

        With `skips_firsts`, a span that would start a long episode starts a cycle later instead.
        """
        rows, newest = random.integers(len(self), size=count), (self.added - 1) % self.capacity
        if skips_firsts:
            _skip_firsts(rows, newest, self.columns["first"])
        *numbers, lasts = _spans(rows, newest, cycles, *list(self.columns.values())[:7])
        if not self.frames:
            return Spans._make([*numbers, NO_FRAMES, NO_FRAMES])
        frames = self.columns["frame"][rows], self.columns["frame"][lasts] + 1
        return Spans._make([*numbers, *map(self.frames.take, frames)])

    def state_dict(self) -> dict[str, Any]:
        """Return the rows, and where their frames are. `FrameStore.load` restores those."""
        return super().state_dict() | ({"frames": self.frames.state_dict()} if self.frames else {})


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
) -> tuple[np.ndarray, ...]:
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
    before = (rows - 1) % len(rewards)
    extrapolated = rewards[before] / np.maximum(f32(1) - discounts[before], LEAST_DECAY)
    # An episode's first cycle has no reward before it, and its own depends on its action.
    is_known = ~firsts[rows] & (before != newest)
    extrapolated[~is_known] = extrapolated[is_known].sum() / max(is_known.sum(), 1)
    next_extrapolated = rewards[lasts] / np.maximum(f32(1) - discounts[lasts], LEAST_DECAY)
    span = observations[rows], actions[rows], sums, next_observations[lasts], products, shown
    return *span, extrapolated, next_extrapolated, lasts


@compiled
def _skip_firsts(rows: np.ndarray, newest: int, firsts: np.ndarray) -> None:
    for i, row in enumerate(rows):
        if firsts[row] and row != newest:
            later = (row + 1 + np.arange(min(LONG, (newest - row) % len(firsts)))) % len(firsts)
            rows[i] = row if firsts[later].any() else later[0]
