"""Identifies the controller on an arm's command topic, and checks its interface and its state."""

import re
from math import inf

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.driver_state import Listener

REPORTS_WITHIN = 1.5  # seconds within which every controller manager publishes its diagnostics
# Either parameter makes a trajectory controller continue from its last setpoint.
# `open_loop_control` is the older name.
FROM_DESIRED_STATE = "interpolate_from_desired_state"
STREAMING_PARAMETERS = (FROM_DESIRED_STATE, "open_loop_control")
CONTROLLER_PARAMETERS = ("interface_name", "joints", *STREAMING_PARAMETERS)


def restarts_from_measured_state(controller: Listener) -> bool:
    """Return whether a trajectory controller starts each new trajectory at the measured state.

    Its setpoint then stays one cycle ahead of the arm, so an arm that lags cannot follow a stream.
    """
    answers = [controller.parameters.get(name) for name in STREAMING_PARAMETERS]
    return controller.interface == "trajectory" and False in answers and True not in answers


def controllers(robot: ArmConfig, listeners: list[Listener]) -> list[Listener]:
    """Return the subscribers that may move the arm, leaving out recorders and `ros2 topic echo`."""
    return [
        listener
        for listener in listeners
        if listener.name.rpartition("/")[2] == robot.controller
        or listener.relays
        or listener.interface
    ]


def controller_mismatch(robot: ArmConfig, listeners: list[Listener]) -> str:
    """Describe how a subscriber's parameters conflict with the robot file, or return ""."""
    for listener in listeners:
        if listener.interface not in ("", robot.command_interface):
            way_out = (
                ""
                if listener.interface == "effort"
                else f"write command_interface: {listener.interface}, or "
            )
            return (
                f"{listener.name} takes {listener.interface} commands on {robot.command_topic}, "
                f"and dt_rl sends {robot.command_interface} commands; {way_out}give a "
                f"{robot.command_interface} controller's topic as command_topic"
            )
        if restarts_from_measured_state(listener) and not robot.on_mock_hardware:
            return (
                f"{listener.name} starts each trajectory from the measured state, so a real arm "
                f"would stall or lurch under a stream of them; set {FROM_DESIRED_STATE}: true in "
                "its parameters and start it again, or use a position or velocity controller"
            )
        if listener.interface == "trajectory" and set(listener.joints) == set(robot.joints):
            continue  # a trajectory names its joints
        if listener.interface and listener.joints and listener.joints != robot.joints:
            return (
                f"{listener.name} takes the joints {', '.join(listener.joints)}, not "
                f"{', '.join(robot.joints)}; the robot file's joints need the controller's order, "
                "and tf_prefix its names"
            )
    return ""


def topic_mismatch(robot: ArmConfig, listeners: list[Listener]) -> str:
    """Return a message if the command topic's name suggests another command interface, or "".

    This is the fallback for when no controller has reported its interface. The mistake is
    dangerous: a position controller takes zero velocities for a pose, and moves there.
    """
    if any(listener.interface for listener in listeners):
        return ""
    interface, named = robot.command_interface, robot.command_topic.lower()
    *_, kind = interface, *re.findall("position|effort|velocity", named)
    if interface in (kind, "trajectory"):
        return ""
    return (
        f"{robot.command_topic} is named as a topic for {kind} commands, and dt_rl sends "
        f"{interface} commands; correct command_topic or command_interface"
    )


class Activity:
    """Tracks whether the controller is active.

    All controller managers publish diagnostics under the same name, and two arms may have
    controllers with the same name. The diagnostics are therefore used only while all recent reports
    agree.
    """

    def __init__(self) -> None:
        self.certain: str | None = None  # from the controller's own manager
        self.conflicting = False
        self._heard: dict[str, float] = {}  # when each state was last reported
        self._agreed: str | None = None

    @property
    def state(self) -> str | None:
        """The controller's state as its manager names it, such as "active"; None if unknown."""
        return self.certain or self._agreed

    def on_report(self, state: str, now: float) -> None:
        """Record a controller state from the diagnostics, which any manager may have published."""

        def is_recent(reported: str) -> bool:
            return now - self._heard.get(reported, -inf) < REPORTS_WITHIN * (
                3 if self.conflicting else 1
            )

        others = [
            self._heard[reported]
            for reported in self._heard
            if reported != state and is_recent(reported)
        ]
        # A state that flips A→B→A quickly means that two managers are publishing.
        changed_back = is_recent(state) and max(others, default=-inf) >= self._heard[state]
        self.conflicting = bool(others) and (self.conflicting or changed_back)
        self._agreed, self._heard[state] = None if others else state, now
