"""The stand-in UR5, in a network namespace of its own, and the programs that join it there.

The driver's servers listen on every interface, so they never run in the machine's own namespace.
"""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from ament_index_python.packages import get_package_prefix

from dt_rl_core.ros.profile import dds_profile
from robot_rig import ROS2, has_driver, wait_for_controllers
from support import PATIENCE, ROOT

ISOLATED = ("--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def why_not():
    """Return the reason why the hardware plugin cannot be run here, or ""."""
    plugin = "lib/libur_robot_driver_plugin.so"
    if not (has_driver() and Path(get_package_prefix("ur_robot_driver"), plugin).exists()):
        return "ur_robot_driver's hardware plugin is not on PyPI; source a ROS 2 install"
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return "a network namespace needs unshare, nsenter and ip"
    if subprocess.run(["unshare", *ISOLATED, "true"], capture_output=True, check=False).returncode:
        return "this user may not make a network namespace"
    return ""


class Cell:
    """Operates the stand-in robot, and reads its true motion."""

    def __init__(self, start):
        self._start, self._log = start, Path("robot.log").absolute()
        words = sys.executable, ROOT / "test/ur_robot.py", self._log
        self._robot = start(Path("unshare"), *ISOLATED, *words, stdin=subprocess.PIPE, bufsize=0)
        self._robot.says("listening")

    def start(self, module, *words):
        program = [module] if isinstance(module, Path) else [sys.executable, "-m", module]
        return self._start(Path("nsenter"), "-t", self._robot.popen.pid, "--net", *program, *words)

    def start_driver(self, controller="forward_velocity_controller", *words):
        with dds_profile(shared_memory=False):
            driver = self.start(
                *(ROS2, "launch", "ur_robot_driver", "ur_control.launch.py", "ur_type:=ur5"),
                *("robot_ip:=127.0.0.1", "launch_rviz:=false"),
                *(f"initial_joint_controller:={controller}", *words),
            )
        wait_for_controllers(driver)
        return driver

    def do(self, *actions):
        for action in actions:
            self._robot.popen.stdin.write(f"{action}\n".encode())
            time.sleep(0.05)

    def call(self, service):
        caller = self.start("dt_rl", "call", service)
        return caller.popen.wait(PATIENCE) == 0, caller.output

    def motion(self, since):
        """Return the rows of time, runtime state, angles and speeds from this time on."""
        lines = []
        for line in reversed(self._log.read_text().split("\n")[:-1]):
            lines.append(line.split())
            if float(lines[-1][0]) < since:
                break
        return np.array(lines[::-1], float)

    @property
    def speed(self):
        with suppress(IndexError):
            return np.abs(self.motion(np.inf)[-1, 8:]).max()
        return 0.0

    def travel(self, since):
        """Return the furthest that a joint has moved from this time on."""
        return np.ptp(self.motion(since)[:, 2:8], axis=0).max()
