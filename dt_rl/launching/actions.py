"""Turn a run's executables into launch actions that shut down together."""

import atexit
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from launch import Action
from launch.actions import EmitEvent, ExecuteProcess, Shutdown
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess, SignalProcess
from launch_ros.actions import Node

from dt_rl.launching.plan import RVIZ, Executable, backstop_for
from dt_rl.launching.supervisor import GRACE, run_status

# Python prints a traceback for a Ctrl-C during startup, so start with these signals blocked. Our
# executables unblock them once their handlers are installed.
HOLD = ("env", "--block-signal=INT,TERM,HUP")

_under_way: set["Run"] = set()
_exit_status = 0


def exit_with(status: int) -> None:
    """Set the launch process's exit status. Launch has no API for this, and always exits 0."""
    global _exit_status
    _exit_status = _exit_status or status


@atexit.register  # at import, so that this runs after the runs' own exit handlers
def _exit() -> None:
    if _exit_status:
        logging.shutdown()
        sys.stdout.flush()
        os._exit(_exit_status)


class Run:
    """The launch actions of one run.

    With `shutdown`, the launch ends when its last run does, with the exit status of a failed run.
    """

    def __init__(
        self,
        executables: list[Executable],
        shutdown: bool,
        driver: Executable | None = None,
        remaps: Sequence[tuple[str, str]] = (),
    ) -> None:
        _under_way.add(self)
        self._shutdown, self._leader, self._first_failure = shutdown, 0, 0
        self._statuses: list[int] = []
        self._watching = ExitStack()
        self._watching.enter_context(backstop_for(executables, remaps))
        atexit.register(self._watching.close)  # a terminated launch does not wait for its processes
        self._driver = [self._process(driver, GRACE / 2, self._on_driver_exit)] if driver else []
        # Ctrl-C does not reach a process in its own session (`apart`), so send it SIGTERM sooner.
        self._running = {
            executable.name: self._process(
                executable, 1 if executable.apart else GRACE / 2, self._on_exit
            )
            for executable in executables
        }
        self.actions = [*self._driver, *self._running.values()]

    def _process(
        self,
        executable: Executable,
        until_sigterm: float,
        on_exit: Callable[[Executable, ProcessExited], list[Action]],
    ) -> ExecuteProcess:
        options = {
            "output": "screen",
            "sigterm_timeout": str(until_sigterm),
            "sigkill_timeout": str(GRACE / 2),
            "on_exit": lambda event, context: on_exit(executable, event),
        }
        command = executable.command if executable.module == RVIZ else [*HOLD, *executable.command]
        if executable.namespace is None:
            return ExecuteProcess(cmd=command, name=executable.name, **options)
        program, *arguments = command
        return Node(
            executable=program,
            arguments=arguments,
            exec_name=executable.name,
            namespace=executable.namespace,
            **options,
        )

    def _on_exit(self, executable: Executable, event: ProcessExited) -> list[Action]:
        del self._running[executable.name]
        actions = []
        if executable.leads:
            self._leader = event.returncode
        if executable.needed:
            self._first_failure = self._first_failure or event.returncode
            self._statuses.append(event.returncode)
            actions = self._end(f"{executable.name} ended")
        if not self._running:
            self._watching.close()
            status = run_status(self._leader, self._first_failure, self._statuses)
            if status and self._shutdown:
                exit_with(status)
            for driver in self._driver:
                stop = SignalProcess(
                    signal_number=signal.SIGTERM, process_matcher=matches_action(driver)
                )
                actions.append(EmitEvent(event=stop))
        return actions

    def _on_driver_exit(self, executable: Executable, event: ProcessExited) -> list[Action]:
        self._driver, self._first_failure = [], self._first_failure or event.returncode
        return self._end("the driver ended")

    def _end(self, reason: str) -> list[Action]:
        if self not in _under_way:
            return []
        _under_way.remove(self)
        if self._shutdown and not _under_way:
            return [Shutdown(reason=reason)]
        stops = (
            ShutdownProcess(process_matcher=matches_action(process))
            for process in self._running.values()
        )
        return [EmitEvent(event=stop) for stop in stops]
