"""Arms that are not what the robot file says, or do not do as told: through commands and topics."""

import json
import re
import signal
import time
from pathlib import Path

import pytest
import yaml
from std_msgs.msg import Float64MultiArray, String

from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.ros.arm.topics import ArmTopics
from robot_rig import MODULES, Probe, pushing_policy, pushing_run, stand_in
from stand_in import HOME, JOINTS, QUIRKS
from support import PATIENCE, ROOT, listen, summary

COMMANDS = "forward_velocity_controller/commands"
UR5E_TCP = [0.128, -0.026, 0.861]  # at home
UR5 = (ROOT / "config/robots/ur5.yaml").read_text()


def external(namespace):
    """The stand-in's diagnostics are in its namespace too, which a real manager's are not."""
    Path("arm.yaml").write_text(f"{UR5}\ndiagnostics_topic: {namespace}/diagnostics\n")
    return "robot:=external", f"driver_namespace:={namespace}", f"namespace:={namespace}"


def guard(namespace, robot_file):
    settings = (*external(namespace)[:2], f"robot_file:={robot_file}")
    own = [part for word in settings for part in ("-p", word)]
    return MODULES["guard"], "--ros-args", "-r", f"__ns:={namespace}", *own


def topics(node, **given):
    """The env node's view of the stand-in, in this process."""
    given |= {"mode": "realtime", "robot": "external", "driver_namespace": node.get_namespace()}
    return ArmTopics(node, load_robot(validate(given | {"task": "ur5_reacher"})))


class Bench(Probe):
    """A probe that can also tell the stand-in how to behave."""

    def __init__(self, node):
        super().__init__(node, COMMANDS)
        self._quirks = node.create_publisher(String, "quirks", 10)

    def behave(self, **quirks):
        self.until(self._quirks.get_subscription_count)
        self._quirks.publish(String(data=json.dumps(QUIRKS | quirks)))

    def is_told(self, text):
        self.until(lambda: text in self.health.get("message", ""))
        return self.health["message"]


@pytest.fixture
def bench(node):
    return Bench(node)


@pytest.mark.parametrize(
    ("quirks", "cause"),
    [
        ({"interface": "position"}, "takes position commands"),
        ({"interface": "velocity", "order": [2, 1, 0, 3, 4, 5]}, "takes the joints elbow_joint, "),
        ({"interface": "velocity", "model": "ur10"}, "robot_description describes ur10"),
        ({"controller": "forward_position_controller"}, "named as a topic for position"),
    ],
    ids=["position", "order", "description", "topic"],
)
@pytest.mark.no_motion
def test_the_wrong_controller_or_arm_is_named(start, namespace, node, quirks, cause):
    start(*stand_in(namespace, **quirks))
    driver = topics(node, command_topic=f"{namespace}/{(QUIRKS | quirks)['controller']}/commands")
    assert node.spin_for(PATIENCE, lambda: driver.survey() or driver.robot.mismatch())
    assert cause in driver.robot.mismatch()


@pytest.mark.no_motion
def test_a_controller_is_waited_for_through_a_lost_discovery_message(namespace, node):
    driver = topics(node)
    with GraphNode(
        "forward_velocity_controller", ["--ros-args", "-r", f"__ns:={namespace}"]
    ) as slow:
        slow.declare_parameters("", [("joints", JOINTS[::-1]), ("interface_name", "velocity")])
        listen(slow, Float64MultiArray, COMMANDS)
        assert node.spin_for(PATIENCE, lambda: driver.survey() or driver.robot.listeners)
        assert not node.spin_for(3.2, lambda: driver.survey() or not driver.robot.pending)
        assert node.spin_for(
            PATIENCE, lambda: slow.spin_once(0.01) or driver.survey() or not driver.robot.pending
        )
    assert "takes the joints wrist_3_joint, " in driver.robot.mismatch()


@pytest.mark.no_motion
def test_the_wrong_arm_is_refused_before_any_command(start, namespace, node):
    commands, words = listen(node, Float64MultiArray, COMMANDS), external(namespace)
    start(*stand_in(namespace, interface="velocity", model="ur5", tcp=UR5E_TCP))
    run, check = start(*pushing_policy(), *words), start("dt_rl", "check", "ur5_ppo", *words)
    assert node.spin_for(PATIENCE, lambda: None not in (run.popen.poll(), check.popen.poll()))
    assert (run.ends(), check.ends()) == (2, 1)
    assert "is 9.4 cm from" in run.output and "is 9.4 cm from" in check.output
    assert "NOT ready" in check.output and not commands


@pytest.mark.no_motion
def test_the_tcp_is_compared_before_motion_though_the_joint_states_come_late(
    start, namespace, node, bench
):
    quirks = {"interface": "velocity", "tcp": UR5E_TCP}
    start(*stand_in(namespace, **quirks, every=10**9))
    driver = topics(node)

    def pending():
        driver.survey()
        return driver.robot.pending

    bench.until(lambda: "asking" in pending())
    end = time.monotonic() + 7  # longer than any wait for an answer
    while time.monotonic() < end:
        node.spin_for(0.05, lambda: False)
        assert pending()
    bench.behave(**quirks)
    bench.until(lambda: not pending())
    assert "is 9.4 cm from" in driver.robot.mismatch()


def test_an_arm_that_disobeys_is_stopped_with_the_cause(start, namespace, bench):
    """Its driver cannot be asked, and its guard has a name of its own. Neither keeps it still."""
    start(*stand_in(namespace))
    words = (*external(namespace), "robot_file:=arm.yaml")
    run = start(*pushing_policy(), *words, "start_guard:=false")
    start(*guard(namespace, "arm.yaml"), "-r", "__node:=watchdog")
    for quirks, cause in [
        ({"order": [2, 1, 0, 3, 4, 5]}, "shoulder_pan_joint moved with no command"),
        ({"gain": -1.0}, "elbow_joint moved against its command"),
        ({"gain": 3.0}, "elbow_joint moved faster than its command"),
        ({"creep": [0, 0, 0, 0.1, 0, 0]}, "wrist_1_joint moved with no command"),
        ({"pose": [0.0, -2.9, *HOME[2:]]}, "outside its"),
        ({"velocities": False}, "velocities on"),
        ({"active": False}, "switch_controllers --activate forward_velocity_controller"),
    ]:
        while True:  # a stall of a busy machine may be the first fault
            bench.get_moving(0.7)
            bench.health = {}
            bench.watch_stop(lambda quirks=quirks: bench.behave(**quirks))
            told = bench.is_told("the arm is stopped")
            if "active" in quirks and "does not move" in told:
                told = bench.is_told("is not active")
            assert bench.stays_still(0.2)
            bench.behave(pose=HOME)
            if not re.search("stalled|stale|guard", told.partition("To go on")[0]):
                break
        assert cause in told and "Stop the robot's program" not in told
    assert "cannot be asked for its joints" in run.output
    assert "the arm's model is taken from the robot file" in run.output


@pytest.mark.no_motion
def test_a_guard_objects_to_a_run_on_another_robot(start, namespace, bench):
    start(*stand_in(namespace, interface="velocity", model="ur5"))
    words = external(namespace)
    seven = yaml.safe_load(UR5)
    for key, value in {"joints": "extra", "home": 0, "lower": -1, "upper": 1}.items():
        seven[key].append(value)
    for key in ("dh_d", "dh_a", "dh_alpha"):
        seven[key].append(0)
    Path("guard.yaml").write_text(yaml.safe_dump(seven | {"stop_acceleration": 2}))
    start(*guard(namespace, "guard.yaml"))
    start(*pushing_policy(), *words, "start_guard:=false")
    bench.is_told("the guard has another robot than the run, in stop_acceleration, joints, home")
    assert bench.stays_still(1.5) and not bench.commands


def test_old_or_seldom_states_lose_the_verdict_and_another_clock_does_not(start, namespace, bench):
    start(*stand_in(namespace, clock=-1000.0, interface="velocity", model="ur5"))
    run = start(*pushing_run("run"), *external(namespace))
    bench.until_operated(lambda: int(bench.health.get("cycles", 0)) > 25)
    assert float(bench.health["sensor_age_p50"]) < 0.04
    run.says(f"robot external: this run moves the arm behind {namespace}/{COMMANDS}")
    assert "note:" not in run.output

    bench.behave(late=0.05)
    bench.until_operated(lambda: float(bench.health.get("sensor_age_p50", 0)) > 0.05)
    assert bench.health["held_dt"] == "false"
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130
    timing = summary("run")["timing"]
    assert not timing["held_dt"] and timing["sensor_age_p99"] > 0.05
    assert "sensor data were up to" in timing["likely_cause"]

    bench.behave(every=12, pose=HOME)
    bench.health = {}
    played = start(*pushing_policy(), *external(namespace))
    bench.until_operated(lambda: "sensor data" in bench.health.get("likely_cause", ""))
    played.signal_all(signal.SIGINT)
    assert played.ends() == 130 and "δt WAS NOT HELD" in played.output


def test_the_launcher_stops_an_arm_that_has_lost_its_env_node_and_its_guard(
    start, namespace, bench
):
    start(*stand_in(namespace))
    run = start(*pushing_policy(), *external(namespace))
    bench.get_moving(0.7)
    victims = [run.child(MODULES[name]) for name in ("guard", "env")]
    bench.watch_stop(lambda: [victim.kill() for victim in victims])
    assert len({speed for _, speed in bench.commands}) > 2, "it ramps"
    assert run.ends() == 1
    assert "the env node and the guard both fell silent" in run.output

    bench.behave(creep=[0, 0, 0, 0, 0, 0.3], pose=[*HOME[:2], 2.7, *HOME[3:]])
    check = start("dt_rl", "check", "ur5_ppo", *external(namespace))
    assert check.ends() == 1
    assert "PROBLEM  the arm is moving" in check.output
    assert "PROBLEM  elbow_joint is at 2.700 rad, outside" in check.output


@pytest.mark.no_motion
def test_a_run_that_never_gets_its_consent_has_no_verdict(start, namespace, bench):
    start(*stand_in(namespace, pose=[*HOME[:2], 0.5, *HOME[3:]]))
    run = start("dt_rl", "train", "ur5_ppo", *external(namespace), "output:=run")
    steps = bench.is_told("from its start pose").splitlines()[1:]
    assert len(steps) == 2 and f"dt-rl call {namespace}/resume" in steps[1]
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130 and not bench.commands
    assert "no verdict" in run.output and "NOT HELD" not in run.output
    assert summary("run")["timing"]["held_dt"] is None


@pytest.mark.no_motion
def test_a_node_that_only_listens_is_not_taken_for_the_driver(start, namespace, node):
    start(*stand_in(namespace, controller="elsewhere"))
    listen(node, Float64MultiArray, COMMANDS)
    check = start("dt_rl", "check", "ur5_ppo", *external(namespace))
    assert node.spin_for(90, lambda: check.popen.poll() is not None)
    assert check.ends() == 1 and f"Only {namespace}/probe listens" in check.output
