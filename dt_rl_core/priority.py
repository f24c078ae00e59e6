"""Real-time priority for a node, and a watcher that takes it away from one that spins.

The watcher is a process of its own, since a task that spins may hold Python's lock. As a script,
this file is that watcher; its arguments are the node's process id and its priority.
"""

import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

DRIVER = 50  # what ros2_control asks for its own loop. All of ours are below it.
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
POLICY = os.SCHED_RR | os.SCHED_RESET_ON_FORK  # no child inherits it
LOOK_EVERY = 0.1  # seconds
SPINNING, LOOKS = 0.9, 3  # the share of a core, over that many looks
CALM_LOOKS = 10  # in a row, after which the priority is given back
LAST_RESORT = 5_000_000  # µs of spinning at priority, after which Linux kills the process


def is_allowed(level: int = WATCHER) -> bool:
    """Whether this process may have real-time priority at this level."""
    policy, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(level))
    except OSError:
        return False
    os.sched_setscheduler(0, policy, parameters)
    return True


def would_delay_driver(robot: str) -> bool:
    """Whether the nodes may have real-time priority while the real driver of `robot` may not."""
    return robot != "simulated" and is_allowed() and not is_allowed(DRIVER)


def take(priority: int) -> None:
    """For every thread of this process, from a moment on until it ends."""
    hard = resource.getrlimit(resource.RLIMIT_RTTIME)[1]
    resource.setrlimit(resource.RLIMIT_RTTIME, (LAST_RESORT if hard < 0 else hard, hard))
    words = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(priority)]
    watcher = subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True)
    assert watcher.stdout
    with watcher.stdout as said:
        said.read()  # it closes that once it is on watch
    watcher.returncode = 0  # it outlives us, so nothing waits for it


def _set(pid: int, priority: int) -> None:
    policy = POLICY if priority else os.SCHED_OTHER | os.SCHED_RESET_ON_FORK
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            if os.sched_getscheduler(int(thread.name)) != policy:
                os.sched_setscheduler(int(thread.name), policy, os.sched_param(priority))


def _watch(pid: int, priority: int) -> None:
    os.sched_setscheduler(0, POLICY, os.sched_param(WATCHER))
    clock = (~pid << 3) | 2  # Linux's name for that process's processor time
    looks, calm = [(time.monotonic(), time.clock_gettime(clock))], CALM_LOOKS
    _set(pid, priority)
    os.close(1)
    while os.getppid() == pid:
        time.sleep(LOOK_EVERY)
        looks = [*looks[-LOOKS:], (time.monotonic(), time.clock_gettime(clock))]
        (then, used_then), (now, used) = looks[0], looks[-1]
        calm = 0 if used - used_then > SPINNING * max(now - then, LOOKS * LOOK_EVERY) else calm + 1
        _set(pid, priority if calm >= CALM_LOOKS else 0)


if __name__ == "__main__":
    with suppress(OSError):  # the node has ended
        _watch(*map(int, sys.argv[1:]))
