"""How every dt_rl executable takes a signal, and how it reports its end."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from dt_rl_core.errors import InputError, RunError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopRequest:
    """Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that work stops only between steps.

    Further signals change nothing: an impatient second Ctrl-C must not cut a checkpoint short.
    """

    def __init__(self, signals: tuple[signal.Signals, ...] = STOP_SIGNALS) -> None:
        self.requested = False
        for number in signals:
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
                signal.signal(number, self._request)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # `dt-rl train` held them till now

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True


def say(text: str) -> None:
    """A line for the user, beside the results on standard output."""
    with suppress(OSError):  # a closed terminal is no reason to lose a run
        print(text, file=sys.stderr, flush=True)


def run_main(job: Callable[[StopRequest], int]) -> int:
    """Runs an executable's job, and returns its exit status."""
    try:
        return job(StopRequest())
    except InputError as error:
        say(f"error: {error}")
        return 2
    except (RunError, OSError) as error:
        say(f"error: {error}")
        return 1
    finally:
        # Python restores the default handlers as it exits; a late signal would then kill it.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
