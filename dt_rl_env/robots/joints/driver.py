"""What we know of an arm from its driver's topics."""

from collections.abc import Sequence
from math import inf, isfinite

from dt_rl_env.robots.joints.config import JointsConfig
from dt_rl_env.robots.joints.controller import (
    Activity,
    controller_mismatch,
    controllers,
    topic_mismatch,
)
from dt_rl_env.robots.joints.model_check import description_mismatch, tcp_mismatch
from dt_rl_env.robots.robot import DriverRobot
from dt_rl_env.robots.safety import SILENCE, Vector, max_abs_difference
from dt_rl_env.robots.tracking import Tolerances

NEAR_HOME = 0.1  # rad, for every joint
AT_REST = 0.02  # rad/s
PAST_A_LIMIT = 0.01  # rad or m; less may be noise
RESTART = [
    "Stop the robot's program. If it is only paused, Play brings the old motion back.",
    "Remove the cause, and unlock any protective or emergency stop.",
    "Play the program again (headless: resend_robot_program).",
]


class ArmDriver(DriverRobot):
    robot: JointsConfig

    def __init__(self, robot: JointsConfig) -> None:
        super().__init__(robot)
        self.axes, count = robot.joints, len(robot.joints)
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
        self.angles: Vector = robot.home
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
        if not set(self.robot.joints) <= set(names):
            self._other_joints = names
            return
        order = [names.index(joint) for joint in self.robot.joints]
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
        self.by_description = description_mismatch(self.robot, urdf)

    def on_tcp(self, place: Vector, now: float) -> None:
        """Only at rest are it and the joint states sure to be of one pose."""
        resting = now - self.state_time < SILENCE and max(map(abs, self.speeds)) < AT_REST
        if resting and isfinite(sum(place)):
            self.by_tcp = tcp_mismatch(self.robot, self.angles, place)

    @property
    def position(self) -> Vector:
        return self.angles

    travel = position

    @property
    def distance_from_home(self) -> float:
        return max_abs_difference(self.angles, self.robot.home)

    def mismatch(self) -> str:
        robot, listeners = self.robot, self.listeners
        return (
            controller_mismatch(robot, listeners)
            or self.by_description
            or self.by_tcp
            or ("" if self.pending else topic_mismatch(robot, listeners))
        )

    def unchecked(self) -> list[str]:
        robot, notes = self.robot, []
        if not any(each.interface and each.joints for each in self.listeners):
            notes.append(
                f"the controller on {robot.command_topic} cannot be asked for its joints and its "
                "interface, so they are taken from the robot file"
            )
        if self.by_description is None and self.by_tcp is None:
            notes.append(
                "the driver gives no robot_description of these joints and no TCP pose, so the "
                "arm's model is taken from the robot file"
            )
        return notes

    def problems(self, now: float) -> list[str]:
        robot, found = self.robot, []
        if now - self.state_time > SILENCE:
            found.append(self._no_state())
        if self.rate > 2 * robot.rate:
            found.append(self.wrong_rate())
        if robot.program_topic and not self.program_running:
            found.append(
                "the robot's program is not running; clear any protective stop and play External "
                "Control (with the driver's mock hardware, give use_mock_hardware:=true)"
            )
        if robot.speed_scaling_topic and self.speed_scaling is None:
            found.append(f"nothing comes on {robot.speed_scaling_topic}; start its broadcaster")
        elif self._is_paused():
            found.append(
                "speed scaling is 0, so the robot is paused or stopped; "
                "stop its program, unlock it, and play the program again"
            )
        if not controllers(robot, self.listeners):
            found.append(self._no_controller())
        elif self.activity.state not in (None, "active"):
            found.append(
                f"{robot.controller} is not active; `ros2 control switch_controllers --activate "
                f"{robot.controller}` activates it, as does launching the driver with "
                f"initial_joint_controller:={robot.controller}"
            )
        return found + super().problems(now)

    def recovery(self) -> list[str]:
        if self.robot.program_topic and not self.program_running:
            return RESTART[1:]
        return RESTART if self._is_paused() else []

    def wrong_rate(self) -> str:
        return (
            f"joint states come at {self.rate:.0f} Hz, not the robot file's {self.robot.rate:g}; "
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
                f"two controller managers disagree on {self.robot.controller}, so its state is "
                f"unknown; remap the other's {self.robot.diagnostics_topic}"
            )
        return ""

    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        robot, warnings = self.robot, [self.warning()]
        problems = [*filter(None, [self.mismatch()]), *self.problems(now), *self._is_moving()]
        if not self.states:
            return problems, warnings, ""
        if self.rate < 0.5 * robot.rate:
            problems.append(self.wrong_rate())
        if violation := robot.limit_violation(self.angles, PAST_A_LIMIT):
            problems.append(f"{violation}; jog the arm inside, or correct the robot file")
        if self.distance_from_home > NEAR_HOME:
            warnings.append(
                f"the arm is {self.distance_from_home:.2f} rad from its start pose; "
                "a run will not move it there until you call its resume service"
            )
        if self.activity.state is None and not self.activity.conflicting:
            warnings.append(
                f"{robot.diagnostics_topic} does not say whether {robot.controller} is "
                "active; see `ros2 control list_controllers`"
            )
        tip = ", ".join(f"{value:.3f}" for value in robot.kinematics.tip(self.angles))
        where = f"joint states at {self.rate:.0f} Hz; the tip is at ({tip}) m in the task's frame"
        return problems, warnings + self.unchecked(), where

    def _is_paused(self) -> bool:
        return self.speed_scaling is not None and not self.speed_scaling > 0

    def _no_state(self) -> str:
        topic = self.robot.joint_states_topic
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
                f"not {', '.join(self.robot.joints)}; check tf_prefix"
            )
        return (
            f"nothing comes on {topic}; start the driver, and check "
            "ROS_DOMAIN_ID and driver_namespace"
        )

    def _no_controller(self) -> str:
        robot, others = self.robot, ", ".join(each.name for each in self.listeners)
        return (
            f"{robot.controller} is not active on {robot.command_topic}; launch the driver "
            f"with initial_joint_controller:={robot.controller}"
            + (others and f". Only {others} listens; if that is the driver, name it as controller")
        )
