"""Signal handling, start-up checks and exit statuses for every dt_rl executable."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import Protocol

from dt_rl_core.errors import InputError, RunError, SettingError
from dt_rl_core.log import logger

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stop(Protocol):
    """A flag that tells a long job to end early."""

    @property
    def requested(self) -> bool: ...


class StopRequest:
    """A flag that Ctrl-C, SIGTERM or SIGHUP sets, so that work stops only between steps.

    Further signals have no effect: a second Ctrl-C must not interrupt the writing of a checkpoint.
    """

    def __init__(self, signals: tuple[signal.Signals, ...] = STOP_SIGNALS) -> None:
        self.requested = False
        for number in signals:
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
                signal.signal(number, self._request)
        # `dt-rl train` starts its child processes with these signals blocked.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True


class Deadline:
    """A stop flag that is set after `seconds`, or as soon as `stop` is set."""

    def __init__(self, seconds: float, stop: Stop | None = None) -> None:
        self.end, self._stop = time.monotonic() + seconds, stop

    @property
    def requested(self) -> bool:
        """Whether the time is up or `stop` is set."""
        return time.monotonic() > self.end or bool(self._stop and self._stop.requested)


@contextmanager
def quiet_start() -> Iterator[None]:
    """Let Ctrl-C end a node's executable with no traceback, during imports that precede `main`."""
    program = sys.orig_argv[-len(sys.argv)] if len(sys.orig_argv) >= len(sys.argv) > 0 else ""
    is_python_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (program.endswith(("_node", ".node")) and is_python_default and in_main_thread):
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Discard standard error during the block. PyBullet prints its build time there on import."""
    stderr, nothing = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nothing, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nothing)


def require_display() -> None:
    """Reject the `gui` setting if there is no display to open a window on."""
    if not os.environ.get("DISPLAY"):
        raise SettingError("gui", "true needs a display, and DISPLAY is not set; leave gui out")


def ros_is_from_pip() -> bool:
    """Return whether rclpy was installed as a wheel, and not as part of a ROS distribution."""
    return any(_rclpy_folder().parent.glob("ros_rclpy-*.dist-info"))


def _rclpy_folder() -> Path:
    return Path(str(getattr(find_spec("rclpy"), "origin", ""))).parent


def require_usable_ros() -> None:
    """Raise an InputError if dt_rl cannot run on this ROS. Call this before creating a node."""
    from xml.etree import ElementTree

    chosen, folder = os.environ.get("RMW_IMPLEMENTATION", ""), _rclpy_folder()
    if ros_is_from_pip() and chosen not in ("", "rmw_fastrtps_cpp"):
        raise InputError(
            f"RMW_IMPLEMENTATION is {chosen}, and the ROS that pip installs has only Fast DDS; "
            "unset it, or build dt_rl in a ROS workspace"
        )
    if not (folder / "experimental").is_dir():
        raise InputError("dt_rl needs rclpy 7.1.4 or later; upgrade ROS 2 Jazzy, and source it")
    manifests = (prefix / "share/rclpy/package.xml" for prefix in folder.parents)
    manifest = next(filter(Path.is_file, manifests), None)
    version = ElementTree.parse(manifest).findtext("version", "") if manifest else "unknown"
    if not version.startswith("7.1."):
        raise InputError(
            f"the rclpy in {folder} has version {version}, and dt_rl runs only on ROS 2 Jazzy "
            "(rclpy 7.1). Kilted and later cannot load its DDS profiles, so a run that is meant "
            "for LOCALHOST would join the network; source Jazzy, or install dt_rl with pip in a "
            "shell with no ROS sourced"
        )


def finish_loading() -> None:
    """Keep garbage collections short by excluding all existing objects from them.

    Call this before a timed loop.
    """
    gc.freeze()
    gc.set_threshold(700)  # Python's default


def run_main(job: Callable[[StopRequest], int]) -> int:
    """Run an executable's job, log any expected error, and return the exit status."""
    # Collect garbage rarely: scanning torch's objects, at import and again at exit, takes a fifth
    # of a short run's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        return job(StopRequest())
    except InputError as error:
        logger.error(str(error))
        return 2
    except (RunError, OSError) as error:
        logger.error(str(error))
        return 1
    finally:
        # Python restores the default handlers on exit, so a late signal would kill the process.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
