"""The arm's nodes, against ur5_sim_node. benchmarks/stopping.py times these stops."""

import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from dt_rl_core.ros.node import GraphNode
from dt_rl_env.ros.sensor import LATEST
from robot_rig import COMMANDS, MODULES, Probe, pushing_policy, pushing_run
from support import ROOT, listen, rows, summary, wait_for

RECOVERY = ("stop", "unlock_protective_stop", "play")


@pytest.fixture
def probe(node):
    return Probe(node)


@pytest.fixture
def run(start, namespace):
    return start(*pushing_run("run"), f"namespace:={namespace}")


@pytest.mark.parametrize("victim", MODULES)
def test_the_arm_stops_when_a_process_is_killed(start, namespace, probe, victim):
    words = pushing_run("run") if victim == "agent" else pushing_policy()
    run = start(*words, f"namespace:={namespace}")
    probe.get_moving()
    children = psutil.Process(run.popen.pid).children()
    for child in children:  # or the victim could die holding a lock that the others need
        assert not any("/dev/shm/fastrtps" in each.path for each in child.memory_maps())
        assert {each.laddr.ip for each in child.net_connections()} == {"127.0.0.1"}
    probe.operate()  # those looks can take seconds, and the commands since then are old news
    probe.get_moving()
    probe.watch_stop(run.child(MODULES[victim]).kill)
    assert len({speed for _, speed in probe.commands}) > 2, "it ramps"
    assert probe.stays_still()
    assert run.ends() == 1
    assert not any(child.is_running() for child in children)


def test_a_closed_terminal_stops_the_arm_and_the_guard_leaves_last(run, probe):
    probe.get_moving()
    env, guard = run.child(MODULES["env"]), run.child(MODULES["guard"])
    probe.watch_stop(lambda: run.signal_all(signal.SIGHUP))
    wait_for(lambda: not guard.is_running() or guard.status() == "zombie")
    assert not env.is_running() or env.status() == "zombie"
    assert run.ends() == 130
    assert summary("run")["status"] == "interrupted"


def test_the_arm_stops_when_a_process_hangs_and_goes_on_as_the_operator_says(
    start, namespace, run, probe
):
    for victim in MODULES:
        probe.get_moving()
        process = run.child(MODULES[victim])
        probe.watch_stop(process.suspend)
        assert probe.stays_still(0.3)
        process.resume()
        if victim != "agent":
            probe.until(lambda: probe.health.get("robot") == "stopped")
            assert probe.stays_still()
        if victim == "env":
            refused = start("dt_rl", "call", f"{namespace}/resume")
            assert refused.ends() == 1 and "the guard is latched" in refused.output
    probe.get_moving()
    run.signal_all(signal.SIGTERM)
    assert run.ends() == 130
    assert summary("run")["discarded_episodes"] >= 3


def test_each_fault_of_the_driver_discards_the_episode_and_waits_for_the_operator(run, probe):
    dashboard, inject = "simulated_driver/dashboard_client", "simulated_driver/inject"
    for fault, cures in [
        (f"{dashboard}/pause", [f"{dashboard}/play"]),
        (f"{inject}/protective_stop", [f"{dashboard}/{step}" for step in RECOVERY]),
        (f"{dashboard}/stop", [f"{dashboard}/play"]),
        (f"{inject}/freeze", [f"{inject}/nothing"]),
        (f"{inject}/silence", [f"{inject}/nothing"]),
        ("pause", []),
    ]:
        probe.get_moving(0.7)
        probe.watch_stop(lambda fault=fault: probe.trigger(fault))
        assert all(probe.trigger(cure).success for cure in cures)
        assert probe.stays_still()
        probe.until(lambda: probe.health.get("robot") == "stopped")
    run.says("dt-rl call /test_")
    run.says("asked the robot to stop its program")
    run.says("2. Restore the driver's connection")
    probe.get_moving(0.7)
    probe.watch_stop(lambda: run.signal_all(signal.SIGINT))
    assert run.ends() == 130
    assert summary("run")["discarded_episodes"] >= 6
    assert all(row.length == 100 for row in rows("run") if row.episode == 0)


def test_the_env_node_will_not_move_without_a_guard(start, namespace, probe):
    run = start(*pushing_policy(), f"namespace:={namespace}", "start_guard:=false")
    run.says("waiting to move: guard_node is not there")
    assert probe.stays_still() and not probe.commands
    place = ("--ros-args", "-r", f"__ns:={namespace}")
    astray = start(
        "dt_rl_env.guard_node", *place, "-p", "robot:=external", "-p", "command_topic:=x"
    )
    run.says("the guard would stop")
    astray.popen.terminate()
    guard = start("dt_rl_env.guard_node", *place)
    astray.popen.kill()
    probe.get_moving()
    guard.signal_all(signal.SIGHUP), guard.signal_all(signal.SIGTSTP)
    probe.watch_stop(lambda: run.signal_all(signal.SIGKILL))
    assert guard.ends() == 0


def test_two_simulated_arms_do_not_cross_and_a_decoy_driver_hears_nothing(
    start, namespace, node, probe
):
    usual = "/forward_velocity_controller/commands"
    decoy = listen(node, Float64MultiArray, usual)
    runs = [start(*pushing_policy(), f"namespace:={namespace}{side}") for side in ("_a", "_b")]
    with ExitStack() as stack:
        left, right = (
            Probe(
                stack.enter_context(
                    GraphNode("probe", ["--ros-args", "-r", f"__ns:={namespace}{side}"])
                )
            )
            for side in ("_a", "_b")
        )
        left.get_moving()
        left.watch_stop(lambda: left.trigger("pause"))
        states = listen(left.node, JointState, "simulated_driver/joint_states", LATEST)
        left.until(lambda: states and max(map(abs, states[-1].velocity)) < 1e-3)
        before = states[-1]
        right.node.spin_for(0.2, lambda: False)
        right.get_moving()
        assert left.stays_still()
        assert states[-1].position == pytest.approx(before.position, abs=1e-3)
        assert list(before.name) == sorted(before.name)
    assert node.count_publishers(usual) == node.count_subscribers("/joint_states") == 0
    assert not node.spin_for(0.2, lambda: decoy)
    assert all(run.popen.poll() is None for run in runs)


OTHER_ARM = {
    "joints": ["turret", "boom", "stick"],
    "moving_joints": ["boom", "stick"],
    "rate": 100,
    "home": [1.5708, -2.0, 1.0],
    "lower": [-3, -3, -2],
    "upper": [3, 0, 2],
    "dh_d": [0.3, 0, 0],
    "dh_a": [0, -0.4, -0.3],
    "dh_alpha": [1.5708, 0, 0],
    "controller": "speeds",
    "command_topic": "/speeds/commands",
    "joint_states_topic": "/arm/state",
    "program_topic": "",
    "speed_scaling_topic": "",
}


def test_another_arm_needs_a_robot_file_and_no_code(start, namespace, node):
    ur5 = yaml.safe_load((ROOT / "config/robots/ur5.yaml").read_text())
    Path("digger.yaml").write_text(yaml.safe_dump(ur5 | OTHER_ARM))
    arm = ("robot_file:=digger.yaml", "tf_prefix:=left_")
    start(
        "dt_rl_env.ur5_sim_node",
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
        "-p",
        arm[0],
        "-p",
        arm[1],
    )
    probe = Probe(node, "simulated_driver/speeds/commands")
    states = listen(node, JointState, "simulated_driver/arm/state", LATEST)
    driver = ("robot:=external", f"driver_namespace:={namespace}/simulated_driver")
    run = start(
        "dt_rl", "train", "ur5_ppo", *arm, *driver, f"namespace:={namespace}", "output:=run"
    )
    while not rows("run"):
        probe.get_moving(0.05)
    assert list(states[-1].name) == ["left_boom", "left_stick", "left_turret"]
    assert abs(states[-1].position[2] - 1.5708) < 0.005 < abs(states[-1].position[0] + 2.0)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130


@pytest.mark.no_motion
def test_check_names_what_is_wrong_and_moves_nothing(start, namespace, node, probe):
    driver = ("robot:=external", f"driver_namespace:={namespace}/simulated_driver")
    start("dt_rl_env.ur5_sim_node", "--ros-args", "-r", f"__ns:={namespace}")
    assert probe.trigger("simulated_driver/dashboard_client/stop").success
    (states,) = node.get_publishers_info_by_topic(f"{namespace}/simulated_driver/joint_states")
    assert states.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
    node.create_publisher(Float64MultiArray, COMMANDS, 1)
    stopped = start("dt_rl", "check", "ur5_ppo", *driver)
    prefixed = start("dt_rl", "check", "ur5_ppo", *driver, "tf_prefix:=left_")
    absent = start("dt_rl", "check", "ur5_ppo", "robot:=external", f"driver_namespace:={namespace}")
    assert [check.ends() for check in (stopped, prefixed, absent)] == [1, 1, 1]
    for finding in (
        "program is not running",
        "probe also publishes",
        "the tip is at (-0.104, 0.019, 0.770)",
    ):
        assert finding in stopped.output
    assert "speed scaling is 0" not in stopped.output, "a stopped program needs no stopping"
    assert "taken from the robot file" not in stopped.output
    assert "check tf_prefix" in prefixed.output
    assert f"nothing comes on {namespace}/joint_states" in absent.output
    assert "initial_joint_controller:=" in absent.output
    assert probe.stays_still() and not probe.commands


def test_a_terminal_that_takes_no_output_does_not_hold_up_the_guard(namespace, probe):
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)  # Ctrl-S
    words = [sys.executable, "-m", *pushing_policy(), f"namespace:={namespace}"]
    with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=theirs) as run:
        try:
            probe.get_moving()
            (env,) = (child for child in run.children() if MODULES["env"] in child.cmdline())
            probe.watch_stop(env.kill)
            assert probe.stays_still()
        finally:
            termios.tcflow(theirs, termios.TCOON)
            run.terminate()
    os.close(ours), os.close(theirs)
