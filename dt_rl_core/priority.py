"""Give a node real-time priority, and withdraw it while the node is stuck in a busy loop.

The watcher that does this is a separate process, because a busy task may hold the GIL. Run as a
script, this file is the watcher; its arguments are the node's process id and priority.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

DRIVER = 50  # the priority of ros2_control's loop; every dt_rl priority is lower
WATCHER, GUARD, SIMULATOR, ENV, AGENT = 40, 30, 25, 20, 15
HOW_TO_ALLOW = (
    "join a group named realtime, add the line `@realtime - rtprio 99` to "
    "/etc/security/limits.conf, remove any rtprio line for your own user, and log in again"
)
LIMIT_TOO_LOW = (
    f"the rtprio limit is under {DRIVER}, so a ros2_control driver under this account gets no "
    "real-time priority. realtime_priority auto takes none either, since the nodes would delay "
    f"the driver; {HOW_TO_ALLOW}"
)
POLICY = os.SCHED_RR | os.SCHED_RESET_ON_FORK  # child processes do not inherit the priority
LOOK_EVERY = 0.1  # seconds
# A node is in a busy loop if it uses more than this share of a core over this many checks.
SPINNING, LOOKS = 0.9, 3
CALM_LOOKS = 10  # consecutive checks with no busy loop, after which the priority is restored
# µs of real-time CPU use without blocking, after which Linux kills the process
LAST_RESORT = 5_000_000


def is_allowed(level: int = WATCHER) -> bool:
    """Return whether this process may have real-time priority at this level."""
    policy, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(level))
    except OSError:
        return False
    os.sched_setscheduler(0, policy, parameters)
    return True


def would_delay_driver(robot: str) -> bool:
    """Return whether the nodes may have real-time priority while a real robot's driver may not."""
    return robot != "simulated" and is_allowed() and not is_allowed(DRIVER)


def applies(wanted: str, robot: str) -> bool:
    """Return whether a run uses the priority, given its `realtime_priority` and its `robot`."""
    declined = wanted == "false" or (wanted == "auto" and would_delay_driver(robot))
    return not declined and is_allowed()


def give(threads: Iterable[int], priority: int) -> None:
    """Give real-time priority to threads that run no user's code, and so need no watcher."""
    for thread in threads:
        with suppress(ProcessLookupError):
            os.sched_setscheduler(thread, POLICY, os.sched_param(priority))


def take(priority: int) -> None:
    """Start the watcher, which gives every thread of this process real-time priority."""
    hard = resource.getrlimit(resource.RLIMIT_RTTIME)[1]
    resource.setrlimit(resource.RLIMIT_RTTIME, (LAST_RESORT if hard < 0 else hard, hard))
    command = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(priority)]
    watcher = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    assert watcher.stdout
    with watcher.stdout as output:
        output.read()  # the watcher closes its output once it has set the priority
    watcher.returncode = 0  # the watcher outlives this process, so never wait for it


def _set(pid: int, priority: int) -> None:
    policy = POLICY if priority else os.SCHED_OTHER | os.SCHED_RESET_ON_FORK
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            if os.sched_getscheduler(int(thread.name)) != policy:
                os.sched_setscheduler(int(thread.name), policy, os.sched_param(priority))


def _watch(pid: int, priority: int) -> None:
    os.sched_setscheduler(0, POLICY, os.sched_param(WATCHER))
    clock = (~pid << 3) | 2  # Linux's clock id for the CPU time of process `pid`
    samples, calm = [(time.monotonic(), time.clock_gettime(clock))], CALM_LOOKS
    _set(pid, priority)
    os.close(1)
    while os.getppid() == pid:
        time.sleep(LOOK_EVERY)
        samples = [*samples[-LOOKS:], (time.monotonic(), time.clock_gettime(clock))]
        (then, used_then), (now, used) = samples[0], samples[-1]
        calm = 0 if used - used_then > SPINNING * max(now - then, LOOKS * LOOK_EVERY) else calm + 1
        _set(pid, priority if calm >= CALM_LOOKS else 0)


if __name__ == "__main__":
    with suppress(OSError):  # the node has ended
        _watch(*map(int, sys.argv[1:]))
