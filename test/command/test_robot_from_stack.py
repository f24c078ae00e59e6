"""The controller, topics and rate that `dt-rl robot` takes from a running stack."""

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from arms import arm, frame, part, small_arm
from dt_rl.robot_file.controllers import active_in_reports, choose_controller
from dt_rl_core.errors import InputError
from dt_rl_core.ros.messages import LATCHED
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_env.robots.driver_state import Listener

JOINTS = ("j1", "j2", "j3")
STOCK = {"interpolate_from_desired_state": False}


def controllers(*interfaces, parameters=STOCK):
    """Return one controller for each interface, which is also its name and its topic."""
    return {name: Listener(f"/{name}", False, JOINTS, name, parameters) for name in interfaces}


def choose(found, active=("trajectory",), **options):
    topic, notes = choose_controller(found, active and set(active), RobotFileSettings(**options))
    return topic, " ".join(notes)


@pytest.mark.parametrize("others", [("velocity", "position"), ("velocity",)])
def test_a_stock_trajectory_controller_gives_way(others):
    topic, notes = choose(controllers("trajectory", *others))
    assert topic == others[-1] and "from the measured state" in notes
    assert f"--deactivate trajectory --activate {topic}`" in notes


def test_a_trajectory_controller_that_follows_a_stream_is_kept():
    streaming = {"interpolate_from_desired_state": True}
    assert choose(controllers("trajectory", "position", parameters=streaming)) == ("trajectory", "")


@pytest.mark.parametrize("option", ["controller", "command_interface"])
def test_the_users_choice_wins_and_the_parameter_is_named(option):
    topic, notes = choose(controllers("trajectory", "position"), **{option: "trajectory"})
    assert topic == "trajectory" and "interpolate_from_desired_state to true" in notes


def test_a_grippers_controller_does_not_replace_the_arms():
    gripper = {"gripper": Listener("/gripper", False, ("jaw",), "position")}
    assert choose(controllers("trajectory") | gripper)[0] == "trajectory"


def test_it_asks_when_two_managers_with_the_same_controllers_disagree():
    found = controllers("velocity", "position")
    ours = {"velocity": "active", "position": "inactive"}
    theirs = {"velocity": "inactive", "position": "active"}
    assert active_in_reports([ours, ours], found, set(found)) == {"velocity"}
    active = active_in_reports([ours, theirs], found, set(found))
    with pytest.raises(InputError, match="controller:=NAME"):
        choose(found, active)


def add_stack(node, namespace, update_rate):
    """Add a stack with a slow relay of its joint states, and a second stack below its namespace."""

    def repeat(owner, topic, message, period=0.02):
        publisher = owner.create_publisher(type(message), topic, 10)
        owner.create_timer(period, lambda: publisher.publish(message))

    def report(owner, **states):
        values = [KeyValue(key=f"{name}.state", value=state) for name, state in states.items()]
        status = DiagnosticStatus(name="controller_manager: Controllers Activity", values=values)
        repeat(owner, f"{namespace}/diagnostics", DiagnosticArray(status=[status]), 0.3)

    def states(first):
        return JointState(name=[*JOINTS, "jaw"], position=[first, 0.5, 1.0, 0.0])

    urdf = small_arm(frame("l3", "tool0"), part("jaw", "l3", "l4"))
    described = node.create_publisher(String, "robot_description", LATCHED)
    described.publish(String(data=urdf.replace("revolute", "continuous", 1)))
    manager = node.add_node("controller_manager", namespace)
    manager.declare_parameter("update_rate", update_rate)
    report(manager, follow="active", place="inactive", turn="inactive")
    for name, kind, parameters in (
        ("follow", JointTrajectory, STOCK),
        ("place", Float64MultiArray, {"interface_name": "position"}),
        ("turn", Float64MultiArray, {"interface_name": "velocity"}),
    ):
        controller = node.add_node(name, namespace)
        controller.declare_parameters("", [("joints", list(JOINTS)), *parameters.items()])
        controller.create_subscription(kind, "~/commands", lambda message: None, 1)
    broadcaster = node.add_node("states", namespace)
    broadcaster.declare_parameter("use_local_topics", False)
    repeat(broadcaster, "maker/joint_states", states(-3.14))
    repeat(node, "joint_states", states(-3.14), 0.1)
    repeat(node, "desired_joint_states", states(0.0), 0.01)
    repeat(node, "tcp_pose_broadcaster/pose", PoseStamped())
    for topic in ("ft/wrench", "ft/wrench_filtered"):
        repeat(node, topic, WrenchStamped())
    node.create_publisher(WrenchStamped, "inactive/wrench", 1)

    other = node.add_node("joint_state_broadcaster", f"{namespace}/a_second")
    report(other, follow="inactive", place="inactive", turn="active", its_own="active")
    repeat(other, "joint_states", states(1.0))
    repeat(other, "ft/wrench", WrenchStamped())


@pytest.mark.parametrize(("update_rate", "rate"), [(1000, 500), (30, 50)])
def test_a_file_from_a_stack_has_its_own_topics(start, node, namespace, update_rate, rate):
    add_stack(node, namespace, update_rate)
    command = start("dt_rl", "robot", f"driver_namespace:={namespace}")
    node.spin_for(120, lambda: command.popen.poll() is not None)
    assert command.ends() == 0, command.output
    robot = arm("small.yaml")
    assert (robot.controller, robot.rate, robot.tip_link) == ("place", rate, "tool0")
    assert "--deactivate follow --activate place" in command.output
    assert robot.joint_states_topic == "simulated_driver/maker/joint_states"
    assert robot.home[0] == -3.14 and robot.lower[0] < -9 and robot.upper[0] > 3
    assert robot.tcp_pose_topic == "simulated_driver/tcp_pose_broadcaster/pose"
    wrench = robot.sensors["wrench"]
    assert (wrench.topic, wrench.field) == ("simulated_driver/ft/wrench", "wrench.force")
