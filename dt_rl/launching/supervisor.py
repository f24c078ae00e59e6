"""Runs a plan's executables as child processes, and leaves none behind."""

import signal
import subprocess
import time
from contextlib import ExitStack
from typing import IO

from dt_rl.launching.plan import Executable, backstop_for
from dt_rl_core.log import logger
from dt_rl_core.process import STOP_SIGNALS, Stop

GRACE = 60.0  # seconds for a stopped node to write its checkpoint, before it is killed


def supervise(executables: list[Executable], stop: Stop, output: IO | None = None) -> int:
    """Returns the run's exit status. The children print to `output`, or else where we do."""
    children = [
        (
            each,
            subprocess.Popen(
                each.command,
                stdout=output,
                stderr=output,
                preexec_fn=_hold_signals,
            ),
        )
        for each in executables
    ]
    needed = [child for each, child in children if each.needed]
    leader = next(child for each, child in children if each.leads)
    watching = ExitStack()
    try:
        watching.enter_context(backstop_for(executables))
        while not stop.requested and all(child.poll() is None for child in needed):
            time.sleep(0.05)
        first_failure = next((child.returncode for child in needed if child.poll()), 0)
    finally:
        for _, child in children:
            child.terminate()
            child.send_signal(signal.SIGCONT)
        _wait(needed, GRACE)
        for _, child in children:
            child.kill()
            child.wait()
        watching.close()
    for each, child in children:
        if each.needed and child.returncode < 0:
            cause = signal.Signals(-child.returncode).name
            logger.error(f"the {each.name} process was killed by {cause}")
    return run_status(leader.returncode, first_failure, [child.returncode for child in needed])


def run_status(leader: int, first_failure: int, statuses: list[int]) -> int:
    """A leader that was stopped because another process failed does not hide that failure.

    A node that refuses its input tells its peer first, and so may be the second to exit.
    """
    first_failure = 2 if 2 in statuses else first_failure
    status = first_failure if leader in (1, 130) and first_failure not in (0, 130) else leader
    return status if status in (0, 2, 130) else 1


def _wait(children: list[subprocess.Popen], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(child.poll() is None for child in children) and time.monotonic() < deadline:
        time.sleep(0.02)


def _hold_signals() -> None:
    """In the child, until its own handlers are in place."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
