"""Other interfaces, sensors, and what a run shows and keeps of its arm, through real topics."""

import csv
import signal
from pathlib import Path

import numpy as np
import pytest
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray

from arms import NEAR_THE_FLOOR, arm, edited, robot_file, ur5_on
from driven_arm import small_arm
from robot_rig import MODULES, Probe, SetpointProbe, deployed, pushing_run, pushing_touch
from support import PATIENCE, ROOT, call, listen, read_bag, rows, summary

pytestmark = pytest.mark.usefixtures("examples")


@pytest.mark.parametrize("interface", ["position", "trajectory"])
def test_a_pause_and_a_frozen_env_node_leave_the_arm_holding_its_pose(
    start, node, namespace, interface
):
    file = ur5_on(interface)
    probe, log = SetpointProbe(node, arm(file)), listen(node, Log, "/rosout")
    run = start(*pushing_touch("run", robot_file=file), f"namespace:={namespace}", "record:=true")
    probe.get_moving(0.49)
    probe.watch_stop(lambda: probe.trigger("pause"))
    probe.get_moving(0.49)
    env = run.child(MODULES["env"])
    probe.watch_stop(lambda: env.send_signal(signal.SIGSTOP))
    env.send_signal(signal.SIGCONT)
    assert probe.stays_still() and 0.3 < probe.pose[2] < 1.5
    probe.get_moving(0.49)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130
    assert interface == "trajectory" or probe.jump < 0.01
    said = [each.msg for each in log if each.name == f"{namespace[1:]}.env"]
    assert any("the operator paused it" in each for each in said)

    with Path("run/events.csv").open() as file:
        events = [(row["event"], row["cause"]) for row in csv.DictReader(file)]
    assert events[events.index(("pause", "the operator paused it")) + 1][0] == "resume"
    assert any(kind == "fault" and "stalled" in cause for kind, cause in events)
    assert Path("run/motion.png").stat().st_size and summary("run")["filter"]["limited"] > 0
    bag = read_bag("run/recording")
    assert len(bag["/recorded_joint_states"]) == len(bag["/commands"]) > 100
    assert min(each.velocity[2] for each in bag["/commands"]) == pytest.approx(-0.5, abs=0.01)
    assert bag["/commands"][0].position == pytest.approx(
        bag["/recorded_joint_states"][0].position, abs=0.01
    )


def test_the_example_feels_the_floor_through_topics_and_is_shown_by_markers(start, node, namespace):
    wrench = {"topic": "/ft", "type": "geometry_msgs/msg/WrenchStamped", "field": "wrench.force"}
    file = edited(
        ROOT / "config/robots/ur5.yaml",
        **NEAR_THE_FLOOR,
        obstacles=[{"centre": [0.5, -0.5, 0.1], "size": [0.1, 0.1, 0.2]}],
        sensors={"wrench": wrench | {"timeout": 0.5}},
    )
    words = pushing_run("run", None, [0, 0.3, 0, 0, 0, 0], task="touch:Touch", robot_file=file)
    before, markers = len(rows("run")), listen(node, MarkerArray, "markers")
    run, probe = start(*words, f"namespace:={namespace}"), Probe(node)
    probe.until_operated(lambda: len(rows("run")) > before)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130 and 10 < rows("run")[-1].length < 90
    assert summary("run")["timing"]["sensor_age_p99"] > 0
    shown = {each.ns: each.points for each in markers[-1].markers}
    assert shown.keys() == {"workspace", "arm", "tip", "target", "capsules", "obstacles"}
    assert len(shown["workspace"]) == 24
    assert 0.02 < shown["tip"][0].z < 0.16


@pytest.mark.no_motion
def test_a_robot_file_is_written_from_a_running_stack_and_checked_against_it(
    start, node, namespace
):
    original = arm(robot_file("panda"))
    own = ("-r", f"__ns:={namespace}", "-p", "task:=point", "-p", "robot_file:=arm.yaml")
    start("dt_rl_env.ur5_sim_node", "--ros-args", *own)
    states = listen(node, JointState, "simulated_driver/joint_states")
    assert node.spin_for(PATIENCE, lambda: states)
    stack = f"driver_namespace:={namespace}/simulated_driver"
    assert start("dt_rl", "robot", stack, "output:=found.yaml").ends() == 0
    found = arm("found.yaml")
    assert (found.joints, found.command_interface) == (original.joints, "position")
    assert np.allclose(found.home, original.home) and found.tip_link == original.tip_link

    edited("found.yaml", "live.yaml", urdf=None, urdf_topic="/robot_description", rate=100)
    words = ("ur5_point", "robot:=external", stack, "robot_file:=live.yaml")
    check = start("dt_rl", "check", *words)
    check.says("check.png shows the arm")
    assert "the arm is ready" in check.output and "the tip's box measures" not in check.output


def test_a_stopped_run_is_silent_and_asks_its_controller_again_before_it_goes_on(
    start, node, namespace
):
    file = small_arm(command_interface="trajectory", model={"lag": 0.034, "sag": 0.03})
    words = deployed(pushing_run("run", None, [0, 0, 0.3], task="point", robot_file=file, dt=0.04))
    run, probe = start(*words, f"namespace:={namespace}"), SetpointProbe(node, arm(file))
    sent = listen(node, JointTrajectory, "simulated_driver/arm_controller/commands")

    def set_parameter(value):
        parameter = Parameter("interpolate_from_desired_state", value=value).to_parameter_msg()
        service = "simulated_driver/arm_controller/set_parameters"
        assert call(node, SetParameters, service, parameters=[parameter]).results[0].successful

    probe.get_moving(0.25)
    probe.watch_stop(lambda: probe.trigger("pause"))
    probe.until(lambda: sent.clear() or not node.spin_for(0.5, lambda: sent))
    set_parameter(False)
    probe.trigger("rearm"), probe.trigger("resume")
    probe.until_operated(lambda: "set interpolate_from_desired_state: true" in run.output)
    assert not sent
    set_parameter(True)
    probe.get_moving(0.25)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130
