"""An arm's state as its driver reports it, and the problems that forbid motion."""

from collections.abc import Sequence
from math import inf, isfinite

from dt_rl_env.robots.arm.config import PAST_A_LIMIT, ArmConfig
from dt_rl_env.robots.arm.controller import (
    FROM_DESIRED_STATE,
    Activity,
    controller_mismatch,
    controllers,
    restarts_from_measured_state,
    topic_mismatch,
)
from dt_rl_env.robots.arm.homing import NEAR_HOME, furthest_joint
from dt_rl_env.robots.arm.model_check import description_mismatch, tcp_mismatch
from dt_rl_env.robots.arm.tolerances import response_time, tolerances_of
from dt_rl_env.robots.arm.turns import Turns
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.filter import SILENCE, SafetyFilter
from dt_rl_env.robots.gripper import Gripper
from dt_rl_env.robots.rest import WINDOW
from dt_rl_env.robots.robot import RobotState

STOPPED = 0.001  # rad/s; a smaller reported speed says that the joint stands still
BIASED = 0.02  # rad/s; a resting joint that reports more than this gets a warning
MIN_RATE = 20.0  # Hz of joint states
SMOOTHING = 0.03  # seconds
REPEATING = 0.08  # seconds without any change, after which the joint state counts as repeated
MOVING = 0.1  # rad/s; a joint that reports this speed cannot also keep its position
# Seconds that a low speed scaling must last to get a warning. It passes through low values in a
# pause, and the driver ramps it up over 100 cycles afterwards.
SLOWED = 1.0
RESTART = [
    "Stop the robot's program. If it is only paused, Play brings the old motion back.",
    "Remove the cause, and unlock any protective or emergency stop.",
    "Play the program again (headless: resend_robot_program).",
]


class ArmState(DriverState):
    """An arm behind a ros2_control driver."""

    config: ArmConfig
    suspects = (
        "that nothing blocks the arm, the order of the robot file's joints, the controller's signs "
        "and units, and the gain, sag and play in its model"
    )
    stall_advice = (
        ". If it only starts late, state its delay, lag or play in the robot file's model"
    )
    noise_advice = ". If it stands still, state its noise in the robot file's model"

    def __init__(self, config: ArmConfig) -> None:
        self.axes, count, self.tolerances = config.joints, len(config.joints), tolerances_of(config)
        super().__init__(config)
        self.turns, self._response_time = Turns(config), response_time(config)
        # When the joint state last changed, and when its speeds last fell to zero.
        self._changed = self._stopped = -inf
        self._reported: tuple[Vector, Vector] = (), ()
        self.angles: Vector = config.home
        self.speeds: Vector = [0.0] * count
        self.rate, self._counting = 0.0, (-inf, 0)  # Hz, over the last second
        # The speed scaling to warn of, or 0, and when that was last decided.
        self._low_scaling, self._scaling_time = 0.0, -inf
        self.program_running: bool | None = None  # None until the driver reports it
        self.activity = Activity()
        # How the driver's URDF and its TCP pose differ from the robot file: "" if they agree, and
        # None until they have been compared.
        self.by_description: str | None = None
        self.by_tcp: str | None = None
        self._other_joints: Sequence[str] = ()
        self._lacking = ""  # "positions" or "velocities", if the arm's last joint state lacked them
        self.gripper = Gripper() if config.gripper else None
        self.gripper_problem = ""  # why the gripper's controller cannot be reached
        self._gripper_time = -inf  # when the last state of the gripper's joint arrived

    def on_joint_state(
        self, names: Sequence[str], angles: Vector, speeds: Vector, now: float, delay: float = 0.0
    ) -> None:
        """Store a joint state, looking the joints up by name.

        The message's order may differ from the controller's, and other robots may share the topic.
        """
        if not set(self.config.joints) <= set(names):
            self._other_joints = names
            return
        order = [names.index(joint) for joint in self.config.joints]
        positions, velocities = (_in_order(values, names, order) for values in (angles, speeds))
        if not (positions and (velocities or self.config.takes_positions)):
            self._lacking = "velocities" if positions else "positions"
            return
        self._note_change(positions, velocities, now)
        positions = self.turns.unwrap(positions, after_gap=now - self.state_time > SILENCE)
        self.angles, self.speeds = positions, velocities or self._speeds_from(positions, now)
        self._lacking = ""
        self._note_state(now, delay)
        self._note_scaling(now)
        since, before = self._counting
        if now - since >= 1:
            self.rate, self._counting = (self.states - before) / (now - since), (now, self.states)

    def on_gripper_state(self, names: Sequence[str], positions: Vector, now: float) -> None:
        """Store the gripper's opening, if this joint state has the gripper's joint."""
        config = self.config.gripper
        if config and self.gripper and config.joint in names:
            for position in _in_order(positions, names, [names.index(config.joint)]):
                self.gripper.opening, self._gripper_time = config.opening(position), now

    def on_description(self, urdf: str) -> None:
        """Compare the driver's URDF with the robot file."""
        self.by_description = description_mismatch(self.config, urdf)

    def on_tcp(self, place: Vector, now: float) -> None:
        """Compare the TCP pose with the tip, but only at rest: the topics are not synchronised."""
        if now - self.state_time < SILENCE and self.rest.is_still and isfinite(sum(place)):
            self.by_tcp = tcp_mismatch(self.config, self.angles, place)

    @property
    def position(self) -> Vector:
        return self.angles

    travel = position

    @property
    def velocity(self) -> Vector:
        return self.speeds

    def state(self) -> RobotState:
        opening = self.gripper.opening if self.gripper else None
        frames = {camera.name: camera.frame.pixels.view for camera in self.cameras}
        return RobotState(self.angles, self.speeds, self.config, self.readers, opening, frames)

    def make_filter(self) -> SafetyFilter:
        from dt_rl_env.robots.arm.filter import (
            ArmFilter,
        )  # it loads numba, which the guard must not

        return ArmFilter(self.config, self.force)

    def has_settled(self, last_motion: float) -> bool:
        newer = self.state_time > last_motion + 1 / self.config.rate + self._response_time
        return newer and self.rest.is_still

    def has_live_states(self, motion_began: float) -> bool:
        """Return whether the joint states of a resting arm are known not to be frozen.

        They are live if they still change, or if they showed the end of the last motion. They also
        count as live if the speed scaling reports a pause, which explains why they do not change.
        """
        changing = self.state_time - self._changed < WINDOW
        return changing or self._stopped > motion_began or self.is_paused

    @property
    def repeats_state(self) -> bool:
        """Whether the latest joint states have all been exactly the same."""
        return self.state_time - self._changed > REPEATING

    @property
    def has_lost_robot(self) -> bool:
        """Whether a UR's driver repeats a moving arm's state, as it does without robot data."""
        is_moving = max(map(abs, self._reported[1]), default=0.0) > MOVING
        return bool(self.config.program_topic) and is_moving and self.repeats_state

    @property
    def distance_from_home(self) -> float:
        """The largest joint distance from `home`, scaled for comparison with a threshold in rad."""
        return furthest_joint(self.config, self.angles, self.config.home)[0]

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
        if not any(listener.interface and listener.joints for listener in self.listeners):
            notes.append(
                f"the controller on {config.command_topic} cannot be asked for its joints and its "
                "interface, so they are taken from the robot file"
            )
        if config.on_mock_hardware and any(map(restarts_from_measured_state, self.listeners)):
            notes.append(
                f"{config.controller} has {FROM_DESIRED_STATE} false, which only mock hardware "
                "can follow; set it to true before you use a real arm"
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
        if config.is_a_ur and self.rate > 2 * config.rate:
            found.append(self._wrong_rate())
        if self.has_lost_robot:
            found.append(
                "the driver has lost the robot, and its data are frozen; check the cable to the "
                "robot, and restart the driver if it does not connect again"
            )
        if has_ended := bool(config.program_topic and not self.program_running):
            found.append(
                "the robot's program is not running; clear any protective stop and play External "
                "Control (with the driver's mock hardware, give use_mock_hardware:=true)"
            )
        if config.speed_scaling_topic and self.speed_scaling is None:
            found.append(f"nothing comes on {config.speed_scaling_topic}; start its broadcaster")
        elif self.is_paused and not has_ended:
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
        if (gripper := config.gripper) and now - self._gripper_time > gripper.timeout:
            state = "has gone stale" if isfinite(self._gripper_time) else "is missing"
            found.append(
                f"the gripper's joint {gripper.joint} {state} on "
                f"{gripper.states_topic or config.joint_states_topic}; check the gripper's "
                "driver, and its joint and states_topic in the robot file"
            )
        return [*found, *filter(None, [self.gripper_problem]), *super().problems(now)]

    def sensor_readings(self) -> list[str]:
        lines = super().sensor_readings()
        if self.gripper and isfinite(self._gripper_time):
            lines.append(f"the gripper is {self.gripper.opening:.0%} open")
        return lines

    def recovery(self) -> list[str]:
        if self.has_lost_robot:
            return ["Restore the driver's connection to the robot.", *RESTART[1:]]
        if self.config.program_topic and not self.program_running:
            return RESTART[1:]
        return RESTART if self.is_paused else []

    def warning(self) -> str:
        return self._warning(self._low_scaling)

    def _warning(self, scaling: float | None) -> str:
        if scaling and scaling < 99:
            return (
                f"speed scaling is {scaling:.0f}%, so the arm is slower than the agent "
                "asks; set the speed slider to 100%"
            )
        if self._is_too_seldom:
            return self._too_seldom()
        if self.activity.conflicting and not self.activity.certain:
            return (
                f"two controller managers disagree on {self.config.controller}, so its state is "
                f"unknown; remap the other's {self.config.diagnostics_topic}"
            )
        return ""

    def findings(self, now: float) -> tuple[list[str], list[str], str]:
        config, warnings = self.config, [self._warning(self.speed_scaling)]
        problems = [*filter(None, [self.mismatch()]), *self.problems(now), *self._is_moving()]
        if not self.states:
            return problems, warnings, ""
        if config.is_a_ur and self.rate < 0.5 * config.rate:
            problems.append(self._wrong_rate())
        elif self._is_too_seldom:
            problems.append(f"joint states come at {self.rate:.0f} Hz: {self._too_seldom()}")
            warnings.clear()
        if self.rest.is_still and (speed := max(map(abs, self.speeds))) > BIASED:
            warnings.append(
                f"the arm stands still, but reports a speed of {speed:.3f}; a task sees that in "
                "state.velocity, while the safety checks use positions"
            )
        if violation := config.limit_violation(self.angles, PAST_A_LIMIT):
            problems.append(f"{violation}; jog the arm inside, or correct the robot file")
        if self.distance_from_home > NEAR_HOME:
            _, words = furthest_joint(config, self.angles, config.home)
            warnings.append(
                f"the arm is {words} from its start pose; "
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

    def _note_change(self, positions: Vector, velocities: Vector, now: float) -> None:
        if (positions, velocities) != self._reported:
            before, after = (
                max(map(abs, speeds), default=0.0) for speeds in (self._reported[1], velocities)
            )
            if max(before, after) > STOPPED:
                self._stopped = now if after <= STOPPED else -inf
            self._changed, self._reported = now, (positions, velocities)

    def _note_scaling(self, now: float) -> None:
        if not (self.speed_scaling and self.speed_scaling < 99):
            self._low_scaling, self._scaling_time = 0.0, now
        elif now - self._scaling_time >= SLOWED:
            self._low_scaling, self._scaling_time = self.speed_scaling, now

    def _speeds_from(self, angles: Vector, now: float) -> Vector:
        """Estimate smoothed velocities from positions, for a driver that reports no velocities."""
        seconds = now - self.state_time
        return [
            (SMOOTHING * speed + angle - before) / (SMOOTHING + seconds)
            for angle, before, speed in zip(angles, self.angles, self.speeds, strict=True)
        ]

    def _wrong_rate(self) -> str:
        return (
            f"joint states come at {self.rate:.0f} Hz, not the robot file's {self.config.rate:g}; "
            "check ur_type, and the load on the driver's host"
        )

    @property
    def _is_too_seldom(self) -> bool:
        return 0 < self.rate < 0.9 * MIN_RATE and not self.config.is_a_ur

    def _too_seldom(self) -> str:
        return (
            f"{self.config.joint_states_topic} is under the {MIN_RATE:g} Hz that the safety checks "
            "need; if it is a slow relay, give the broadcaster's own topic as joint_states_topic, "
            "or else raise the broadcaster's update_rate"
        )

    def _no_state(self) -> str:
        topic = self.config.joint_states_topic
        if self._lacking:
            return (
                f"the joints' {self._lacking} on {topic} are missing or NaN; "
                "give each joint a position and a velocity state interface"
            )
        if self._is_too_seldom:
            return f"{topic} has gone stale: {self._too_seldom()}"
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
        config, others = self.config, ", ".join(listener.name for listener in self.listeners)
        return (
            f"{config.controller} is not active on {config.command_topic}; launch the driver "
            f"with initial_joint_controller:={config.controller}"
            + (others and f". Only {others} listens; if that is the driver, name it as controller")
        )


def _in_order(values: Vector, names: Sequence[str], order: list[int]) -> list[float]:
    """Return the values at the indices `order`, or [] if any is missing or not finite."""
    ordered = [values[index] for index in order] if len(values) == len(names) else []
    return ordered if isfinite(sum(ordered)) else []
