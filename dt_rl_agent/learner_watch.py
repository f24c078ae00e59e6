"""Detect, from the agent node, a learner process that is frozen or cannot keep up."""

import time
from contextlib import suppress

import psutil

FROZEN_AFTER = 5.0  # seconds with pending work and no CPU time
DISK_PATIENCE = 60.0  # replaces FROZEN_AFTER while the process waits for a disk
STARVED_BELOW = 0.1  # the share of due updates below which the learner counts as starved
# minimum seconds and cycles over which that share is measured
WINDOW_TIME, WINDOW_CYCLES = 3.0, 100


class FreezeDetector:
    """A detector for a process that has pending work but does not run.

    A long update is not a freeze, since it uses CPU time. Neither is waiting with nothing to do.
    """

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._last: object = None
        self._needed_since: float | None = None

    def expect(self) -> None:
        """Note that the process has been given work, and so should run soon."""
        self._needed_since = self._needed_since or time.monotonic()

    def is_suspended(self) -> bool:
        """Return whether a signal has stopped the process."""
        with suppress(psutil.Error):
            return self._process.status() == psutil.STATUS_STOPPED
        return False

    def is_frozen(self) -> bool:
        """Return whether the process has had work for too long without running."""
        with suppress(psutil.Error), self._process.oneshot():  # the pipe reveals a dead process
            now = self._process.cpu_times()[:2], self._process.num_ctx_switches()
            if now != self._last:
                self._last, self._needed_since = now, None
            on_disk = self._process.status() == psutil.STATUS_DISK_SLEEP
            patience = DISK_PATIENCE if on_disk else FROZEN_AFTER
            return bool(self._needed_since and time.monotonic() > self._needed_since + patience)
        return False


class StarvationDetector:
    """A detector for a learner that is never idle, yet makes few of the updates that are due."""

    def __init__(self, cycles_per_update: float, updates: int) -> None:
        self.cycles = 0  # the cycles sent to the learner so far
        self._cycles_per_update, self._starved_cycles, self._starved_updates = (
            cycles_per_update,
            0,
            0,
        )
        self._window = (time.monotonic(), 0, updates, 0)

    def look(self, updates: int, rests: int, last: bool = False) -> str:
        """Return a warning the first time that the learner is found starved, or else "".

        `updates` and `rests` are the learner's total counts of updates and of idle waits.
        """
        since, cycles, earlier_updates, earlier_rests = self._window
        cycles, updates_made = self.cycles - cycles, updates - earlier_updates
        if rests == earlier_rests:
            enough = max(WINDOW_CYCLES, 2 * self._cycles_per_update)
            if cycles < enough or (time.monotonic() < since + WINDOW_TIME and not last):
                return ""
        self._window = (time.monotonic(), self.cycles, updates, rests)
        due = cycles / self._cycles_per_update
        if rests != earlier_rests or updates_made >= STARVED_BELOW * due:
            return ""
        first = not self._starved_cycles
        self._starved_cycles += cycles
        self._starved_updates += updates_made
        return self._warning("is") if first else ""

    def final_warning(self) -> str:
        """Return a warning if the learner was starved for over a tenth of the run, or else ""."""
        return self._warning("was") if self._starved_cycles > 0.1 * self.cycles else ""

    def _warning(self, verb: str) -> str:
        due = self._starved_cycles / self._cycles_per_update
        return (
            f"warning: the learner {verb} starved: {self._starved_updates:,} updates in "
            f"{self._starved_cycles:,} cycles, where {due:,.0f} fell due. Free a core for it, "
            "use smaller hidden_sizes or minibatch_size, or raise dt"
        )
