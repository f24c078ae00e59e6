"""From the acting side: whether the learner's process runs at all, and whether it keeps up."""

import time
from contextlib import suppress

import psutil

FROZEN_AFTER = 5.0  # seconds with work to do and no processor time
DISK_PATIENCE = 60.0  # the same, while it waits for a disk
STARVED_BELOW = 0.1  # of the updates that fall due
WINDOW_TIME, WINDOW_CYCLES = 3.0, 100  # over which that is judged, at the least


class FreezeDetector:
    """A long update is no freeze, since it takes processor time. Nor is an idle wait."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._last: object = None
        self._needed_since: float | None = None

    def expect(self) -> None:
        """It has been given something to do."""
        self._needed_since = self._needed_since or time.monotonic()

    def is_suspended(self) -> bool:
        """Whether a signal has stopped the process."""
        with suppress(psutil.Error):
            return self._process.status() == psutil.STATUS_STOPPED
        return False

    def is_frozen(self) -> bool:
        """Whether it has had work for long, and has not run."""
        with suppress(psutil.Error), self._process.oneshot():  # its death shows in its pipe
            now = self._process.cpu_times()[:2], self._process.num_ctx_switches()
            if now != self._last:
                self._last, self._needed_since = now, None
            on_disk = self._process.status() == psutil.STATUS_DISK_SLEEP
            patience = DISK_PATIENCE if on_disk else FROZEN_AFTER
            return bool(self._needed_since and time.monotonic() > self._needed_since + patience)
        return False


class StarvationDetector:
    """A learner is starved while it never rests, and yet makes few of the updates that fall due."""

    def __init__(self, cycles_per_update: float, updates: int) -> None:
        self.cycles = 0  # that it has been given
        self._cycles_per_update, self._starved_cycles, self._starved_updates = (
            cycles_per_update,
            0,
            0,
        )
        self._window = (time.monotonic(), 0, updates, 0)

    def look(self, updates: int, rests: int, last: bool = False) -> str:
        """A warning, the first time that it is found starved. Both counts are its totals."""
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
        """A warning, if it was starved for a tenth of the run."""
        return self._warning("was") if self._starved_cycles > 0.1 * self.cycles else ""

    def _warning(self, verb: str) -> str:
        due = self._starved_cycles / self._cycles_per_update
        return (
            f"warning: the learner {verb} starved: {self._starved_updates:,} updates in "
            f"{self._starved_cycles:,} cycles, where {due:,.0f} fell due. Free a core for it, "
            "use smaller hidden_sizes or minibatch_size, or raise dt. On a new install, the "
            "first update also has to compile"
        )
