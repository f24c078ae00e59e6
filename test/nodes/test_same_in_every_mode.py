"""A task's hooks are called alike in direct, lockstep and real time."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pressing import pressing_file

from robot_rig import Probe
from support import ROOT, assert_same_run, rows, summary, train

STAYS = """
import json
import reach
from dt_rl_env import TipVelocity
class Stays(reach.Reach):
    episode_time = 0.4
    def reset(self, rng):
        super().reset(rng)
        self.looks = 0
    def on_start(self, state):
        self.start = state.tip
    def command(self, action, state):
        return TipVelocity([0, 0.1, 0])
    def observe(self, state):
        self.looks += 1
        return super().observe(state)
    def succeeded(self, state):
        with open("episodes.log", "a") as log:
            print(json.dumps([self.looks, self.start[1], state.tip[1]]), file=log)
"""
RUN = {"task": "stays:Stays", "dt": 0.1, "duration": 1.2, "batch_size": 4, "minibatch_size": 4}


@pytest.fixture(autouse=True)
def _task(examples):
    Path("stays.py").write_text(STAYS)


@pytest.mark.parametrize("mode", ["direct", "realtime"])
def test_observe_is_called_once_a_cycle_and_an_arm_with_no_start_pose_stays(mode, start, node):
    if mode == "direct":
        train(None, output="run", action_delay=0.02, **RUN)
    else:
        words = [f"{name}:={value}" for name, value in RUN.items()]
        place = f"namespace:={node.get_namespace()}"
        run = start("dt_rl", "train", *words, "mode:=realtime", place, "output:=run")
        Probe(node).until_operated(lambda: len(rows("run")) == 3)
        assert run.ends() == 0
    looks, starts, ends = np.array(
        list(map(json.loads, Path("episodes.log").read_text().splitlines()))
    ).T
    assert looks.tolist() == [row.length + 1 for row in rows("run")]
    assert (ends - starts > 0.01).all()
    assert starts[1:] == pytest.approx(ends[:-1] + 0.004, abs=0.004), "after it has braked"


def test_an_evaluation_does_not_move_the_arm_that_trains():
    train(None, output="plain", **RUN)
    train(None, output="scored", eval_interval=0.4, eval_episodes=2, **RUN)
    assert_same_run("plain", "scored")


def test_a_press_is_limited_on_a_driver_and_the_summary_names_the_limit(start, node):
    shutil.copy(ROOT / "test/press_task.py", ".")
    words = "task:=press_task:Press", f"robot_file:={pressing_file()}", "dt:=0.04", "duration:=2"
    place = f"namespace:={node.get_namespace()}"
    run = start("dt_rl", "train", *words, "mode:=realtime", place, "output:=run")
    Probe(node).until_operated(lambda: rows("run"))
    assert run.ends() == 0 and 30 < rows("run")[0].episode_return < 80  # the peak force
    assert summary("run")["filter"]["overridden_by"].keys() == {"max_force"}
