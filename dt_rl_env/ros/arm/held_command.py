"""Calls the services of ur_robot_driver that drop the command which a halted robot still holds."""

from importlib.util import find_spec

from rclpy.node import Node
from std_srvs.srv import Trigger

from dt_rl_core.log import logger
from dt_rl_env.robots.arm.held_command import HeldCommand, Request
from dt_rl_env.robots.arm.state import ArmState

PROGRAM_TOPIC = "/io_and_status_controller/robot_program_running"


class HeldCommandServices:
    """Passes the requests of a `HeldCommand` to the driver that publishes the program topic."""

    def __init__(self, node: Node, arm: ArmState) -> None:
        self._held, self._controller = HeldCommand(arm), arm.config.controller
        driver = arm.config.program_topic.removesuffix(PROGRAM_TOPIC)
        self._stop = node.create_client(Trigger, f"{driver}/dashboard_client/stop")
        self._switch = None
        if arm.config.takes_positions and find_spec("controller_manager_msgs"):
            from controller_manager_msgs.srv import SwitchController

            service = f"{driver}/controller_manager/switch_controller"
            self._switch = node.create_client(SwitchController, service)

    def tick(self, is_stalled: bool) -> None:
        """Send the request that is due, if the driver offers its service."""
        request = self._held.request(is_stalled)
        if request is Request.STOP_PROGRAM:
            if self._stop.service_is_ready():
                self._stop.call_async(Trigger.Request())
                logger.info("asked the robot to stop its program, which holds the last command")
        elif request and self._switch and self._switch.service_is_ready():
            switch = self._switch.srv_type.Request()
            switch.strictness = switch.BEST_EFFORT
            if request is Request.ACTIVATE:
                switch.activate_controllers = [self._controller]
            else:
                switch.deactivate_controllers = [self._controller]
                logger.info(f"deactivating {self._controller} until the robot is back")
            self._switch.call_async(switch)
