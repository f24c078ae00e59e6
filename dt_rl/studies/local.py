"""Execute runs on this machine, each in a process of its own."""

import multiprocessing
import os
import signal
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from dt_rl.launching.supervisor import GRACE
from dt_rl.studies.runs import Run, carry_out, logged_error, print_to_log
from dt_rl_core.process import STOP_SIGNALS, Stop, run_main

SLOW_IMPORTS = (
    "dt_rl_agent.trainer",
    "numba",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
)


class LocalPool:
    """Runs a study's runs as processes on this machine."""

    def __init__(self, workers: int, to_terminal: bool) -> None:
        for module in SLOW_IMPORTS:  # import these once, since each run is a fork
            import_module(module)
        self._workers, self._to_terminal = workers, to_terminal
        self._running: dict[BaseProcess, Run] = {}

    def capacity(self) -> int:
        """Return how many runs may execute at a time."""
        return self._workers

    def start(self, run: Run) -> None:
        """Start a run in a forked process."""
        arguments = (run, os.getpid(), self._to_terminal)
        process = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the run has its handlers
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._running[process] = run

    def ended(self, seconds: float) -> list[tuple[Run, str]]:
        """Wait up to `seconds`, and return newly ended runs, each with its error or ""."""
        wait([process.sentinel for process in self._running], seconds)
        ended = []
        for process, run in list(self._running.items()):
            if (status := process.exitcode) is not None:
                ended.append((run, _failure(run, status)))
                del self._running[process]
                process.close()
        return ended

    def close(self) -> None:
        """Stop the remaining runs."""
        for process in self._running:
            process.terminate()
        for process in self._running:
            process.join(2 * GRACE)
            process.kill()


def _failure(run: Run, status: int) -> str:
    if status < 0:
        return f"killed by {signal.Signals(-status).name}"
    return "" if status in (0, 130) else logged_error(run.folder) or f"exit status {status}"


class _TiedStop(NamedTuple):
    """A stop request that is also set when the sweep process dies, so no run outlives it."""

    signals: Stop
    sweep: int

    @property
    def requested(self) -> bool:
        return self.signals.requested or os.getppid() != self.sweep


def _work(run: Run, sweep: int, to_terminal: bool) -> None:
    if not to_terminal:
        print_to_log(run.folder)
    raise SystemExit(
        run_main(lambda stop: carry_out(run.settings, run.folder, _TiedStop(stop, sweep)))
    )
