"""Puts a `SimulatedDriver` on the driver's topics and services, under their private names."""

import time
from array import array
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray
from std_srvs.srv import Trigger

from dt_rl_core.ros import messages
from dt_rl_env.robots.description import PRIVATE_DRIVER, Robot
from dt_rl_env.robots.simulated_driver import SimulatedDriver
from dt_rl_env.ros.driver_topics import COMMANDS, CONTROLLERS


class SimulatedTopics:
    def __init__(self, node: Node, robot: Robot) -> None:
        self._driver = driver = SimulatedDriver(robot)
        self._robot, self._node = robot, node
        self._born, self._steps = time.monotonic(), 0
        self._program_said = False  # the driver is silent until the program first runs
        self._states = node.create_publisher(JointState, robot.joint_states_topic, COMMANDS)
        self._program = self._optional(Bool, robot.program_topic, messages.LATCHED)
        self._scaling = self._optional(Float64, robot.speed_scaling_topic, COMMANDS)
        self._health = self._optional(DiagnosticArray, robot.diagnostics_topic, COMMANDS)
        node.create_subscription(
            Float64MultiArray,
            robot.command_topic,
            lambda said: driver.on_command(said.data),
            COMMANDS,
        )
        node.create_subscription(
            Float64, f"{PRIVATE_DRIVER}/speed_slider", self._on_slider, COMMANDS
        )
        for name, action in {
            "dashboard_client/pause": driver.pause,
            "dashboard_client/play": driver.play,
            "dashboard_client/unlock_protective_stop": driver.unlock_protective_stop,
            "inject/protective_stop": driver.inject_protective_stop,
            "inject/freeze": driver.inject_freeze,
            "inject/silence": driver.inject_silence,
            "inject/nothing": driver.inject_nothing,
        }.items():
            node.create_service(
                Trigger,
                f"{PRIVATE_DRIVER}/{name}",
                lambda *_, act=action: Trigger.Response(success=act()),
            )
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(1 / robot.rate, self._tick, clock=steady)
        node.create_timer(0.2, self._report_controllers, clock=steady)

    def _optional(self, kind: type, topic: str, qos: object) -> Callable[[object], None]:
        return self._node.create_publisher(kind, topic, qos).publish if topic else lambda _: None

    def _on_slider(self, message: Float64) -> None:
        if 0 <= message.data <= 100:
            self._driver.slider = message.data

    def _tick(self) -> None:
        driver, due = self._driver, round((time.monotonic() - self._born) * self._robot.rate)
        # An arm moves on while its computer stalls; a second of that is enough to show it.
        for _ in range(min(due - self._steps, round(self._robot.rate))):
            driver.step()
        self._steps = due
        if driver.program_running != self._program_said:
            self._program_said = driver.program_running
            self._program(Bool(data=driver.program_running))
        if not driver.silent:
            angles, speeds = array("d", driver.angles), array("d", driver.speeds)
            state = JointState(name=driver.names, position=angles, velocity=speeds)
            self._states.publish(messages.stamped(state))
            self._scaling(Float64(data=float(driver.speed_scaling)))

    def _report_controllers(self) -> None:
        state = "active" if self._driver.controller_active else "inactive"
        values = [KeyValue(key=f"{self._robot.controller}.state", value=state)]
        status = DiagnosticStatus(name=f"controller_manager: {CONTROLLERS}", values=values)
        self._health(messages.stamped(DiagnosticArray(status=[status])))
