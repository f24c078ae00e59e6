"""Connects a `SimulatedArmDriver` to a driver's topics and services, under `simulated_driver`."""

import re
from array import array
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from xml.etree import ElementTree

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, Vector3, Wrench, WrenchStamped
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from dt_rl_core.ros import messages
from dt_rl_core.timing import to_seconds
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.controller import FROM_DESIRED_STATE
from dt_rl_env.robots.arm.model_check import tcp_frame
from dt_rl_env.robots.arm.sim_driver import SimulatedArmDriver
from dt_rl_env.robots.config import PRIVATE_DRIVER, WRENCH
from dt_rl_env.ros.arm.scene import SceneServer
from dt_rl_env.ros.arm.sim_gripper import SimulatedGripperController
from dt_rl_env.ros.arm.topics import CONTROLLERS
from dt_rl_env.ros.commands import COMMANDS, command_type
from dt_rl_env.ros.sensor import LATEST
from dt_rl_env.ros.sim_node import SimNode

REPORT_EVERY, TCP_EVERY = 1.0, 0.1  # seconds


def description_of(robot: ArmConfig) -> str:
    """Return the arm's URDF, with the joint names that this run uses."""
    tree = deepcopy(robot.description.tree)
    names = dict(zip(robot.urdf_joints, robot.joints, strict=True))
    for joint in tree.findall("joint"):
        joint.set("name", names.get(joint.attrib["name"], joint.attrib["name"]))
    return ElementTree.tostring(tree, "unicode")


class ArmSimNode(SimNode):
    """A node that simulates an arm's driver."""

    config: ArmConfig
    driver: SimulatedArmDriver

    def __init__(self, argv: list[str]) -> None:
        super().__init__("ur5_sim", argv, simulates="arm")
        robot = self.config
        self.driver = driver = SimulatedArmDriver(robot, self._runner.uses_cameras)
        driver.arm.rebuild_scene(self._build_scene)
        if not self._runner.has_scene:
            driver.arm.expect_no_scene()
        self._scene = SceneServer(self, self._runner, driver.arm)
        self._noise = np.random.default_rng(0)
        if self._runner.uses_cameras:
            for name, camera in robot.cameras.items():
                publish = self._publisher(Image, camera.topic)
                self.create_steady_timer(
                    1 / camera.rate, partial(self._report_frame, name, publish)
                )
        if robot.gripper and (fingers := driver.arm.fingers):
            self._gripper = SimulatedGripperController(self, robot.gripper, fingers)
            self._gripper_states = self._publisher(JointState, robot.gripper.states_topic)
        # Like the real driver, publish nothing on the program topic until the program first runs.
        self._program_said = False
        self._states = self.create_publisher(JointState, robot.joint_states_topic, messages.LATCHED)
        self._program = self._publisher(Bool, robot.program_topic, messages.LATCHED)
        self._scaling = self._publisher(Float64, robot.speed_scaling_topic)
        self._health = self._publisher(DiagnosticArray, robot.diagnostics_topic)
        self._tcp = self._publisher(PoseStamped, robot.tcp_pose_topic)
        self._controller = controller = self.add_node(
            robot.controller if re.fullmatch(r"[A-Za-z_]\w*", robot.controller, re.A) else "arm",
            self.resolve_topic_name(PRIVATE_DRIVER),
        )
        controller.declare_parameter("joints", list(robot.joints))
        if robot.command_interface == "trajectory":
            controller.declare_parameter(FROM_DESIRED_STATE, True)
        else:
            controller.declare_parameter("interface_name", robot.command_interface)
        topic = self.resolve_topic_name(robot.command_topic)
        controller.create_subscription(command_type(robot), topic, self._on_command, LATEST)
        describe = self._publisher(String, robot.description_topic, messages.LATCHED)
        describe(String(data=description_of(robot)))
        wrenches = {sensor.topic: sensor.type == WRENCH for sensor in robot.sensors.values()}
        self._wrenches = {
            topic: (self._publisher(WrenchStamped if stamped else Wrench, topic), stamped)
            for topic, stamped in wrenches.items()
        }
        self.create_subscription(
            Float64, f"{PRIVATE_DRIVER}/speed_slider", self._on_slider, COMMANDS
        )
        self._offer("dashboard_client/pause", driver.pause)
        self._offer("dashboard_client/stop", driver.stop)
        self._offer("dashboard_client/play", driver.play)
        self._offer("dashboard_client/unlock_protective_stop", driver.unlock_protective_stop)
        self._offer("inject/protective_stop", driver.inject_protective_stop)
        self.create_steady_timer(REPORT_EVERY, self._report_controllers)
        self.create_steady_timer(TCP_EVERY, self._report_tcp)

    def _on_command(self, message: Float64MultiArray | JointTrajectory) -> None:
        if isinstance(message, Float64MultiArray):
            self.driver.on_command(message.data)
        elif sorted(message.joint_names) == self.driver.names:
            from_desired = self._controller.get_parameter(FROM_DESIRED_STATE).value
            self.driver.interpolate_from_desired_state = from_desired
            order = [message.joint_names.index(name) for name in self.config.joints]
            self.driver.on_trajectory(
                [
                    (
                        point.time_from_start.sec + to_seconds(point.time_from_start.nanosec),
                        [point.positions[at] for at in order],
                        [point.velocities[at] if point.velocities else 0.0 for at in order],
                    )
                    for point in message.points
                ]
            )

    def _on_slider(self, message: Float64) -> None:
        if 0 <= message.data <= 100:
            self.driver.slider = message.data

    def _report(self) -> None:
        driver = self.driver
        if driver.program_running != self._program_said:
            self._program_said = driver.program_running
            self._program(Bool(data=driver.program_running))
        if not driver.silent:
            angles, speeds = array("d", driver.angles), array("d", driver.speeds)
            state = JointState(name=driver.names, position=angles, velocity=speeds)
            self._report_gripper(state)
            self._states.publish(messages.stamped(state))
            self._scene.report()
            self._scaling(Float64(data=float(driver.speed_scaling)))
            for topic, (publish, stamped) in self._wrenches.items():
                wrench = self._wrench_on(topic)
                publish(messages.stamped(WrenchStamped(wrench=wrench)) if stamped else wrench)

    def _report_gripper(self, arm: JointState) -> None:
        """Add the gripper's joint to the arm's state, or publish it on its own topic."""
        if not (gripper := self.config.gripper) or self.driver.opening is None:
            return
        self._gripper.step()
        state = JointState() if gripper.states_topic else arm
        state.name = [*state.name, gripper.joint]
        state.position.append(gripper.position(self.driver.opening))
        state.velocity.append(0.0)  # as Robotiq's and Franka's drivers report it
        self._gripper_states(messages.stamped(state))

    def _report_frame(self, name: str, publish: Callable[[Image], None]) -> None:
        if self.driver.silent:
            return
        message, pixels = messages.stamped(Image(encoding="rgb8")), self.driver.arm.draw(name)
        # A real camera's noise keeps a still scene from looking like a frozen camera.
        pixels[0, 0, 0] ^= self._noise.integers(4, dtype=np.uint8)
        message.height, message.width = pixels.shape[:2]
        message.step, message.data = 3 * message.width, array("B", pixels.tobytes())
        publish(message)

    def _wrench_on(self, topic: str) -> Wrench:
        values = self.driver.arm.wrench()
        for sensor in self.config.sensors.values():
            if sensor.topic == topic:
                values[sensor.wrench_part] = self.driver.arm.read(sensor)
        force, torque = (Vector3(x=x, y=y, z=z) for x, y, z in values.reshape(2, 3).tolist())
        return Wrench(force=force, torque=torque)

    def _report_tcp(self) -> None:
        if not (self.driver.silent or self.driver.frozen):
            tip, message = [*self.driver.arm.tip(), 1], PoseStamped()
            place, message.header.frame_id = message.pose.position, "base"
            frame = tcp_frame(self.config, self.driver.arm.angles)
            place.x, place.y, place.z, _ = np.linalg.solve(frame, tip).tolist()
            self._tcp(messages.stamped(message))

    def _report_controllers(self) -> None:
        state = "active" if self.driver.controller_active else "inactive"
        values = [KeyValue(key=f"{self.config.controller}.state", value=state)]
        status = DiagnosticStatus(name=f"controller_manager: {CONTROLLERS}", values=values)
        self._health(messages.stamped(DiagnosticArray(status=[status])))
