"""The topics of an arm's ros2_control driver."""

import time
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, String

from dt_rl_core.ros import messages
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.controller import CONTROLLER_PARAMETERS, controllers
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.ros.arm.gripper import GripperAction, GripperTopic
from dt_rl_env.ros.arm.held_command import PROGRAM_TOPIC, HeldCommandServices
from dt_rl_env.ros.listeners import PATIENCE
from dt_rl_env.ros.sensor import LATEST, Reading, Sensor
from dt_rl_env.ros.topics import RobotTopics

CONTROLLERS = "Controllers Activity"  # the end of the controller manager's diagnostic status name
SETTLING = 1.2  # seconds to discover the driver's other topics, and for its manager to report
# Keep several messages, since other robots may publish on the same topic between this arm's.
SEVERAL = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


class ArmTopics(RobotTopics):
    """Subscribes to an arm's driver, and queries its controller's joints and command interface."""

    robot: ArmState
    parameters = CONTROLLER_PARAMETERS

    def __init__(self, node: Node, config: ArmConfig) -> None:
        states = Sensor(node, JointState, config.joint_states_topic, self._on_state, SEVERAL)
        super().__init__(node, ArmState(config), [states])
        for kind, topic, callback, qos in (
            (Bool, config.program_topic, self._on_program, messages.LATCHED),
            (Float64, config.speed_scaling_topic, self._on_scaling, LATEST),
            (DiagnosticArray, config.diagnostics_topic, self._on_health, SEVERAL),
            (String, config.description_topic, self._on_description, messages.LATCHED),
        ):
            if topic:
                node.create_subscription(kind, topic, callback, qos)
        self._config, topic = config, config.tcp_pose_topic
        self._tcp = Sensor(node, PoseStamped, topic, self._on_tcp) if topic else None
        # The topics that are still to be compared with the robot file.
        self._unheard = {config.description_topic, config.tcp_pose_topic} - {""}
        self._born = self._without_controller = self._without_states = time.monotonic()
        self._asks_manager = False
        self.robot.pending = "looking for the driver"
        has_services = self.robot.config.program_topic.endswith(PROGRAM_TOPIC)
        self._held = HeldCommandServices(node, self.robot) if has_services else None
        self._gripper: GripperAction | GripperTopic | None = None
        if (gripper := config.gripper) and self.robot.gripper:
            link = GripperAction if gripper.action else GripperTopic
            self._gripper = link(node, gripper, self.robot.gripper)
            self.robot.gripper_problem = self._gripper.survey()
            if topic := gripper.states_topic:
                self._sensors.append(Sensor(node, JointState, topic, self._on_gripper, SEVERAL))

    def survey(self) -> None:
        super().survey()
        robot, now = self.robot, time.monotonic()
        if self._gripper:
            robot.gripper_problem = self._gripper.survey()
        if self._tcp and robot.by_tcp is None:
            self.catch_up()
            self._tcp.poll()
        if not robot.states:  # the TCP pose cannot be compared yet, so its wait has not begun
            self._without_states = now
        found = controllers(robot.config, robot.listeners)
        for controller in found:
            self._ask_manager(controller.name)
        if not found:
            self._without_controller = now
            robot.pending = robot.pending if now < self._born + PATIENCE else ""
            return
        is_early = now < max(self._without_controller, self._without_states) + PATIENCE
        asking = (
            now < self._without_controller + SETTLING
            or self.awaits_answers
            or (is_early and any(map(self._publishers, self._unheard)))
        )
        robot.pending = "asking the driver what it drives" if asking else ""

    def drop_held_command(self, is_stalled: bool) -> None:
        if self._held:
            self._held.tick(is_stalled)

    def _ask_manager(self, controller: str) -> None:
        """Subscribe to the controller manager's activity topic, if its message type is installed.

        That topic belongs to one manager, so it takes precedence over the shared diagnostics.
        """
        namespace, _, name = controller.rpartition("/")
        if name == self.robot.config.controller and not self._asks_manager:
            self._asks_manager = True
            if find_spec("controller_manager_msgs"):
                from controller_manager_msgs import msg

                # Added in ros2_control 4.28.
                if kind := getattr(msg, "ControllerManagerActivity", None):
                    topic = f"{namespace}/controller_manager/activity"
                    self._node.create_subscription(kind, topic, self._on_activity, messages.LATCHED)

    def _on_state(self, reading: Reading) -> None:
        state = reading.message
        self.robot.on_joint_state(
            state.name, state.position, state.velocity, reading.arrival, reading.delay
        )
        if self._config.gripper and not self._config.gripper.states_topic:
            self._on_gripper(reading)

    def _on_gripper(self, reading: Reading) -> None:
        self.robot.on_gripper_state(reading.message.name, reading.message.position, reading.arrival)

    def _on_tcp(self, reading: Reading) -> None:
        frame, place = reading.message.header.frame_id, reading.message.pose.position
        prefix = frame.removesuffix("base")  # another arm's pose has a different prefix or frame
        if not frame or (prefix != frame and self.robot.config.joints[0].startswith(prefix)):
            self.robot.on_tcp((place.x, place.y, place.z), time.monotonic())
        if self.robot.by_tcp is not None:
            self._unheard.discard(self._config.tcp_pose_topic)

    def _on_description(self, message: String) -> None:
        self._unheard.discard(self._config.description_topic)
        self.robot.on_description(message.data)

    def _on_program(self, message: Bool) -> None:
        self.robot.program_running = message.data

    def _on_scaling(self, message: Float64) -> None:
        self.robot.speed_scaling = message.data

    def _on_activity(self, message: Any) -> None:
        states = {controller.name: controller.state.label for controller in message.controllers}
        self.robot.activity.certain = states.get(self.robot.config.controller)

    def _on_health(self, message: DiagnosticArray) -> None:
        key = f"{self.robot.config.controller}.state"
        for status in message.status:
            if status.name.endswith(CONTROLLERS):
                for state in (pair.value for pair in status.values if pair.key == key):
                    self.robot.activity.on_report(state, time.monotonic())
