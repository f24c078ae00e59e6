"""Kill a node whose task hangs where Python cannot interrupt it, and report the source line.

A hook that hangs in C may hold the GIL, so the watchdog is a separate process. It shares a file
with the node, which holds the kind of hook that is running, a heartbeat counter, and faulthandler's
tracebacks.

Script arguments: the node's PID, the shared file's descriptor, the task's name, the timeouts in
seconds for a hook and for `reset`, and the task's source files.
"""

import faulthandler
import linecache
import mmap
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

HOOK, HEARTBEAT, SIZE = 0, 1, 2  # the offsets of the two shared bytes, and their count
# The values of the HOOK byte. UNINTERRUPTIBLE means that interrupting the hook has failed.
IDLE, IN_A_HOOK, IN_RESET, UNINTERRUPTIBLE = range(4)
LOOK_EVERY = 0.05  # seconds
DUMP_TIME = 0.2  # seconds for the node to write its tracebacks
DUMP = signal.SIGRTMIN + 4
DEBUGGERS = ("bdb", "pydevd", "_pydevd")
CALLER = str(Path(__file__).with_name("hooks.py"))


@contextmanager
def watchdog(task: str, files: Collection[str], patience: list[float]) -> Iterator[mmap.mmap]:
    """Watch this process during the block, and yield the shared bytes for it to update."""
    with tempfile.TemporaryFile(dir="/dev/shm", buffering=0) as shared:
        shared.write(bytes(SIZE))
        faulthandler.register(DUMP, shared)  # its handler needs no GIL
        arguments = map(str, (os.getpid(), shared.fileno(), task, *patience, *files))
        with subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, *arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[shared.fileno()],
            start_new_session=True,  # Ctrl-C does not end a hang, so the watchdog must survive it
        ) as process:
            try:
                yield mmap.mmap(shared.fileno(), SIZE)
            finally:
                process.kill()
                faulthandler.unregister(DUMP)


def _watch(pid: int, shared: int, task: str, patience: list[float], files: list[str]) -> None:
    """Kill the node once its shared bytes stay unchanged in a hook for too long.

    This counts polls instead of elapsed time, and none while the node is suspended or traced.
    """
    last, polls = b"", 0
    while os.getppid() == pid:
        time.sleep(LOOK_EVERY)
        state = os.pread(shared, SIZE, 0)
        is_stuck = state == last and state[HOOK] != IDLE and not _is_stopped(pid)
        last, polls = state, polls + 1 if is_stuck else 0
        if not polls or polls * LOOK_EVERY < (*patience, 0)[state[HOOK] - 1]:
            continue
        frames, polls = _frames(pid, shared), 0
        if not any(part.startswith(DEBUGGERS) for file, *_ in frames for part in Path(file).parts):
            hook, place = _place(frames, files)
            message = (
                f"error: {hook} of task {task} hangs{place} and cannot be interrupted, "
                "so the env node is killed; give that call a timeout\n"
            )
            writer = threading.Thread(target=os.write, args=(2, message.encode()), daemon=True)
            writer.start()
            writer.join(1)  # a terminal may block the write
            os.kill(pid, signal.SIGKILL)
            return


def _is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith(("T", "t"))


def _frames(pid: int, shared: int) -> list[tuple[str, str, str]]:
    """Return the file, line and function of each frame, innermost first, thread after thread."""
    start = os.fstat(shared).st_size
    os.kill(pid, DUMP)
    time.sleep(DUMP_TIME)
    dump = os.pread(shared, 2**20, start).decode("unicode_escape", "replace")
    return re.findall(r'File "(.*)", line (\d+) in (.*)', dump)


def _place(frames: list[tuple[str, str, str]], files: list[str]) -> tuple[str, str]:
    """Return the running hook's name, and the innermost line in the task's own files."""
    calls = (at for at, (file, _, name) in enumerate(frames) if (file, name) == (CALLER, "call"))
    inside = frames[: next(calls, 0)]
    own = [(file, int(line)) for file, line, _ in inside if file in files]
    if not own:
        return "a hook", ""
    file, line = own[0]
    return inside[-1][2], f" at {file}:{line} (`{linecache.getline(file, line).strip()}`)"


if __name__ == "__main__":
    node, descriptor, name, of_a_hook, of_reset, *sources = sys.argv[1:]
    with suppress(FileNotFoundError, ProcessLookupError):  # the node has ended meanwhile
        _watch(int(node), int(descriptor), name, [float(of_a_hook), float(of_reset)], sources)
