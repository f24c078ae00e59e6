"""Independent random streams, each fixed by the run's seed and an index."""

from enum import IntEnum

import numpy as np

FRESH_EPISODES = 2**48  # evaluation episodes start at this index, which training never reaches


class Stream(IntEnum):
    """The purpose of a random generator. Each purpose has an independent stream."""

    RESET = 0
    ACTING = 1
    LEARNING = 2
    JITTER = 3
    HORIZON = 4


def generator(seed: int, stream: Stream, episode: int = 0) -> np.random.Generator:
    """Return the random generator for a seed, a purpose and an episode."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, episode)))
