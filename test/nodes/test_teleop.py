"""A person with a pad, played by a script."""

import signal
from itertools import groupby
from pathlib import Path

import pytest
from sensor_msgs.msg import JointState, Joy

from dt_rl_core.records import Source
from robot_rig import Probe, pushing_run
from support import listen, read_bag, rows, summary

JUDGED = """
import touch
class Judged(touch.Touch):
    episode_time = 60.0
    def ready(self, state): return self.buttons[0]
    def terminated(self, state): return self.buttons[1]
"""


@pytest.fixture
def pad(node):
    """A dict of what it sends. It is unplugged while that is empty."""
    held, joy = {}, node.create_publisher(Joy, "joy", 1)

    def send():
        if held:
            buttons = [int(index in held["buttons"]) for index in range(8)]
            joy.publish(Joy(axes=[0.0, 0.0, held.get("axis", 0.0)], buttons=buttons))

    node.create_steady_timer(0.03, send)
    return held


def test_a_person_takes_over_lets_go_and_loses_the_pad(start, node, namespace, pad, examples):
    Path("judged.py").write_text(JUDGED)
    words = pushing_run("run", None, [0, 0, 0, 0, 0, 0.1], task="judged:Judged", dt=0.04)
    teleop = ("teleop_topic:=joy", "teleop_axes:=[-1,-1,-1,-1,-1,2]", "record:=true")
    run, probe = start(*words, f"namespace:={namespace}", *teleop), Probe(node)
    states = listen(node, JointState, "simulated_driver/joint_states")

    def wrist_at(speed):
        probe.until_operated(lambda: abs(states[-1].velocity[5] - speed) < 0.002)

    probe.until_operated(lambda: probe.health.get("robot") == "ready")
    assert probe.stays_still(), "the task waits for its button"
    pad.update(buttons=[0], axis=-0.8)
    wrist_at(0.05)
    pad["buttons"] = [5]
    wrist_at(-0.4)
    pad["buttons"] = []
    wrist_at(0.05)
    pad["buttons"] = [5]
    wrist_at(-0.4)
    pad.clear()
    wrist_at(0)
    wrist_at(0.05)
    pad["buttons"] = [1]
    probe.until(lambda: len(rows("run")) == 2)

    probe.trigger("pause")
    probe.until(lambda: probe.speed == 0)
    pad.update(buttons=[5], axis=0.6)
    probe.until(lambda: states[-1].velocity[5] > 0.29)
    probe.watch_stop(pad.clear)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130

    bag = read_bag("run/recording")
    marks = {each.step: each.source for each in bag["/action_source"]}
    turns = [source for source, _ in groupby(marks.get(each.step, 0) for each in bag["/action"])]
    assert turns == [0, Source.PERSON, 0, Source.PERSON, Source.NOBODY, 0]
    count = list(marks.values()).count(Source.PERSON)
    assert summary("run")["person_cycles"] == pytest.approx(count, abs=2)
