"""Run a plan's executables as child processes, and make sure that all of them exit."""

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
    """Run the processes until the run ends, and return its exit status.

    The children print to `output`, or else to this process's stdout and stderr.
    """
    children = [
        (
            executable,
            subprocess.Popen(
                executable.command,
                stdout=output,
                stderr=output,
                preexec_fn=_hold_signals,
            ),
        )
        for executable in executables
    ]
    needed = [child for executable, child in children if executable.needed]
    leader = next(child for executable, child in children if executable.leads)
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
    for executable, child in children:
        if executable.needed and child.returncode < 0:
            cause = signal.Signals(-child.returncode).name
            logger.error(f"the {executable.name} process was killed by {cause}")
    return run_status(leader.returncode, first_failure, [child.returncode for child in needed])


def run_status(leader: int, first_failure: int, statuses: list[int]) -> int:
    """Combine the processes' exit statuses into the run's.

    If the leader was stopped because another process failed, that failure decides. Bad input (2)
    counts as the first failure wherever it occurs: a node that rejects its input tells the other
    node first, and so may be the second to exit.
    """
    first_failure = 2 if 2 in statuses else first_failure
    status = first_failure if leader in (1, 130) and first_failure not in (0, 130) else leader
    return status if status in (0, 2, 130) else 1


def _wait(children: list[subprocess.Popen], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(child.poll() is None for child in children) and time.monotonic() < deadline:
        time.sleep(0.02)


def _hold_signals() -> None:
    """Block the stop signals in a child process, until it has installed its handlers."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
