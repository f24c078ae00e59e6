"""What we know of an arm from its driver's topics."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite

from dt_rl_env.robots.arm.description import ArmFile
from dt_rl_env.robots.motion import SILENCE, Vector, gap
from dt_rl_env.robots.view import View

NEAR_HOME = 0.1  # rad, for every joint


class ArmView(View):
    robot: ArmFile

    def __init__(self, robot: ArmFile) -> None:
        super().__init__(robot)
        self.angles: Vector = robot.home
        self.speeds: Vector = [0.0] * len(robot.joints)
        self.rate, self._counting = 0.0, (-inf, 0)  # Hz, over the last second
        self.program_running: bool | None = None  # None until the driver says
        self.controller_state: str | None = None
        self._other_joints: Sequence[str] = ()

    def on_joint_state(
        self, names: Sequence[str], angles: Vector, speeds: Vector, now: float
    ) -> None:
        """By name: the order is not the controller's, and other robots may share the topic."""
        if not set(self.robot.joints) <= set(names) or not len(names) == len(angles) == len(speeds):
            self._other_joints = names
            return
        order = [names.index(joint) for joint in self.robot.joints]
        angles, speeds = [angles[i] for i in order], [speeds[i] for i in order]
        if isfinite(sum(angles) + sum(speeds)):
            self.angles, self.speeds, self.state_time = angles, speeds, now
            self.states += 1
            since, before = self._counting
            if now - since >= 1:
                self.rate, self._counting = (
                    (self.states - before) / (now - since),
                    (now, self.states),
                )

    def on_controllers(self, activity: Mapping[str, str]) -> None:
        if activity_of := activity.get(f"{self.robot.controller}.state"):
            self.controller_state = activity_of

    @property
    def position(self) -> Vector:
        return self.angles

    @property
    def distance_from_home(self) -> float:
        return gap(self.angles, self.robot.home)

    def problems(self, now: float) -> list[str]:
        robot, found = self.robot, []
        if not self.states and self._other_joints:
            found.append(
                f"{robot.joint_states_topic} has {', '.join(self._other_joints)}, "
                f"not positions and velocities of {', '.join(robot.joints)}; check tf_prefix"
            )
        elif not self.states:
            found.append(
                f"nothing comes on {robot.joint_states_topic}; start the driver, and check "
                "ROS_DOMAIN_ID and driver_namespace"
            )
        elif now - self.state_time > SILENCE:
            found.append(
                f"{robot.joint_states_topic} has gone stale; check the driver and its link"
            )
        if self.rate > 2 * robot.rate:
            found.append(self.wrong_rate())
        if robot.program_topic and not self.program_running:
            found.append(
                "the robot's program is not running; clear any protective stop and play External "
                "Control (with the driver's mock hardware, give use_mock_hardware:=true)"
            )
        if robot.speed_scaling_topic and self.speed_scaling is None:
            found.append(f"nothing comes on {robot.speed_scaling_topic}; start its broadcaster")
        elif robot.speed_scaling_topic and not (self.speed_scaling or 0) > 0:
            found.append("speed scaling is 0, so the robot is paused or stopped; press Play")
        if self.controller_state not in (None, "active") or not self.listeners:
            found.append(
                f"{robot.controller} is not active on {robot.command_topic}; launch the driver "
                f"with initial_joint_controller:={robot.controller}"
            )
        return found + super().problems(now)

    def wrong_rate(self) -> str:
        """A UR5e under the UR5's file would have its box 9 cm out; the rate gives it away."""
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
        return ""

    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        robot, problems, warnings = self.robot, self.problems(now), [self.warning()]
        if not self.states:
            return problems, warnings, ""
        if self.rate < 0.5 * robot.rate:
            problems.append(self.wrong_rate())
        if self.distance_from_home > NEAR_HOME:
            warnings.append(
                f"the arm is {self.distance_from_home:.2f} rad from its start pose; "
                "a run will not move it there until you call its resume service"
            )
        if breach := robot.breach(self.angles):
            warnings.append(f"{breach}; jog the arm inside, or correct the robot file")
        if self.controller_state is None:
            warnings.append(
                f"{robot.diagnostics_topic} does not say whether {robot.controller} is "
                "active; see `ros2 control list_controllers`"
            )
        tip = ", ".join(f"{value:.3f}" for value in robot.kinematics.tip(self.angles))
        where = f"joint states at {self.rate:.0f} Hz; the tip is at ({tip}) m in the task's frame"
        return problems, warnings, where
