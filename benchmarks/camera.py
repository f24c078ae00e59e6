"""Count the frames of a 640 × 480 camera at 30 Hz that arrive, and time a control tick beside it.

Another process publishes best-effort or reliably. A Panda follows a `TipVelocity` at 100 Hz.
"""

import os
import subprocess
import sys
import time
from array import array

import numpy as np
from harness import machine
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from dt_rl_core import priority
from dt_rl_core.process import finish_loading
from dt_rl_core.ros.messages import stamped
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.commands import Command, Step, TipVelocity
from dt_rl_env.robots.driver_state import Listener, Measurement
from dt_rl_env.ros.arm.topics import ArmTopics
from dt_rl_env.safety.driver_loop import DriverLoop

FRAMES, RATE, PERIOD = 600, 30, 0.01
NAMESPACE = "/dt_rl_camera_benchmark"


def publish(reliability: str) -> None:
    with GraphNode("camera", []) as node:
        qos = 5 if reliability == "reliable" else qos_profile_sensor_data
        publisher = node.create_publisher(Image, f"{NAMESPACE}/wrist/image_raw", qos)
        pixels = array("B", np.random.default_rng(0).bytes(640 * 480 * 3))
        message = Image(height=480, width=640, step=1920, encoding="rgb8", data=pixels)
        node.spin_for(10, publisher.get_subscription_count)
        start = time.monotonic() + 0.5
        for frame in range(FRAMES):
            time.sleep(max(0, start + frame / RATE - time.monotonic()))
            message.data[0] = frame % 256
            publisher.publish(stamped(message))
        time.sleep(0.2)


def measure(node: GraphNode, reliability: str) -> tuple[int, np.ndarray]:
    """Return the frames that arrived, and the seconds of each tick. "none" has no camera."""
    place = {"mode": "realtime", "robot": "external", "driver_namespace": NAMESPACE}
    topics = ArmTopics(node, load_robot(validate({"task": "lift_camera"} | place)))
    robot, config = topics.robot, topics.robot.config
    loop, pose, command = DriverLoop(robot, 1e9), np.array(config.home), config.zeros
    if reliability != "none":
        topics.use_cameras()
        publisher = subprocess.Popen([sys.executable, __file__, reliability])
        node.spin_for(20, lambda: topics.survey() or robot.cameras[0].count)
    robot.listeners = [Listener("/controller", interface="velocity")]
    robot.pending = robot.gripper_problem = ""
    loop.prepare([Step(config.home)])
    times, start = [], time.monotonic()
    for tick in range(round((FRAMES / RATE - 0.5) / PERIOD)):
        time.sleep(max(0, start + tick * PERIOD - time.monotonic()))
        now, pose = time.monotonic(), pose + PERIOD * np.array(command)
        robot.on_joint_state(config.joints, pose.tolist(), command, now)
        robot.on_gripper_state([config.gripper.joint], [0.04], now)
        robot.on_sensor("wrench", Measurement([0.0] * 3, now, 0.0))
        loop.faults.on_guard("", now)
        if loop.ready:
            loop.begin()
        twist = Command(TipVelocity, [0, 0.1 * np.cos(tick * PERIOD), 0, 0, 0, 0])
        loop.follow(lambda state, twist=twist: twist)
        command = loop.tick(PERIOD) or config.zeros
        times.append(time.monotonic() - now)
    assert loop.running, loop.fault or loop.waiting
    if reliability != "none":
        publisher.wait()
    return sum(camera.count for camera in robot.cameras), np.array(times)


def main() -> None:
    print(f"{machine()}\n\n| Camera | Frames that arrive | Tick, ms: median, p99 |\n|---|---|---|")
    finish_loading()
    if priority.is_allowed():
        priority.take(priority.ENV)
    for reliability in "none", "best_effort", "reliable":
        with GraphNode("reader", []) as node:
            frames, times = measure(node, reliability)
        usual, slow = 1000 * np.quantile(times, [0.5, 0.99])
        print(
            f"| {reliability} | {frames} of {FRAMES * bool(frames)} | {usual:.2f}, {slow:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    publish(sys.argv[1]) if sys.argv[1:] else main()
