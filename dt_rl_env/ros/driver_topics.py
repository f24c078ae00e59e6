"""Listens to a ros2_control driver, and keeps a `DriverView` of it."""

import time
from array import array

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from dt_rl_core.ros import messages
from dt_rl_core.ros.eager import EagerReader
from dt_rl_core.ros.graph import Spinner
from dt_rl_env.robots.description import Robot
from dt_rl_env.robots.driver_view import DriverView
from dt_rl_env.robots.kinematics import Vector

# The driver uses each middleware's defaults. These two match any of them.
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
COMMANDS = QoSProfile(depth=1)
CONTROLLERS = "Controllers Activity"  # ends the name of the controller manager's status


def command_message(velocities: Vector) -> Float64MultiArray:
    return Float64MultiArray(data=array("d", velocities))


class DriverTopics:
    """It publishes nothing."""

    def __init__(self, spinner: Spinner, robot: Robot) -> None:
        self.view = DriverView(robot)
        self._node = node = spinner.node
        self.command_topic = node.resolve_topic_name(robot.command_topic)
        # Depth, since other robots' states may come between ours.
        several = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        states = node.create_subscription(
            JointState, robot.joint_states_topic, self._on_state, several
        )
        self.states = EagerReader(spinner, states)
        if robot.program_topic:
            node.create_subscription(Bool, robot.program_topic, self._on_program, messages.LATCHED)
        if robot.speed_scaling_topic:
            node.create_subscription(Float64, robot.speed_scaling_topic, self._on_scaling, LATEST)
        if robot.diagnostics_topic:
            node.create_subscription(
                DiagnosticArray, robot.diagnostics_topic, self._on_health, several
            )

    def survey(self, ours: tuple[str, ...]) -> None:
        """Looks at who else is on the command topic. `ours` are node names in our namespace."""
        here = self._node.get_namespace()
        self.view.listeners = self._node.count_subscribers(self.command_topic)
        self.view.rivals = [
            f"{each.node_namespace.rstrip('/')}/{each.node_name}"
            for each in self._node.get_publishers_info_by_topic(self.command_topic)
            # DDS finds an endpoint a moment before its node's name.
            if "UNKNOWN" not in each.node_name
            and not (each.node_namespace == here and each.node_name in ours)
        ]

    def _on_state(self, message: JointState) -> None:
        self.view.on_joint_state(message.name, message.position, message.velocity, time.monotonic())

    def _on_program(self, message: Bool) -> None:
        self.view.program_running = message.data

    def _on_scaling(self, message: Float64) -> None:
        self.view.speed_scaling = message.data

    def _on_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name.endswith(CONTROLLERS):
                self.view.on_controllers({pair.key: pair.value for pair in status.values})
