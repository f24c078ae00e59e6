"""What we know of an arm from its driver's topics."""

from collections.abc import Sequence
from math import inf, isfinite

from dt_rl_env.robots.driver import DriverRobot
from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.controller import (
    Activity,
    controller_mismatch,
    controllers,
    topic_mismatch,
)
from dt_rl_env.robots.joints.homing import NEAR_HOME
from dt_rl_env.robots.joints.model_check import description_mismatch, tcp_mismatch
from dt_rl_env.robots.joints.safety import PAST_A_LIMIT, JointsFilter
from dt_rl_env.robots.robot import RobotState, Vector
from dt_rl_env.robots.safety import SILENCE, max_abs_difference
from dt_rl_env.robots.tracking import Tolerances

AT_REST = 0.02  # rad/s
SMOOTHING = 0.03  # seconds
RESTART = [
    "Stop the robot's program. If it is only paused, Play brings the old motion back.",
    "Remove the cause, and unlock any protective or emergency stop.",
    "Play the program again (headless: resend_robot_program).",
]


class ArmDriver(DriverRobot):
    """An arm behind a ros2_control driver."""

    config: JointsConfig
    suspects = "the order of the robot file's joints, and the controller's signs and units"

    def __init__(self, config: JointsConfig) -> None:
        super().__init__(config)
        self.axes, count = config.joints, len(config.joints)
        self.tolerances = Tolerances(
            lag=0.25,
            slack=[0.012] * count,
            drift=[0.002] * count,
            stall_travel=0.008,
            stall_time=0.1,
            stall_motion=0.001,
            repeat_travel=[0.004] * count,
            repeat_time=0.4,
            stuck_travel=0.08,
        )
        self.angles: Vector = config.home
        self.speeds: Vector = [0.0] * count
        self.rate, self._counting = 0.0, (-inf, 0)  # Hz, over the last second
        self.program_running: bool | None = None  # None until the driver says
        self.activity = Activity()
        # How each differs from the robot file; None until it has been compared.
        self.by_description: str | None = None
        self.by_tcp: str | None = None
        self._other_joints: Sequence[str] = ()
        self._lacking = ""  # in the last state of our joints

    def on_joint_state(
        self, names: Sequence[str], angles: Vector, speeds: Vector, now: float, delay: float = 0.0
    ) -> None:
        """By name: the order is not the controller's, and other robots may share the topic."""
        if not set(self.config.joints) <= set(names):
            self._other_joints = names
            return
        order = [names.index(joint) for joint in self.config.joints]
        has_speeds = len(speeds) == len(names) and isfinite(sum(speeds[i] for i in order))
        if self.config.takes_positions and not has_speeds and len(angles) == len(names):
            speeds = self._speeds_from(angles, order, now)
        for what, values in (("positions", angles), ("velocities", speeds)):
            if len(values) != len(names) or not isfinite(sum(values[i] for i in order)):
                self._lacking = what
                return
        self.angles, self.speeds = [angles[i] for i in order], [speeds[i] for i in order]
        self._lacking = ""
        self._note_state(now, delay)
        since, before = self._counting
        if now - since >= 1:
            self.rate, self._counting = (self.states - before) / (now - since), (now, self.states)

    def on_description(self, urdf: str) -> None:
        """Compares the driver's URDF with the robot file."""
        self.by_description = description_mismatch(self.config, urdf)

    def on_tcp(self, place: Vector, now: float) -> None:
        """Only at rest are it and the joint states sure to be of one pose."""
        resting = now - self.state_time < SILENCE and max(map(abs, self.speeds)) < AT_REST
        if resting and isfinite(sum(place)):
            self.by_tcp = tcp_mismatch(self.config, self.angles, place)

    @property
    def position(self) -> Vector:
        return self.angles

    travel = position

    @property
    def velocity(self) -> Vector:
        return self.speeds

    def state(self) -> RobotState:
        return RobotState(self.angles, self.speeds, self.config.kinematics.tip, self.readers)

    def make_filter(self) -> JointsFilter:
        return JointsFilter(self.config)

    def has_settled(self, last_motion: float) -> bool:
        newer = self.state_time > last_motion + 1 / self.config.rate
        return newer and max(map(abs, self.speeds)) < AT_REST

    @property
    def distance_from_home(self) -> float:
        """That of the furthest joint."""
        return max_abs_difference(self.angles, self.config.home)

    def mismatch(self) -> str:
        config, listeners = self.config, self.listeners
        return (
            controller_mismatch(config, listeners)
            or self.by_description
            or self.by_tcp
            or ("" if self.pending else topic_mismatch(config, listeners))
        )

    def unchecked(self) -> list[str]:
        config, notes = self.config, []
        if not any(each.interface and each.joints for each in self.listeners):
            notes.append(
                f"the controller on {config.command_topic} cannot be asked for its joints and its "
                "interface, so they are taken from the robot file"
            )
        if self.by_description is None and self.by_tcp is None:
            notes.append(
                "the driver gives no robot_description of these joints and no TCP pose, so the "
                "arm's model is taken from the robot file"
            )
        return notes

    def problems(self, now: float) -> list[str]:
        config, found = self.config, []
        if now - self.state_time > SILENCE:
            found.append(self._no_state())
        if self.rate > 2 * config.rate:
            found.append(self.wrong_rate())
        if config.program_topic and not self.program_running:
            found.append(
                "the robot's program is not running; clear any protective stop and play External "
                "Control (with the driver's mock hardware, give use_mock_hardware:=true)"
            )
        if config.speed_scaling_topic and self.speed_scaling is None:
            found.append(f"nothing comes on {config.speed_scaling_topic}; start its broadcaster")
        elif self._is_paused():
            found.append(
                "speed scaling is 0, so the robot is paused or stopped; "
                "stop its program, unlock it, and play the program again"
            )
        if not controllers(config, self.listeners):
            found.append(self._no_controller())
        elif self.activity.state not in (None, "active"):
            found.append(
                f"{config.controller} is not active; `ros2 control switch_controllers --activate "
                f"{config.controller}` activates it, as does launching the driver with "
                f"initial_joint_controller:={config.controller}"
            )
        return found + super().problems(now)

    def recovery(self) -> list[str]:
        if self.config.program_topic and not self.program_running:
            return RESTART[1:]
        return RESTART if self._is_paused() else []

    def wrong_rate(self) -> str:
        """The problem of joint states at another rate than the robot file's."""
        return (
            f"joint states come at {self.rate:.0f} Hz, not the robot file's {self.config.rate:g}; "
            "check ur_type, and the load on the driver's host"
        )

    def warning(self) -> str:
        if self.speed_scaling and self.speed_scaling < 99:
            return (
                f"speed scaling is {self.speed_scaling:.0f}%, so the arm is slower than the agent "
                "asks; set the speed slider to 100%"
            )
        if self.activity.conflicting and not self.activity.certain:
            return (
                f"two controller managers disagree on {self.config.controller}, so its state is "
                f"unknown; remap the other's {self.config.diagnostics_topic}"
            )
        return ""

    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        config, warnings = self.config, [self.warning()]
        problems = [*filter(None, [self.mismatch()]), *self.problems(now), *self._is_moving()]
        if not self.states:
            return problems, warnings, ""
        if self.rate < 0.5 * config.rate:
            problems.append(self.wrong_rate())
        if violation := config.limit_violation(self.angles, PAST_A_LIMIT):
            problems.append(f"{violation}; jog the arm inside, or correct the robot file")
        if self.distance_from_home > NEAR_HOME:
            warnings.append(
                f"the arm is {self.distance_from_home:.2f} rad from its start pose; "
                "a run will not move it there until you call its resume service"
            )
        if self.activity.state is None and not self.activity.conflicting:
            warnings.append(
                f"{config.diagnostics_topic} does not say whether {config.controller} is "
                "active; see `ros2 control list_controllers`"
            )
        tip = ", ".join(f"{value:.3f}" for value in config.kinematics.tip(self.angles))
        where = f"joint states at {self.rate:.0f} Hz; the tip is at ({tip}) m in the task's frame"
        return problems, warnings + self.unchecked(), where

    def _speeds_from(self, angles: Vector, order: list[int], now: float) -> Vector:
        """For a driver that reports none: the change of position, smoothed."""
        speeds, seconds = [0.0] * len(angles), now - self.state_time
        for at, before, speed in zip(order, self.angles, self.speeds, strict=True):
            speeds[at] = (SMOOTHING * speed + angles[at] - before) / (SMOOTHING + seconds)
        return speeds

    def _is_paused(self) -> bool:
        return self.speed_scaling is not None and not self.speed_scaling > 0

    def _no_state(self) -> str:
        topic = self.config.joint_states_topic
        if self._lacking:
            return (
                f"the joints' {self._lacking} on {topic} are missing or NaN; "
                "give each joint a position and a velocity state interface"
            )
        if self.states:
            return f"{topic} has gone stale; check the driver and its link"
        if self._other_joints:
            return (
                f"{topic} has {', '.join(self._other_joints)}, "
                f"not {', '.join(self.config.joints)}; check tf_prefix"
            )
        return (
            f"nothing comes on {topic}; start the driver, and check "
            "ROS_DOMAIN_ID and driver_namespace"
        )

    def _no_controller(self) -> str:
        config, others = self.config, ", ".join(each.name for each in self.listeners)
        return (
            f"{config.controller} is not active on {config.command_topic}; launch the driver "
            f"with initial_joint_controller:={config.controller}"
            + (others and f". Only {others} listens; if that is the driver, name it as controller")
        )
