"""A base's nodes, against base_sim_node."""

from pathlib import Path

import pytest
from geometry_msgs.msg import Twist, TwistStamped

from dt_rl_agent.run.policy import export
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.ros.mobile_base.topics import MobileBaseTopics
from dt_rl_msgs.msg import Episode
from robot_rig import MODULES, Probe, deployed, pushing_run
from support import PATIENCE, ROOT, listen, train

BASE = (ROOT / "config/robots/base.yaml").read_text()
COMMANDS = "simulated_driver/cmd_vel"


# The guard's stop and the env node's own. test_arm.py kills the agent too.
@pytest.mark.parametrize("victim", ["env", "guard"])
def test_the_base_stops_when_a_process_is_killed(start, namespace, node, victim):
    probe = Probe(node, COMMANDS, TwistStamped)
    run = start(*deployed(pushing_run("run", "goal_ppo")), f"namespace:={namespace}")
    probe.get_moving(0.49)
    commands = listen(node, TwistStamped, COMMANDS)
    probe.watch_stop(run.child(MODULES[victim]).kill)
    assert len({speed for _, speed in probe.commands}) > 2, "it ramps"
    assert probe.stays_still()
    assert {each.header.stamp.sec for each in commands} == {0}, "the driver's clock times them"
    assert run.ends() == 1
    assert node.count_publishers("/cmd_vel") == 0


@pytest.mark.no_motion
def test_a_controller_that_brakes_too_slowly_ends_the_run_before_any_command(
    start, namespace, node
):
    node.declare_parameter("linear.x.max_acceleration", 3.0)
    node.declare_parameter("linear.x.max_deceleration", -0.5)
    commands = listen(node, TwistStamped, COMMANDS)
    run = start(*deployed(pushing_run("run", "goal_ppo")), f"namespace:={namespace}")
    assert node.spin_for(PATIENCE, lambda: commands or run.popen.poll() is not None)
    assert not commands and run.ends() == 2
    assert "probe brakes at only 0.5 (linear.x.max_deceleration)" in run.output


@pytest.mark.no_motion
def test_a_controller_is_waited_for_through_a_lost_discovery_message(namespace, node):
    given = {"task": "goal", "mode": "realtime", "robot": "external", "driver_namespace": namespace}
    driver = MobileBaseTopics(node, load_robot(validate(given)))
    with GraphNode("slow", ["--ros-args", "-r", f"__ns:={namespace}"]) as slow:
        slow.declare_parameter("linear.x.max_acceleration", 0.5)
        listen(slow, TwistStamped, driver.command_topic)
        assert node.spin_for(PATIENCE, lambda: driver.survey() or driver.robot.listeners)
        assert not node.spin_for(3.2, lambda: driver.survey() or not driver.robot.pending)
        assert node.spin_for(
            PATIENCE, lambda: slow.spin_once(0.01) or driver.survey() or not driver.robot.pending
        )
    assert "slow brakes at only 0.5" in driver.robot.mismatch()


def test_a_policy_from_direct_reaches_a_goal_through_an_external_base(start, namespace, node):
    Path("mine.yaml").write_text(
        BASE.replace("TwistStamped", "Twist").replace("[3.5, 4.0]", "[1, 1.2]")
    )
    start(
        "dt_rl_env.base_sim_node",
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
        "-p",
        "robot_file:=mine.yaml",
    )
    driver = ("robot:=external", f"driver_namespace:={namespace}/simulated_driver")
    check = start("dt_rl", "check", "goal_ppo", "mode:=realtime", *driver)
    train("goal_ppo", output="run", env_steps=6e4, safety_filter=False)  # which is far quicker
    assert check.ends() == 1
    assert "no driver takes a twiststamped" in check.output and "odometry puts" in check.output

    probe, episodes = Probe(node, COMMANDS, Twist), listen(node, Episode, "episode")
    policy = export(Path("run"))
    run = start(
        "dt_rl",
        "deploy",
        policy,
        *driver,
        "robot_file:=mine.yaml",
        f"namespace:={namespace}",
        "episodes:=1",
    )
    while run.popen.poll() is None:
        probe.operate()
    assert run.ends() == 0
    assert episodes[0].episode_return > 10
