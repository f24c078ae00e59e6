"""A person with a pad, played by a script."""

import signal
import time
from pathlib import Path

import numpy as np
import pytest
from sensor_msgs.msg import JointState, Joy

from driven_arm import small_arm
from dt_rl_core.records import Source
from robot_rig import Probe, deployed, pushing_run
from support import listen, read_bag, rows, summary

JUDGED = """
import touch
class Judged(touch.Touch):
    episode_time = 60.0
    def ready(self, state): return self.buttons[0]
    def terminated(self, state): return self.buttons[1]
"""


POSED = """
from gymnasium.spaces import Box
from dt_rl_env import Position, RobotTask
class Posed(RobotTask):
    episode_time = 60.0
    action_space = observation_space = Box(-1, 1, (1,))
    def reset(self, rng): return self.robot.home
    def command(self, action, state): return Position([3.0, 0.4, 0.5 + action[0]])
    def observe(self, state): return [0.0]
    def reward(self, state, seconds): return 0.0
"""


@pytest.fixture
def pad(node):
    """A dict of what it sends. It is unplugged while that is empty."""
    held, joy, times = {}, node.create_publisher(Joy, "joy", 1), [0.0] * 4

    def send():
        if held:
            buttons = [int(index in held["buttons"]) for index in range(8)]
            # After a gap, as on a busy machine, the stick is ignored until it has been centred.
            times.append(time.monotonic())
            axis = held.get("axis", 0.0) * (np.diff(times[-5:]).max() < 0.15)
            joy.publish(Joy(axes=[0.0, 0.0, axis], buttons=buttons))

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

    probe.until_operated(lambda: "no pad is heard on /" in probe.health.get("message", ""))
    pad.update(buttons=[], axis=0.0)
    probe.until_operated(lambda: "ready returns False" in probe.health.get("message", ""))
    assert probe.stays_still() and not probe.commands, "the task waits for its button"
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
    assert probe.stays_still(1.5), "nobody could take over"
    pad.update(buttons=[], axis=0.0)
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
    turns = (marks.get(each.step, 0) for each in bag["/action"])
    assert all(turn in turns for turn in (0, Source.PERSON, 0, Source.PERSON, Source.NOBODY, 0))
    assert {len(each.values) for each in bag["/action"]} == {6}
    count = list(marks.values()).count(Source.PERSON)
    assert summary("run")["person_cycles"] == pytest.approx(count, abs=2)


def test_with_nobody_in_command_an_arm_whose_action_is_a_pose_stays_where_it_is(
    start, node, namespace, pad, examples
):
    """A zero action would take the elbow from 1.0 to 0.5. The deployed policy never acts."""
    Path("posed.py").write_text(POSED)
    file = small_arm(model={"delay": 0.03, "lag": 0.03})
    words = deployed(pushing_run("run", None, [0.0], task="posed:Posed", robot_file=file, dt=0.2))
    teleop = ("teleop_topic:=joy", "teleop_axes:=[2]", "teleop_only:=true")
    run, probe = start(*words, f"namespace:={namespace}", *teleop), Probe(node, "unused")
    states = listen(node, JointState, "simulated_driver/joint_states")

    def elbow():
        return [state.position[state.name.index("elbow")] for state in states]

    pad.update(buttons=[], axis=0.0)
    probe.until_operated(lambda: probe.health.get("robot") == "running")
    for buttons in ([], [5]):
        pad["buttons"] = buttons
        node.spin_for(0.5, lambda: False)
    assert elbow() == pytest.approx([1.0] * len(states), abs=1e-4)
    pad["axis"] = 0.7
    probe.until_operated(lambda: elbow()[-1] > 1.15)
    pad["axis"] = 0.0
    node.spin_for(0.5, lambda: False)
    pad.clear()
    node.spin_for(0.5, lambda: False)
    assert min(elbow()) > 0.9999 and max(elbow()) - elbow()[-1] < 1e-3
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130
