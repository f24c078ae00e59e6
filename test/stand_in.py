"""An arm's driver that misbehaves on request, and shares no code with the product's.

`python test/stand_in.py NAMESPACE JSON` starts it with those of QUIRKS changed. A JSON object on
its topic `quirks` changes them while it runs.
"""

import json
import random
import sys
import time
from collections import deque
from math import pi

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String

from dt_rl_core.ros.messages import LATCHED
from dt_rl_core.ros.node import GraphNode

JOINTS = [f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow")]
JOINTS += [f"wrist_{number}_joint" for number in (1, 2, 3)]
HOME = [1.58724391, -2.4, 1.5, -0.71790582, 1.63685572, 1.00910473]
# Universal Robots' published d1, a2, a3, d4, d5 and d6, in metres.
MODELS = {
    "ur5": (0.089159, -0.425, -0.39225, 0.10915, 0.09465, 0.0823),
    "ur5e": (0.1625, -0.425, -0.3922, 0.1333, 0.0997, 0.0996),
    "ur10": (0.1273, -0.612, -0.5723, 0.163941, 0.1157, 0.0922),
}
PERIOD = 0.008
QUIRKS = {
    "controller": "forward_velocity_controller",  # its topic's, at the start only
    "interface": "",  # with one, a node of that name has a controller's parameters
    "model": "",  # with one, it publishes that robot_description
    "tcp": None,  # x, y, z in `base`
    "order": [0, 1, 2, 3, 4, 5],  # the joint that each entry of a command drives
    "gain": 1.0,
    "creep": [0.0] * 6,  # rad/s, whatever is commanded
    "slider": 100.0,
    "active": True,
    "lag": 0.0,  # seconds from a command to the motion
    "noise": 0.0,  # σ of a position in rad; a velocity has ten times that
    "every": 1,  # loop whose state is published
    "late": 0.0,  # seconds from a measurement until it is published
    "clock": 0.0,  # seconds that its stamps are ahead
    "velocities": True,
}


def urdf(model, prefix=""):
    """With the frames that ur_description gives a UR, under a mounting, and with a tool."""
    d1, a2, a3, d4, d5, d6 = MODELS[model]
    places = [(0, 0, d1), (0, 0, 0), (a2, 0, 0), (a3, 0, d4), (0, -d5, 0), (0, d6, 0)]
    turns = [(0, 0, 0), (pi / 2, 0, 0), (0, 0, 0), (0, 0, 0), (pi / 2, 0, 0), (pi / 2, pi, pi)]
    joints = [
        ("mounting", "fixed", (0.3, 0, 0.8), (0.4, 0, pi)),
        *zip((prefix + name for name in JOINTS), ["revolute"] * 6, places, turns, strict=True),
        ("tool", "fixed", (0, 0, 0.2), (0, 0, 0)),
    ]
    text = "".join(
        f'<joint name="{name}" type="{kind}"><parent link="{index}"/><child link="{index + 1}"/>'
        '<origin xyz="{} {} {}" rpy="{} {} {}"/><axis xyz="0 0 1"/></joint>'.format(*place, *turn)
        for index, (name, kind, place, turn) in enumerate(joints)
    )
    return f'<robot name="{model}">{text}</robot>'


class StandIn:
    def __init__(self, node, quirks):
        self.quirks, self.angles, self.speeds = dict(QUIRKS), list(HOME), [0.0] * 6
        self.change(quirks)
        self.held, self.commands, self.states = [0.0] * 6, deque(), deque()
        self.last, self.loops, self.noise = time.time(), 0, random.Random(0)
        node = taker = node
        name = self.quirks["controller"]
        if self.quirks["interface"]:
            taker = node.add_node(name, node.get_namespace())
            taker.declare_parameter("joints", [JOINTS[joint] for joint in self.quirks["order"]])
            taker.declare_parameter("interface_name", self.quirks["interface"])
        taker.create_subscription(Float64MultiArray, f"{name}/commands", self.on_command, 1)
        node.create_subscription(String, "quirks", lambda m: self.change(json.loads(m.data)), 10)
        program = "io_and_status_controller/robot_program_running"
        node.create_publisher(Bool, program, LATCHED).publish(Bool(data=True))
        if model := self.quirks["model"]:
            described = node.create_publisher(String, "robot_description", LATCHED)
            described.publish(String(data=urdf(model)))
        if self.quirks["tcp"]:
            self.tcp = node.create_publisher(PoseStamped, "tcp_pose_broadcaster/pose", 1)
        self.joint_states = node.create_publisher(JointState, "joint_states", 1)
        scaling = "speed_scaling_state_broadcaster/speed_scaling"
        self.scaling = node.create_publisher(Float64, scaling, 1)
        self.health = node.create_publisher(DiagnosticArray, "diagnostics", 1)
        node.create_timer(PERIOD, self.loop)
        node.create_timer(1.0, self.report)

    def change(self, quirks):
        self.angles = quirks.pop("pose", self.angles)
        assert quirks.keys() <= QUIRKS.keys()
        self.quirks |= quirks

    def on_command(self, message):
        self.commands.append((time.time() + self.quirks["lag"], list(message.data)))

    def loop(self):
        quirks, now = self.quirks, time.time()
        while self.commands and self.commands[0][0] <= now:
            self.held = self.commands.popleft()[1]
        self.speeds = list(quirks["creep"])
        for joint, speed in zip(quirks["order"], self.held, strict=True):
            self.speeds[joint] += speed * quirks["gain"] * quirks["slider"] / 100 * quirks["active"]
        seconds, self.last, self.loops = now - self.last, now, self.loops + 1
        self.angles = [at + v * seconds for at, v in zip(self.angles, self.speeds, strict=True)]
        if self.loops % quirks["every"] == 0:
            self.states.append((now, self.measure(now)))
        while self.states and self.states[0][0] + quirks["late"] <= now:
            self.joint_states.publish(self.states.popleft()[1])
        self.scaling.publish(Float64(data=float(quirks["slider"])))
        if quirks["tcp"]:
            pose = PoseStamped()
            place, pose.header.frame_id = pose.pose.position, "base"
            place.x, place.y, place.z = quirks["tcp"]
            self.tcp.publish(pose)

    def measure(self, now):
        sigma, gauss = self.quirks["noise"], self.noise.gauss
        state = JointState(name=JOINTS, position=[gauss(at, sigma) for at in self.angles])
        known = self.speeds if self.quirks["velocities"] else [float("nan")] * 6
        state.velocity = [gauss(speed, 10 * sigma) for speed in known]
        stamp = divmod(int((now + self.quirks["clock"]) * 1e9), 10**9)
        state.header.stamp.sec, state.header.stamp.nanosec = stamp
        return state

    def report(self):
        state = "active" if self.quirks["active"] else "inactive"
        values = [KeyValue(key=f"{self.quirks['controller']}.state", value=state)]
        status = DiagnosticStatus(name="controller_manager: Controllers Activity", values=values)
        self.health.publish(DiagnosticArray(status=[status]))


if __name__ == "__main__":
    place = ["--ros-args", "-r", f"__ns:={sys.argv[1]}"]
    with GraphNode("stand_in", place) as node:
        StandIn(node, json.loads(sys.argv[2]))
        while True:
            node.spin_once()
