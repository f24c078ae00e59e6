"""Against ur_robot_driver's hardware plugin, with our stand-in for the robot's side."""

import re
import signal
import time
from pathlib import Path

import pytest

from robot_rig import ROS2, pushing_policy, pushing_run, wait_for_controllers
from support import PATIENCE, ROOT, summary, wait_for
from ur_cell import Cell, why_not

if reason := why_not():
    pytest.skip(reason, allow_module_level=True)


@pytest.fixture
def cell(start):
    return Cell(start)


def get_moving(cell, namespace):
    """Play the operator until the arm moves fast. A stall of a busy machine needs one too."""
    deadline = time.monotonic() + PATIENCE
    while True:
        cell.do("play")
        cell.call(f"{namespace}/rearm"), cell.call(f"{namespace}/resume")
        for _ in range(400):
            if cell.speed > 0.7:
                return
            time.sleep(0.02)
        assert time.monotonic() < deadline


def stops_and_stays(cell, run, fault, cause, recovery):
    """Assert that the run names the cause, and that the robot's return does not move the arm."""
    before = len(run.output)
    cell.do(fault)
    wait_for(lambda: re.search(cause, run.output[before:]) and not cell.speed)
    time.sleep(1)
    stopped = time.monotonic()
    cell.do(*recovery)
    time.sleep(1.5)
    assert cell.travel(stopped) < 0.001


def test_training_waits_for_the_program_and_survives_each_stop_of_the_robot(cell, namespace):
    words = (*pushing_run("run")[2:], "robot:=driver", "robot_ip:=127.0.0.1")
    run = cell.start(
        ROS2, "launch", ROOT / "launch/ur5_ppo.launch.py", *words, f"namespace:={namespace}"
    )
    run.says("waiting to move: the robot's program is not running")
    wait_for_controllers(run)  # or the driver deactivates one as the program starts
    assert cell.travel(0) == 0
    for scenario in [
        ("pause", "speed scaling is 0", ["play"]),
        ("protective_stop", "speed scaling is 0", ["unlock", "play"]),
        # The driver reports an ended program on two topics, and either may arrive first.
        ("cut_commands", "program is not running|speed scaling is 0", ["play"]),
        ("cut_data", "the driver has lost the robot", ["restore_data", "play"]),
    ]:
        get_moving(cell, namespace)
        stops_and_stays(cell, run, *scenario)
    get_moving(cell, namespace)
    cell.do("slider 50")
    run.says("speed scaling is 50%")
    run.signal_all(signal.SIGINT)
    assert run.popen.wait(PATIENCE) == 130 and not cell.speed
    assert summary("run")["status"] == "interrupted"


def test_check_reads_the_tcp_and_a_lost_robot_never_jumps_to_its_old_setpoint(cell, namespace):
    ur5 = (ROOT / "config/robots/ur5.yaml").read_text().replace("_velocity_", "_position_")
    Path("arm.yaml").write_text(f"{ur5}command_interface: position\n")
    words = "robot:=external", "robot_file:=arm.yaml"
    cell.start_driver("forward_position_controller")
    cell.do("tool 0.1")
    check = cell.start("dt_rl", "check", "ur5_ppo", *words)
    assert check.ends() == 1 and "the pendant's TCP is (0, 0, 0.1) m from the tip" in check.output
    cell.do("tool 0")
    run = cell.start(*pushing_policy(), *words, f"namespace:={namespace}")
    run.says("waiting to move: the robot's program is not running")
    get_moving(cell, namespace)
    stops_and_stays(
        cell, run, "cut_data", "the driver has lost the robot", ["play", "restore_data"]
    )
    get_moving(cell, namespace)
