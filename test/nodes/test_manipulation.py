"""Grippers and objects over DDS: each kind of controller, and a lift in lockstep and real time."""

import json
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from control_msgs.action import GripperCommand, ParallelGripperCommand
from rclpy.action import ActionServer, GoalResponse
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.ros.arm.topics import ArmTopics
from gripping import GRIPPER, panda
from robot_rig import Probe
from support import PATIENCE, assert_same_run, listen, rows, summary, train

WATCHED = """
import json, time
from dt_rl_env.tasks.lift import Lift
class Watched(Lift):
    episode_time = 3.2
    def build_scene(self, world):
        time.sleep(0.2)  # longer than a driver may be silent
        super().build_scene(world)
    def on_start(self, state):
        with open("starts.log", "a") as log:
            print(json.dumps([*state.sensors["cube"][:3] - self.place, state.gripper]), file=log)
"""
SMALL = {"hidden_sizes": "[16]", "minibatch_size": 16, "teacher_noise": 0}


@contextmanager
def hand(namespace, kind, accepts=True):
    """A gripper's controller in a thread. Yields the commands that it gets."""
    commands, running = [], [True]

    def on_goal(goal):
        commands.append(goal.command)
        return GoalResponse.ACCEPT if accepts else GoalResponse.REJECT

    def stall(goal):
        goal.abort()
        return kind.Result(stalled=True)

    def spin():
        while running:
            node.spin_once(0.01)

    with GraphNode("hand", ["--ros-args", "-r", f"__ns:={namespace}"]) as node:
        server = ActionServer(node, kind, "hand/grip", stall, goal_callback=on_goal)
        (thread := Thread(target=spin)).start()
        try:
            yield commands
        finally:
            running.clear(), thread.join(), server.destroy()


def link_to(node, gripper):
    """The arm's state, and a function that surveys until a condition holds."""
    given = {"task": "lift", "robot_file": panda(gripper=gripper), "mode": "realtime"}
    place = {"robot": "external", "driver_namespace": node.get_namespace()}
    topics = ArmTopics(node, load_robot(validate(given | place)))

    def until(condition):
        assert node.spin_for(PATIENCE, lambda: topics.survey() or topics.catch_up() or condition())

    return topics.robot, until


@pytest.mark.no_motion
@pytest.mark.parametrize("kind", [GripperCommand, ParallelGripperCommand])
def test_either_gripper_action_is_found_on_the_graph_and_a_stall_is_no_fault(node, namespace, kind):
    robot, until = link_to(node, GRIPPER | {"max_effort": 7})
    assert "there is no gripper action" in robot.gripper_problem
    with hand(namespace, kind) as commands:
        until(lambda: not robot.gripper_problem)
        node.spin_for(0.5, lambda: False)
        assert not commands, "looking for it moves nothing"
        robot.gripper.move_to(0.5)
        end = time.monotonic() + 1.2
        until(lambda: commands and time.monotonic() > end)
    (command,) = commands
    effort = command.max_effort if kind is GripperCommand else command.effort[0]
    assert np.ravel(command.position).tolist() == [0.02] and effort == 7
    assert not robot.gripper.fault
    until(lambda: "there is no gripper action" in robot.gripper_problem)


@pytest.mark.no_motion
def test_a_refused_or_unanswered_goal_is_a_fault(node, namespace):
    robot, until = link_to(node, GRIPPER)
    with hand(namespace, GripperCommand, accepts=False):
        until(lambda: not robot.gripper_problem)
        node.spin_for(0.5, lambda: False)
        robot.gripper.move_to(0.0)
        until(lambda: robot.gripper.fault)
        assert "hand/grip refuses its goal" in robot.gripper.take_fault()
    robot.gripper.move_to(0.0)
    until(lambda: "hand/grip does not answer" in robot.gripper.fault)


@pytest.mark.no_motion
def test_a_gripper_on_a_plain_topic_with_states_of_its_own(node):
    topics = {"topic": "/hand/commands", "states_topic": "/hand/states", "open": 0, "closed": 0.04}
    robot, until = link_to(node, {"joint": GRIPPER["joint"]} | topics)
    problems = " ".join(robot.problems(time.monotonic()))
    assert "no gripper controller takes" in problems and "joint1 is missing on" in problems
    commands = listen(node, Float64MultiArray, "hand/commands")
    states = node.create_publisher(JointState, "hand/states", 1)
    state = JointState(name=["other", GRIPPER["joint"]], position=[0.0, 0.01])
    until(lambda: states.publish(state) or robot.gripper.opening == 0.75)
    assert "gripper" not in " ".join(robot.problems(time.monotonic()))
    robot.gripper.move_to(0.0)
    until(lambda: commands)
    assert list(commands[0].data) == [0.04]


@pytest.mark.no_motion
def test_a_lift_in_lockstep_equals_direct(start, namespace):
    given = SMALL | {"duration": 8, "warmup_time": 4}
    words = [f"{name}:={value}" for name, value in given.items()]
    place = f"namespace:={namespace}"
    run = start("dt_rl", "train", "panda_lift", "mode:=lockstep", "output:=nodes", place, *words)
    train("panda_lift", output="direct", **given)
    assert run.ends() == 0
    assert_same_run("direct", "nodes")


def test_the_simulated_driver_rebuilds_the_scene_and_the_teacher_lifts_in_real_time(start, node):
    Path("watched.py").write_text(WATCHED)
    given = SMALL | {"task": "watched:Watched", "duration": 6.4}
    words = [f"{name}:={value}" for name, value in given.items()]
    run = start(
        "dt_rl", "train", "panda_lift", f"namespace:={node.get_namespace()}", "output:=run", *words
    )
    Probe(node).until_operated(lambda: len(rows("run")) == 2)
    assert run.ends() == 0 and summary("run")["final_success"] == 1
    starts = np.array(list(map(json.loads, Path("starts.log").read_text().splitlines())))
    assert np.abs(starts - [0, 0, 0, 1]).max(0) == pytest.approx([0] * 4, abs=0.021)
    assert np.abs(starts[:, :3]).max() < 0.001
