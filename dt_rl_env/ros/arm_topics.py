"""The topics of an arm's ros2_control driver."""

import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64

from dt_rl_core.ros import messages
from dt_rl_core.ros.eager import EagerReader
from dt_rl_core.ros.graph import Spinner
from dt_rl_env.robots.arm.description import ArmFile
from dt_rl_env.robots.arm.pilot import ArmPilot
from dt_rl_env.robots.arm.view import ArmView
from dt_rl_env.ros.driver_topics import LATEST, DriverTopics

CONTROLLERS = "Controllers Activity"  # ends the name of the controller manager's status


class ArmTopics(DriverTopics):
    view: ArmView

    def __init__(self, spinner: Spinner, robot: ArmFile) -> None:
        node = spinner.node
        # Depth, since other robots' states may come between ours.
        several = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        states = node.create_subscription(
            JointState, robot.joint_states_topic, self._on_state, several
        )
        super().__init__(node, ArmView(robot), [EagerReader(spinner, states)])
        if robot.program_topic:
            node.create_subscription(Bool, robot.program_topic, self._on_program, messages.LATCHED)
        if robot.speed_scaling_topic:
            node.create_subscription(Float64, robot.speed_scaling_topic, self._on_scaling, LATEST)
        if robot.diagnostics_topic:
            node.create_subscription(
                DiagnosticArray, robot.diagnostics_topic, self._on_health, several
            )

    def pilot(self, dt: float) -> ArmPilot:
        return ArmPilot(self.view, dt, time.monotonic)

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
