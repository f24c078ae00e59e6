"""A node ends quietly on an early Ctrl-C, and ends with a reason when its task hangs in C."""

import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import wait_for

HANGS = """
import ctypes, time
from pathlib import Path
from dt_rl_env.tasks import hooks
from dt_rl_env.tasks.point import Point

hooks.HANGS_AFTER, hooks.LAST_CHANCE = 0.5, 0.5

def deadlock(library):
    mutex = ctypes.create_string_buffer(64)
    library.pthread_mutex_lock(mutex), library.pthread_mutex_lock(mutex)

class Hangs(Point):
    def {hook}(self, *arguments):
        {line}
        return super().{hook}(*arguments)
"""
WITH_THE_GIL, WITHOUT_IT = "deadlock(ctypes.PyDLL(None))", "deadlock(ctypes.CDLL(None))"


def test_a_hook_that_holds_the_gil_ends_the_run_and_is_named(start):
    in_the_env_node = f"hooks.HookCaller.owns_process and {WITH_THE_GIL}"
    Path("hangs.py").write_text(HANGS.format(hook="reset", line=in_the_env_node))
    run = start("dt_rl", "train", "task:=hangs:Hangs", "mode:=realtime", "output:=run")
    assert run.ends() == 1
    assert f"reset of task hangs:Hangs hangs at {Path.cwd()}/hangs.py:11 (`lib" in run.output


def in_a_node(start, line):
    """Call the hook `ready`, watched as in an env node."""
    Path("hangs.py").write_text(HANGS.format(hook="ready", line=line))
    script = (
        "import hangs; from dt_rl_core.settings.validation import validate;"
        "from dt_rl_env.loading import make_runner; hangs.hooks.HookCaller.owns_process = True;"
        "runner = make_runner(validate({'task': 'hangs:Hangs'})); runner.watch(False);"
        "runner.call('ready', None); runner.close()"
    )
    return start(Path(sys.executable), "-c", script)


def test_so_does_a_hook_that_has_let_go_of_the_gil_and_takes_no_signal(start):
    process = in_a_node(start, WITHOUT_IT)
    assert process.ends() == -signal.SIGKILL and "ready of task hangs:Hangs hangs" in process.output


def test_a_node_that_is_suspended_in_a_hook_has_not_hung(start):
    process = in_a_node(start, "import os; os.kill(os.getpid(), 19)")
    wait_for(lambda: psutil.Process(process.popen.pid).status() == "stopped")
    time.sleep(1.5)  # longer than the task's limit and its last chance
    process.popen.send_signal(signal.SIGCONT)
    assert process.ends() == 0 and "hangs" not in process.output


@pytest.mark.parametrize("module", ["dt_rl_env.node", "dt_rl_env.guard_node"])
def test_ctrl_c_during_a_nodes_imports_leaves_no_traceback(start, namespace, module):
    node = start(module, "--ros-args", "-r", f"__ns:={namespace}")
    wait_for(lambda: "numpy" in Path(f"/proc/{node.popen.pid}/maps").read_text())
    node.signal_all(signal.SIGINT)
    assert node.ends() in (0, 130, -signal.SIGINT)
