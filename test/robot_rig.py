"""A real-time run on the simulated driver, and a probe that watches its commands."""

import json
import os
import re
import shutil
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from ament_index_python.packages import get_packages_with_prefixes
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from dt_rl_agent.run.policy import export
from dt_rl_core.ros.profile import dds_profile
from support import PATIENCE, ROOT, Process, call, train, wait_for

MODULES = {"agent": "dt_rl_agent.node", "env": "dt_rl_env.node", "guard": "dt_rl_env.guard_node"}
COMMANDS = "simulated_driver/forward_velocity_controller/commands"
REAL_COMMANDS = "/forward_velocity_controller/commands"
ROS2 = Path(shutil.which("ros2") or "ros2")
MOCK = ("robot_ip:=127.0.0.1", "use_mock_hardware:=true")


def pushing_run(folder, experiment="ur5_ppo", action=None, **given):
    """A run to resume, which drives the elbow or a base at full speed, with room for seconds."""
    given |= {"normalize": False}
    train(experiment, output=folder, env_steps=1, hidden_sizes=[1], batch_size=1e5, **given)
    checkpoint = torch.load(Path(folder, "checkpoint.pt"))
    action = action or ([0.0, -2.0] if experiment == "ur5_ppo" else [2.0, 0.0])
    at = len(checkpoint["spec"]["observation_low"]) + 1 + len(action)  # the means' biases, log σ
    for part in (checkpoint["learner"]["networks"], checkpoint["policy"]):
        part["weights"].zero_()
        part["weights"][at : at + 2 * len(action)] = torch.tensor(action + [-9.0] * len(action))
    torch.save(checkpoint, Path(folder, "checkpoint.pt"))
    named = [f"task:={given['task']}"] if "task" in given else []
    return ("dt_rl", "train", f"resume:={folder}", "mode:=realtime", "env_steps:=1e6", *named)


def pushing_touch(folder, task="touch:Touch", **given):
    """As `pushing_run`, for the example task: its elbow moves at 0.5 rad/s."""
    return pushing_run(folder, None, [0, 0, -2.0, 0, 0, 0], task=task, base_dt=0.04, **given)


def deployed(words):
    """A `pushing_run`, deployed: it starts in half the time, with no torch."""
    _, _, resume, _, _, *named = words
    return ("dt_rl", "deploy", export(Path(resume.removeprefix("resume:="))), *named)


def pushing_policy():
    """The elbow's `pushing_run`, deployed as often as a test likes."""
    if not Path("pushing").exists():
        pushing_run("pushing")
    return ("dt_rl", "deploy", export(Path("pushing")))


def stand_in(namespace, **quirks):
    return (Path(sys.executable), ROOT / "test/stand_in.py", namespace, json.dumps(quirks))


def has_driver():
    sourced = ROS2.is_absolute() and "AMENT_PREFIX_PATH" in os.environ
    return sourced and "ur_robot_driver" in get_packages_with_prefixes()


def wait_for_controllers(driver):
    """Wait until the driver's launch file has loaded all of its controllers."""
    wait_for(lambda: len(re.findall(r"spawner-\d+\]: process has finished", driver.output)) == 2)


@contextmanager
def real_driver(ur_type, controller="forward_velocity_controller"):
    """ur_robot_driver's own launch file, on mock hardware, from when its controllers are loaded."""
    own = (f"initial_joint_controller:={controller}", "launch_rviz:=false")
    file = ("ur_robot_driver", "ur_control.launch.py", f"ur_type:={ur_type}")
    with dds_profile(shared_memory=False):
        driver = Process(ROS2, "launch", *file, *MOCK, *own)
    with driver:
        wait_for_controllers(driver)
        try:
            yield driver
        finally:
            driver.signal_all(signal.SIGINT)
            driver.popen.wait(PATIENCE)


class Probe:
    """Sees what the driver is told, and what the env node reports.

    The run is in the node's namespace, or `below` it.
    """

    def __init__(self, node, topic=COMMANDS, kind=Float64MultiArray, below=""):
        self.node, self.commands, self.health = node, [], {}
        self._namespace = node.get_namespace() + (below and f"/{below}")
        self._name = f"{self._namespace}/env"
        node.create_subscription(kind, topic, self._on_command, 1000)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 100)

    def _on_command(self, message):
        twist = getattr(message, "twist", message)
        if hasattr(twist, "linear"):
            speeds = twist.linear.x, twist.angular.z
        else:
            speeds = message.data if hasattr(message, "data") else message.velocity  # joint states
        self.commands.append((time.monotonic(), max(map(abs, speeds))))

    def _on_health(self, message):
        if (status := message.status[0]).name == self._name:
            self.health = {pair.key: pair.value for pair in status.values}
            self.health["message"] = status.message

    @property
    def speed(self):
        return self.commands[-1][1] if self.commands else 0.0

    def until(self, condition):
        assert self.node.spin_for(PATIENCE, condition), self.health

    def trigger(self, service):
        return call(self.node, Trigger, f"{self._namespace}/{service}")

    def operate(self, until=lambda: False):
        """Plays the operator: a stall of a busy machine is a real fault, and needs one too."""
        done = self.node.spin_for(0.5, until)
        if not done and self.health.pop("robot", "") == "stopped":
            self.trigger("rearm"), self.trigger("resume")
        return done

    def until_operated(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.operate(condition):
            assert time.monotonic() < deadline, self.health

    def get_moving(self, speed=0.99):
        self.commands.clear()
        self.until_operated(lambda: self.speed > speed)

    def watch_stop(self, cause):
        """Seconds from `cause()` to the first slower command, and to the first zero."""
        self.commands = self.commands[-1:]
        speed, start = self.speed, time.monotonic()
        cause()
        self.until(lambda: self.speed == 0)
        braking = next(when for when, now in self.commands if now < speed)
        return braking - start, self.commands[-1][0] - start

    def stays_still(self, seconds=0.5):
        self.commands.clear()
        return not self.node.spin_for(seconds, lambda: any(speed for _, speed in self.commands))


class SetpointProbe(Probe):
    """For an arm under position or trajectory control, from its robot file's values.

    `jump` is the largest step from one position command to the next, from the measured pose to a
    first command, or of the arm itself beyond what 0.5 rad/s explains.
    """

    def __init__(self, node, robot, above="simulated_driver"):
        self._robot, self.jump, self.pose, self._setpoint, self._stamp = robot, 0.0, None, None, 0
        kind = JointTrajectory if robot.command_interface == "trajectory" else Float64MultiArray
        super().__init__(node, f"{above}/{'/'.join(robot.command_topic.split('/')[-2:])}", kind)
        node.create_subscription(JointState, f"{above}/joint_states", self._on_state, 1000)

    def _on_state(self, state):
        pose = np.array([state.position[state.name.index(name)] for name in self._robot.joints])
        stamp = state.header.stamp.sec + 1e-9 * state.header.stamp.nanosec
        if self.pose is not None and self._robot.command_interface == "trajectory":
            self.jump = max(self.jump, np.abs(pose - self.pose).max() - 0.5 * (stamp - self._stamp))
        self.pose, self._stamp = pose, stamp

    def _on_command(self, message):
        if isinstance(message, JointTrajectory):
            assert not any(message.points[-1].velocities), "each ends at rest"
            speed = max(map(abs, message.points[0].velocities))
        else:
            before = self.pose if self._setpoint is None else self._setpoint
            self._setpoint = np.array(message.data)
            step = 0.0 if before is None else np.abs(self._setpoint - before).max()
            self.jump, speed = max(self.jump, step), round(step * self._robot.rate, 9)
        self.commands.append((time.monotonic(), speed))
