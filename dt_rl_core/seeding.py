"""Independent random streams, each fixed by the run's seed and an index."""

from enum import IntEnum

import numpy as np

FRESH_EPISODES = 2**48  # from this index on: past any that a run can train on


class Stream(IntEnum):
    """What a random generator is for. Each use has its own."""

    RESET = 0
    ACTING = 1
    LEARNING = 2
    JITTER = 3
    HORIZON = 4


def generator(seed: int, stream: Stream, episode: int = 0) -> np.random.Generator:
    """The generator for one use of a seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, episode)))
