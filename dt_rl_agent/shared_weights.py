"""The newest policy weights, in memory that the learner's process and the acting one share."""

import mmap
import multiprocessing
import os

import numpy as np

from dt_rl_agent.policies.actors import Actor


class SharedWeights:
    """Create it before the fork; then each side calls `attach`."""

    def __init__(self) -> None:
        self._file = os.memfd_create("dt_rl_weights")
        self._lock = multiprocessing.get_context("fork").Lock()
        self.rests = np.frombuffer(mmap.mmap(-1, 8), np.int64)  # times that the learner was idle

    def attach(self, actor: Actor) -> None:
        size = 8 + actor.weights.nbytes
        os.ftruncate(self._file, size)
        memory = mmap.mmap(self._file, size)
        self._version = np.frombuffer(memory, np.int64, 1)
        self._weights = np.frombuffer(memory, np.float32, offset=8)

    def publish(self, actor: Actor) -> None:
        if self._lock.acquire(timeout=1):  # it stays taken if the other side is killed holding it
            self._weights[:], self._version[0] = actor.weights, actor.version
            self._lock.release()

    def swap_into(self, actor: Actor) -> None:
        """All of the newer weights or none, and never a wait: the next cycle will try again."""
        if self._version[0] > actor.version and self._lock.acquire(block=False):
            actor.weights[:], actor.version = self._weights, int(self._version[0])
            self._lock.release()
