"""Against an installed ur_robot_driver: on mock hardware and loopback, so never a real robot.

The driver's names are global, so these run one at a time, in the tests' own DDS domain.
"""

import signal
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
from sensor_msgs.msg import JointState

from arms import arm
from robot_rig import (
    MOCK,
    MODULES,
    REAL_COMMANDS,
    ROS2,
    Probe,
    SetpointProbe,
    has_driver,
    pushing_policy,
    pushing_run,
    real_driver,
)
from support import ROOT, listen, rows, summary, wait_for

if not has_driver():
    pytest.skip("ur_robot_driver is not on PyPI; source a ROS 2 install", allow_module_level=True)

EXTERNAL = ("robot:=external", "use_mock_hardware:=true")


@pytest.fixture
def probe(node):
    return Probe(node, REAL_COMMANDS)


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != "zombie":
                found.append(process)
    return found


@pytest.mark.parametrize(
    ("end", "status"), [("ctrl-c", 130), ("env", 1), ("env guard", 1), ("launch", -signal.SIGKILL)]
)
def test_with_robot_driver_the_arm_comes_to_rest_before_the_driver_leaves(
    start, namespace, node, end, status
):
    probe = Probe(node, namespace + REAL_COMMANDS)
    words = (*pushing_run("run")[2:], "robot:=driver", *MOCK, f"namespace:={namespace}")
    run = start(ROS2, "launch", ROOT / "launch/ur5_ppo.launch.py", *words)
    probe.get_moving(0.7)
    states = listen(node, JointState, "joint_states")
    probe.until(lambda: len(states) > 1)
    started = psutil.Process(run.popen.pid).children(recursive=True)
    (manager,) = [each for each in started if "ros2_control" in each.name()]
    assert not any(area.path.startswith("/dev/shm/fastrtps") for area in manager.memory_maps())
    if end == "ctrl-c":
        run.signal_all(signal.SIGINT)
    elif end == "launch":
        run.popen.kill()
    else:
        for victim in [run.child(MODULES[name]) for name in end.split()]:
            victim.kill()
    probe.until(lambda: not living(started))
    assert run.popen.wait() == status
    speeds = [max(map(abs, state.velocity)) for state in states]
    assert speeds[1] > 0.5 and speeds[-20:] == [0] * 20
    assert len({after for before, after in pairwise(speeds) if after < before}) > 5, "it ramps"
    assert summary("run")["status"] == ("failed" if "env" in end else "interrupted")


def test_two_drivers_run_side_by_side_and_a_run_ends_with_its_own_manager(start, namespace, node):
    policy, runs, probes = pushing_policy()[-1], [], []
    for side in ("left", "right"):
        own = (f"namespace:={namespace}/{side}", f"tf_prefix:={side}_", f"policy_file:={policy}")
        file = ROOT / "launch/policy.launch.py"
        runs.append(start(ROS2, "launch", file, "robot:=driver", *MOCK, *own))
        probes.append(Probe(node, side + REAL_COMMANDS, below=side))
    states = listen(node, JointState, "right/joint_states")
    for probe in probes:
        probe.get_moving(0.7)
    assert {name for state in states for name in state.name} >= {"right_elbow_joint"}
    assert not node.count_publishers("/joint_states")
    left, right = runs
    started = psutil.Process(left.popen.pid).children(recursive=True)
    next(process for process in started if "ros2_control" in process.name()).kill()
    assert left.ends() == 1 and "the driver's ros2_control_node ended" in left.output
    wait_for(lambda: not living(started))
    assert right.popen.poll() is None
    right.signal_all(signal.SIGINT)
    assert right.ends() == 130


def test_the_real_driver_is_asked_and_its_answers_are_held_against_the_robot_file(
    start, namespace, node, probe
):
    def finish(*words):
        process = start(*words)
        probe.until(lambda: process.popen.poll() is not None)
        return process

    ur5 = (ROOT / "config/robots/ur5.yaml").read_text()
    Path("order.yaml").write_text(ur5.replace("wrist_1_joint, wrist_2", "wrist_2_joint, wrist_1"))
    with real_driver("ur5"):
        check = finish("dt_rl", "check", "ur5_ppo", *EXTERNAL).output
        assert "the arm is ready" in check and "taken from the robot file" not in check
        for word, cause in [
            ("command_topic:=/forward_position_controller/commands", "takes position commands"),
            ("command_topic:=/forward_effort_controller/commands", "takes effort commands"),
            ("robot_file:=order.yaml", "takes the joints shoulder_pan_joint, "),
            ("ur_type:=ur5e", "describes ur5, "),
        ]:
            refused = finish("dt_rl", "train", "ur5_ppo", *EXTERNAL, word)
            assert refused.ends() == 2 and cause in refused.output
        assert not probe.commands

        run = start(*pushing_policy(), *EXTERNAL, f"namespace:={namespace}")
        probe.get_moving(0.7)
        switch = (ROS2, "control", "switch_controllers")
        assert finish(*switch, "--deactivate", "forward_velocity_controller").popen.poll() == 0
        run.says("stopped: forward_velocity_controller is not active; `ros2 control switch_contr")
        assert "Stop the robot's program" not in run.output
        assert finish(*switch, "--activate", "forward_velocity_controller").popen.poll() == 0
        probe.get_moving(0.7)
        run.signal_all(signal.SIGINT)
        wait_for(lambda: run.popen.poll() == 130)


@pytest.mark.parametrize("ur_type", ["ur10", "ur5e"])
def test_another_model_behind_the_real_driver_is_refused(start, probe, ur_type):
    with real_driver(ur_type):
        check = start("dt_rl", "check", "ur5_ppo", *EXTERNAL)
        assert check.ends() == 1 and f"describes {ur_type}, " in check.output


@pytest.mark.parametrize(
    ("ur_type", "controller"),
    [
        ("ur10", "forward_velocity_controller"),
        ("ur3", "forward_position_controller"),
        ("ur5", "scaled_joint_trajectory_controller"),
    ],
)
def test_a_file_from_the_real_stack_drives_its_controller_and_a_kill_stops_it(
    start, namespace, node, ur_type, controller
):
    with real_driver(ur_type, controller):
        # Only mock hardware can follow the stock trajectory controller, so that is never chosen.
        named = [f"controller:={controller}"] if "trajectory" in controller else []
        assert start("dt_rl", "robot", "output:=arm.yaml", *named).ends() == 0
        robot = arm("arm.yaml")
        assert (robot.controller, robot.rate, robot.tip_link) == (controller, 125, "tool0")
        probe = (
            SetpointProbe(node, robot, "") if robot.takes_positions else Probe(node, REAL_COMMANDS)
        )
        given = {"task": "point", "robot_file": "arm.yaml", "dt": 0.04}
        words = pushing_run("run", None, [0, 0, 2.0, 0, 0, 0], **given)
        run = start(*words, *EXTERNAL, f"namespace:={namespace}")
        probe.until_operated(lambda: len(rows("run")) > 2)
        probe.get_moving(0.49)
        states = listen(node, JointState, "/joint_states")
        probe.until(lambda: len(states) > 3)
        braking, at_rest = probe.watch_stop(run.child(MODULES["env"]).kill)
        probe.until(lambda: run.popen.poll() is not None)
    elbow = [state.position[state.name.index("elbow_joint")] for state in states]
    print(f"braking {braking:.3f} s, at rest {at_rest:.3f} s, {elbow[-1] - elbow[3]:.3f} rad on")
    print(f"jump {getattr(probe, 'jump', 0):.4f} rad;", summary("run")["timing"])
    assert elbow[-1] > elbow[1] > 0 and max(elbow) - elbow[-1] < 0.01
    assert max(elbow[-20:]) - min(elbow[-20:]) < 1e-6
    assert getattr(probe, "jump", 0) < 0.01


@pytest.mark.parametrize(
    "controller",
    [
        "forward_velocity_controller",
        "forward_position_controller",
        "scaled_joint_trajectory_controller",
    ],
)
def test_identify_finds_that_mock_hardware_is_nearly_ideal(start, namespace, node, controller):
    with real_driver("ur5", controller):
        assert start("dt_rl", "robot", "output:=arm.yaml", f"controller:={controller}").ends() == 0
        words = "robot_file:=arm.yaml", "output:=fitted.yaml", f"namespace:={namespace}"
        run = start("dt_rl", "identify", *words, *EXTERNAL)
        assert run.ends() == 0 and "POOR" not in run.output
    for joint in arm("fitted.yaml").joint_models:
        assert joint.delay + joint.lag < 0.03 and joint.gain == pytest.approx(1, abs=0.03)
