"""The example task on a robot, in every mode, and tasks that break while the arm moves."""

import signal
from pathlib import Path

import pytest

from driven_arm import small_arm
from robot_rig import Probe, deployed, pushing_touch
from support import assert_same_run, train

pytestmark = pytest.mark.usefixtures("examples")

BREAKS = """
import time
from pathlib import Path
import touch

class Breaks(touch.Touch):
    def reward(self, state, seconds):
        if Path("now").exists():
            {}
        return 0.0
"""


@pytest.mark.no_motion
def test_the_example_runs_in_lockstep_as_in_direct(start):
    given = {"task": "touch:Touch", "env_steps": 800, "batch_size": 100, "base_dt": 0.04}
    given["robot_file"] = small_arm(model={"delay": 0.03, "lag": 0.03, "noise": 1e-3, "play": 0.01})
    run = start("dt_rl", "train", "output:=nodes", *(f"{k}:={v}" for k, v in given.items()))
    train(None, output="direct", **given)
    assert run.ends() == 0
    assert_same_run("nodes", "direct")


@pytest.mark.parametrize("line", ["raise KeyError(7)", "while True: time.sleep(9)"])
def test_a_hook_that_raises_or_hangs_stops_the_arm_and_is_named(start, node, namespace, line):
    Path("breaks.py").write_text(BREAKS.format(line))
    words = deployed(pushing_touch("run", "breaks:Breaks"))
    run, probe = start(*words, f"namespace:={namespace}"), Probe(node)
    probe.get_moving(0.49)
    probe.watch_stop(Path("now").touch)
    assert run.ends() == 1
    assert f"breaks.py:9 (`{line}`)" in run.output


@pytest.mark.parametrize(("level", "shown"), [("info", True), ("error", False)])
@pytest.mark.no_motion
def test_ros_sets_the_log_level(start_node, node, namespace, level, shown):
    env = start_node("env", "task:=point", "mode:=realtime", "dt:=0.04", ros=["--log-level", level])
    assert node.spin_for(60, lambda: node.count_publishers(f"{namespace}/spec"))
    env.signal_all(signal.SIGINT)
    env.ends()
    assert ("this run moves the arm" in env.output) == shown
