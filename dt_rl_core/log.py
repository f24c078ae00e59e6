"""Every message for the user. Results go to standard output instead.

Outside a node, a message is printed at once. In a node it goes through a queue, to ROS's log and
to the terminal: a terminal can block a writer for ever (Ctrl-S, ssh), and must not stall a robot.
"""

import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler

FLUSH_TIME = 1.0  # seconds that a node waits for its last messages


def _line(record: logging.LogRecord) -> str:
    return f"{'error: ' if record.levelno >= logging.ERROR else ''}{record.getMessage()}\n"


class _Stderr(logging.Handler):
    """Prints each message at once."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal is no reason to lose a run
            print(_line(record), end="", file=sys.stderr, flush=True)


logger = logging.Logger("dt_rl", logging.INFO)  # outside the hierarchy that a host program sets up
logger.addHandler(_Stderr())


def write_to_terminal(record: logging.LogRecord) -> None:
    """Prints a message while holding no lock, so that a blocked terminal blocks only the caller."""
    with suppress(OSError):
        os.write(2, _line(record).encode(errors="backslashreplace"))


@contextmanager
def queued(deliver: Callable[[logging.LogRecord], None], level: int) -> Iterator[None]:
    """In the block, a thread hands each message of at least this level to `deliver`."""
    records: queue.SimpleQueue = queue.SimpleQueue()

    def forward() -> None:
        while record := records.get():
            deliver(record)

    thread = threading.Thread(target=forward, daemon=True)
    thread.start()
    before = logger.handlers
    handler = QueueHandler(records)
    handler.setLevel(level)
    logger.handlers = [handler]
    try:
        yield
    finally:
        logger.handlers = before
        records.put(None)
        thread.join(FLUSH_TIME)
