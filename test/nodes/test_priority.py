"""Real-time priority: who gets it, who never does, and who loses it."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from dt_rl_core import priority
from robot_rig import MODULES, Probe, deployed, pushing_touch
from support import summary, wait_for

pytestmark = pytest.mark.skipif(not priority.is_allowed(), reason=priority.HOW_TO_ALLOW)

SPINS = """
from pathlib import Path
import touch
class Spins(touch.Touch):
    def reward(self, state, seconds):
        return sum(range(10**14)) if Path("now").exists() else 0.0
"""


def level(process):
    return os.sched_getparam(process.pid).sched_priority


@pytest.mark.parametrize("wanted", ["auto", "false"])
def test_the_nodes_take_it_and_the_learner_and_the_recorder_do_not(
    start, node, namespace, examples, wanted
):
    given = (f"namespace:={namespace}", "record:=true", f"realtime_priority:={wanted}")
    run = start(*pushing_touch("run"), *given)
    Probe(node).get_moving(0.49)
    nodes = [run.child(MODULES[name]) for name in ("agent", "env", "guard")]
    wait_for(lambda: list(map(level, nodes)) == ([15, 20, 30] if wanted == "auto" else [0] * 3))
    threads = {thread.id for thread in psutil.Process(run.popen.pid).threads()}
    receivers = {each for each in threads if "dds.udp" in Path(f"/proc/{each}/comm").read_text()}
    backstop = {os.sched_getparam(each).sched_priority for each in receivers}
    assert backstop == {30 if wanted == "auto" else 0} and not level(run.popen)
    helpers = [each for each in nodes[0].children() if priority.__file__ not in each.cmdline()]
    assert list(map(level, helpers)) == [0, 0]
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130
    assert summary("run")["timing"]["realtime_priority"] is (wanted == "auto")


def test_a_task_that_spins_in_c_loses_it_and_the_guard_stops_the_arm(
    start, node, namespace, examples
):
    Path("spins.py").write_text(SPINS)
    words = deployed(pushing_touch("run", "spins:Spins"))
    run, probe = start(*words, f"namespace:={namespace}"), Probe(node)
    probe.get_moving(0.49)
    env = run.child(MODULES["env"])
    wait_for(lambda: level(env))
    probe.watch_stop(Path("now").touch)
    wait_for(lambda: not level(env))
    assert env.status() == psutil.STATUS_RUNNING
    env.kill()
    assert run.ends() == 1
