"""Call a task's hooks. One that raises or hangs ends the run, and the error names its line."""

import inspect
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Any

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import shortened
from dt_rl_env.tasks.task import RobotTask
from dt_rl_env.tasks.watchdog import (
    DEBUGGERS,
    HEARTBEAT,
    HOOK,
    IDLE,
    IN_A_HOOK,
    IN_RESET,
    LOOK_EVERY,
    SIZE,
    UNINTERRUPTIBLE,
    watchdog,
)

HANGS_AFTER = 10.0  # seconds in one hook
HANGS_ON_A_DRIVER = 1.0  # seconds in a hook that blocks a driver's control loop
INTERRUPT = signal.SIGRTMIN + 3  # a signal that no library is likely to use
LAST_CHANCE = 1.0  # further seconds until a node is killed, if its hook cannot be interrupted


class _Interrupted(BaseException):
    """Raised inside a hook that hangs. The hook's own `except Exception` does not catch it."""


class HookCaller:
    """Creates a task, calls its hooks, and interrupts a hook that hangs."""

    owns_process = False  # set by a node, which may then be killed if a hook cannot be interrupted

    def __init__(self, name: str, kind: type[RobotTask], create: Callable[[], RobotTask]) -> None:
        self.hang = ""  # the error message, once a hook has hung
        self._name = name
        self._files = {_file_of(base) for base in kind.__mro__} - {_file_of(RobotTask)}
        self._running: tuple[str, int] | None = None  # the hook, and its thread
        self._closed, self._watching = threading.Event(), ExitStack()
        self._shared: Any = bytearray(SIZE)  # the state shared with the watchdog, once it runs
        try:
            self.task = create()
        except InputError:
            raise
        except Exception as error:
            raise InputError(self._failure("__init__", error)) from error

    def watch(self, on_a_driver: bool) -> None:
        """Start interrupting hooks that hang, until `close` is called."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(INTERRUPT, _interrupt)
        if self.owns_process:
            limits = HANGS_ON_A_DRIVER if on_a_driver else HANGS_AFTER, HANGS_AFTER
            patience = [limit + LAST_CHANCE for limit in limits]
            self._shared = self._watching.enter_context(watchdog(self._name, self._files, patience))
        threading.Thread(target=self._watch, args=(on_a_driver,), daemon=True).start()

    def close(self) -> None:
        """Stop watching for hooks that hang."""
        self._closed.set()
        self._watching.close()

    def call(self, hook: str, *arguments: Any, then: Callable[[Any], Any] | None = None) -> Any:
        """Call a hook, and return its result after passing it through `then`.

        `then` rejects a result by raising ValueError or TypeError.
        """
        try:
            self._running = hook, threading.get_ident()
            self._shared[HOOK] = IN_RESET if hook == "reset" else IN_A_HOOK
            result = getattr(self.task, hook)(*arguments)
        except _Interrupted:
            raise RunError(self.hang) from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(self._failure(hook, error)) from error
        finally:
            self._running, self._shared[HOOK] = None, IDLE
        try:
            return then(result) if then else result
        except (ValueError, TypeError, OverflowError) as error:
            code = getattr(inspect.unwrap(getattr(self.task, hook)), "__code__", None)
            place = f", at {code.co_filename}:{code.co_firstlineno}," if code else ""
            raise RunError(
                f"{hook} of task {self._name}{place} returned {shortened(repr(result))}: {error}"
            ) from None

    def _failure(self, hook: str, error: BaseException) -> str:
        line = self._line(traceback.extract_tb(error.__traceback__))
        return f"{hook} of task {self._name} failed{line} with {type(error).__name__}: {error}"

    def _line(self, stack: Iterable[traceback.FrameSummary]) -> str:
        """Describe the stack's innermost line in the task's own files, or return ""."""
        own = [frame for frame in stack if frame.filename in self._files]
        return f" at {own[-1].filename}:{own[-1].lineno} (`{own[-1].line}`)" if own else ""

    def _watch(self, on_a_driver: bool) -> None:
        """Interrupt a hook that hangs, and signal to the watchdog that Python is still running.

        This counts polls instead of elapsed time, so a suspended process is not mistaken for a
        hang.
        """
        last, polls = None, 0
        while not self._closed.wait(LOOK_EVERY):
            running = self._running
            last, polls = running, polls + 1 if running is last else 0
            self._shared[HEARTBEAT] = (self._shared[HEARTBEAT] + 1) % 256
            if not (running and polls and (frame := sys._current_frames().get(running[1]))):
                continue
            if _in_a_debugger(frame):
                polls = 0
                continue
            hook, thread = running
            urgent = on_a_driver and hook != "reset"
            limit = HANGS_ON_A_DRIVER if urgent else HANGS_AFTER
            place = f"{hook} of task {self._name}", self._line(traceback.extract_stack(frame))
            if urgent and polls == 1:
                logger.warning("env: {} holds up the control loop{}".format(*place))
            if polls == round(limit / LOOK_EVERY):
                self.hang = "{} hangs{}: it has not returned in {:g} s".format(*place, limit)
                if thread == threading.main_thread().ident:
                    signal.pthread_kill(thread, INTERRUPT)
            elif polls == round((limit + LAST_CHANCE) / LOOK_EVERY):
                if self.owns_process and thread == threading.main_thread().ident:
                    self._shared[HOOK] = UNINTERRUPTIBLE
                    return
                logger.error(f"{self.hang}, and cannot be interrupted")


def _interrupt(number: int, frame: FrameType | None) -> None:
    callers = traceback.walk_stack(frame.f_back) if frame and frame.f_back else ()
    in_a_hook = any(caller.f_code is HookCaller.call.__code__ for caller, _ in callers)
    if in_a_hook:
        raise _Interrupted


def _in_a_debugger(frame: FrameType) -> bool:
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    return any(name.startswith(DEBUGGERS) for name in modules)


def _file_of(kind: type) -> str:
    with suppress(TypeError, OSError):
        return inspect.getfile(kind)
    return ""
