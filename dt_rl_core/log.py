"""The logger for all messages to the user. Results go to standard output instead.

Outside a node, a message is printed at once. In a node it goes through a queue, to the ROS log and
to the terminal. A terminal can block a write indefinitely (Ctrl-S, ssh), and that must not stall a
robot.
"""

import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler

FLUSH_TIME = 1.0  # seconds that an exiting node waits for its queued messages


def _line(record: logging.LogRecord) -> str:
    return f"{'error: ' if record.levelno >= logging.ERROR else ''}{record.getMessage()}\n"


class _Stderr(logging.Handler):
    """A handler that prints each message to standard error at once."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal must not end the run
            print(_line(record), end="", file=sys.stderr, flush=True)


# Not from `getLogger`, so that a host program's logging configuration does not affect it.
logger = logging.Logger("dt_rl", logging.INFO)
logger.addHandler(_Stderr())


def write_to_terminal(record: logging.LogRecord) -> None:
    """Print a message without taking a lock, so that a blocked terminal blocks only the caller."""
    with suppress(OSError):
        os.write(2, _line(record).encode(errors="backslashreplace"))


@contextmanager
def queued(deliver: Callable[[logging.LogRecord], None], level: int) -> Iterator[None]:
    """Pass messages of at least `level` to `deliver` on a background thread, during the block."""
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
