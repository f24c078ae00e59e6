"""The controller behind an arm's command topic: which node it is, what it takes, and its state."""

import re
from math import inf

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.driver_state import Listener

REPORTS_WITHIN = 1.5  # seconds in which every controller manager has reported
# Either makes a trajectory controller continue from its last setpoint. The second is the old name.
FROM_DESIRED_STATE = "interpolate_from_desired_state"
STREAMING_PARAMETERS = (FROM_DESIRED_STATE, "open_loop_control")
CONTROLLER_PARAMETERS = ("interface_name", "joints", *STREAMING_PARAMETERS)


def restarts_from_measured_state(controller: Listener) -> bool:
    """Whether this trajectory controller starts each new trajectory at the measured state.

    Its setpoint then stays one cycle ahead of the arm, so an arm that lags cannot follow a stream.
    """
    answers = [controller.parameters.get(name) for name in STREAMING_PARAMETERS]
    return controller.interface == "trajectory" and False in answers and True not in answers


def controllers(robot: ArmConfig, listeners: list[Listener]) -> list[Listener]:
    """Those that may move the arm. A recorder or `ros2 topic echo` only listens."""
    return [
        each
        for each in listeners
        if each.name.rpartition("/")[2] == robot.controller or each.relays or each.interface
    ]


def controller_mismatch(robot: ArmConfig, listeners: list[Listener]) -> str:
    """From what each says of itself."""
    for each in listeners:
        if each.interface not in ("", robot.command_interface):
            way_out = (
                ""
                if each.interface == "effort"
                else f"write command_interface: {each.interface}, or "
            )
            return (
                f"{each.name} takes {each.interface} commands on {robot.command_topic}, and dt_rl "
                f"sends {robot.command_interface} commands; {way_out}give a "
                f"{robot.command_interface} controller's topic as command_topic"
            )
        if restarts_from_measured_state(each) and not robot.on_mock_hardware:
            return (
                f"{each.name} starts each trajectory from the measured state, so a real arm would "
                f"stall or lurch under a stream of them; set {FROM_DESIRED_STATE}: true in its "
                "parameters and start it again, or use a position or velocity controller"
            )
        if each.interface == "trajectory" and set(each.joints) == set(robot.joints):
            continue  # a trajectory names its joints
        if each.interface and each.joints and each.joints != robot.joints:
            return (
                f"{each.name} takes the joints {', '.join(each.joints)}, not "
                f"{', '.join(robot.joints)}; the robot file's joints need the controller's order, "
                "and tf_prefix its names"
            )
    return ""


def topic_mismatch(robot: ArmConfig, listeners: list[Listener]) -> str:
    """From the topic's name, where no controller has answered. To a position, zeros are a pose."""
    ours, named = robot.command_interface, robot.command_topic.lower()
    *_, kind = ours, *re.findall("position|effort|velocity", named)
    if ours in (kind, "trajectory") or any(each.interface for each in listeners):
        return ""
    return (
        f"{robot.command_topic} is named as a topic for {kind} commands, and dt_rl sends "
        f"{ours} commands; correct command_topic or command_interface"
    )


class Activity:
    """Whether the controller is active.

    Every manager on the graph reports under one name in the diagnostics, and two arms have
    controllers of the same names. So reports count only while they all agree.
    """

    def __init__(self) -> None:
        self.certain: str | None = None  # from the controller's own manager
        self.conflicting = False
        self._heard: dict[str, float] = {}  # when each state was last reported
        self._agreed: str | None = None

    @property
    def state(self) -> str | None:
        """As the manager names it; None if it is unknown."""
        return self.certain or self._agreed

    def on_report(self, state: str, now: float) -> None:
        """Takes in some manager's word from the diagnostics."""

        def is_recent(each: str) -> bool:
            return now - self._heard.get(each, -inf) < REPORTS_WITHIN * (
                3 if self.conflicting else 1
            )

        others = [self._heard[each] for each in self._heard if each != state and is_recent(each)]
        # One manager may change its word, but does not change it back at once.
        changed_back = is_recent(state) and max(others, default=-inf) >= self._heard[state]
        self.conflicting = bool(others) and (self.conflicting or changed_back)
        self._agreed, self._heard[state] = None if others else state, now
