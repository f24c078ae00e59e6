"""The simulated driver's gripper controller, on a topic or as a GripperCommand action."""

import time
from typing import Any

from rclpy.action import ActionServer
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from dt_rl_env.robots.arm.fingers import Fingers
from dt_rl_env.robots.gripper import SAME, STALL_TIME, GripperConfig
from dt_rl_env.ros.sensor import LATEST

RESULTS_KEPT = 5  # seconds


class SimulatedGripperController:
    """Like ros2_controllers', it aborts a goal when the fingers stall, and keeps pressing."""

    def __init__(self, node: Node, config: GripperConfig, fingers: Fingers) -> None:
        self._config, self._fingers = config, fingers
        self._goal: Any = None
        self._deadline = 0.0
        if config.topic:
            node.create_subscription(Float64MultiArray, config.topic, self._on_position, LATEST)
            return
        from control_msgs.action import GripperCommand

        self._result = GripperCommand.Result
        self._server = ActionServer(
            node,
            GripperCommand,
            config.action,
            self._finish,
            handle_accepted_callback=self._on_goal,
            result_timeout=RESULTS_KEPT,
        )

    def step(self) -> None:
        """End the goal once the fingers have reached it, or have had the time to."""
        if self._goal and (self._has_reached or time.monotonic() > self._deadline):
            self._goal.execute()
            self._goal = None

    @property
    def _has_reached(self) -> bool:
        return abs(self._fingers.opening - self._fingers.goal) < SAME

    def _on_position(self, message: Float64MultiArray) -> None:
        if len(message.data) == 1:
            self._fingers.goal = self._config.opening(message.data[0])

    def _on_goal(self, goal: Any) -> None:
        if self._goal:
            self._goal.execute()
        self._goal, self._fingers.goal = goal, self._config.opening(goal.request.command.position)
        self._deadline = time.monotonic() + self._config.stroke_time + STALL_TIME

    def _finish(self, goal: Any) -> Any:
        is_latest = self._goal is None
        reached = is_latest and self._has_reached
        (goal.succeed if reached else goal.abort)()
        position = self._config.position(self._fingers.opening)
        return self._result(
            position=position, reached_goal=reached, stalled=is_latest and not reached
        )
