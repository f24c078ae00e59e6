"""The settings that every run has, whatever its algorithm."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    field_validator,
    model_validator,
)

from dt_rl_core.errors import SettingError
from dt_rl_core.settings.fields import Reader, SettingsModel, about, as_text, setting
from dt_rl_core.settings.task_arguments import as_json
from dt_rl_core.timing import MAX_DT

BOTH: tuple[Reader, ...] = ("env", "agent")
RECORDED: tuple[Reader, ...] = ("launcher", "agent")  # the agent only writes it to params.yaml
WITH_ROS = ("lockstep", "realtime")
WITHOUT_CLOCK = ("lockstep", "direct")
OF_THE_PAD: dict[str, Any] = {"readers": BOTH, "resumable": True, "modes": ("realtime",)}
THESIS_DT = 0.016  # seconds; the δt at which the thesis tuned its learners
# The settings that reach one kind of robot only.
ONLY_FOR = {
    "robot_ip": ("driver",),
    "use_mock_hardware": ("external", "driver"),
    "driver_namespace": ("external",),
    "joint_states_topic": ("external",),
    "command_topic": ("external",),
}


def ros_name(name: str) -> str:
    """A valid ROS name, without a slash at its end."""
    if len(name) > 150 or not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", name, re.ASCII):
        raise ValueError(
            "is not a ROS name: up to 150 letters, digits, _ and /, with no digit first"
        )
    return name.rstrip("/") or name


def task_name(typed: str) -> str:
    """A task's name as it is stored: in lower case, unless it is an id or names code."""
    name = typed.strip()
    return name.lower() if name.isidentifier() else name


def in_namespace(namespace: str) -> list[str]:
    """The arguments that put a node there."""
    return ["--ros-args", "-r", f"__ns:=/{namespace.lstrip('/')}"]


class RunSettings(SettingsModel):
    """The task, the mode, δt, and where the run goes."""

    task: str = setting(
        "reacher",
        "What to learn: a task of docs/tasks.md, a Gymnasium id, MODULE:CLASS or a plug-in's name.",
        readers=BOTH,
    )
    task_args: Annotated[str, BeforeValidator(as_json)] = setting(
        "", "For a task that is not dt_rl's, as in {g: 9.81}.", readers=("env",)
    )
    algorithm: str = setting(
        "ppo",
        "The learner: ppo, sac, fast_sac, actor_critic, srma, MODULE:CLASS or a plug-in's name. "
        "Each has further settings of its own.",
    )
    mode: Literal["lockstep", "realtime", "direct"] = setting(
        "lockstep",
        "lockstep: two nodes, and the simulator waits for each action. "
        "realtime: two nodes and a learner, on a timer that waits for no one. "
        "direct: one process with no ROS.",
        readers=BOTH,
        resumable=True,
    )
    dt: float = setting(
        THESIS_DT,
        "The action-cycle time δt. Unset, it is the task's own.",
        unit="s",
        readers=BOTH,
        ge=1e-4,
        le=MAX_DT,
    )
    env_period: float | None = setting(
        None,
        "The task's own step, of which δt is a multiple. Unless you override it, "
        "the step of a shipped task or of a task on a robot is shortened to divide δt.",
        unit="s",
        readers=("env",),
        ge=1e-4,
        le=MAX_DT,
    )
    base_env_period: float | None = setting(
        None,
        "Filled in with the experiment's step, if δt shortened it.",
        unit="s",
        readers=("env",),
        gt=0,
        le=MAX_DT,
    )
    history: int = setting(
        0,
        "This many past observations and actions join the observation.",
        unit="cycles",
        readers=("env",),
        ge=0,
        le=100,
    )
    normalize: bool = setting(
        True, "Scale observations by running statistics, and map actions to their bounds."
    )
    seed: int = setting(0, "Fixes every random draw of the run.", ge=0, le=2**32 - 1)
    env_steps: int = setting(
        1_000_000,
        "The run's length. It ends with the episode that reaches this.",
        unit="env steps",
        resumable=True,
        ge=1,
        le=10**12,
    )
    duration: float | None = setting(
        None,
        "The run's length in task time, in place of env_steps.",
        unit="s",
        resumable=True,
        gt=0,
        le=10**8,
    )
    eval_interval: float = setting(
        0.0,
        "Task time between evaluations, whose best policy is kept. 0 makes none.",
        unit="s",
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=10**8,
    )
    eval_episodes: int = setting(
        10, "Episodes in each of those.", resumable=True, modes=WITHOUT_CLOCK, ge=1, le=10**4
    )
    output: str = setting(
        "", "The run folder, new or empty. Unset, it is a new one under runs/.", resumable=True
    )
    resume: str = setting("", "A run folder to continue.", resumable=True)
    init_from: str = setting(
        "",
        "A run folder whose weights this run starts from. It also supplies the task, δt, "
        "the robot file and the learner's settings, where those are not given.",
    )
    accept_edits: bool = setting(
        False,
        "Go on although the task's source has changed: in a resume on a real robot, "
        "or with prior_data whose rewards cannot be computed again.",
        resumable=True,
    )
    checkpoint_interval: float = setting(
        60.0,
        "Wall time between checkpoints; every stop writes one too.",
        unit="s",
        resumable=True,
        ge=0,
        le=86_400,
    )
    base_dt: float | None = setting(
        None,
        "The δt that all values suit. Unset, a file's values suit that file's dt, a default suits "
        "the δt that it was chosen for, and an override beside dt is taken as it is.",
        unit="s",
        ge=1e-4,
        le=MAX_DT,
    )
    tuned_at: Annotated[str, BeforeValidator(as_json)] = setting(
        "", "Filled in where base_dt is unset, with the δt that each value suits."
    )
    dt_rule: Literal["aware", "baseline", "scaled", "batch_only"] = setting(
        "aware", "How the tuned values follow δt; see docs/learners.md."
    )
    device: Literal["cpu", "cuda"] = setting(
        "cpu", "Where updates run. cuda takes the torch update.", resumable=True
    )
    update: Literal["auto", "torch"] = setting(
        "auto",
        "auto: the fast update wherever there is one. torch: the plain one.",
        resumable=True,
    )
    real_time_factor: float = setting(
        1.0,
        "Task seconds of a simulated task in each second of wall time.",
        readers=("env",),
        resumable=True,
        modes=("realtime",),
        ge=0.01,
        le=100,
    )
    realtime_priority: Literal["auto", "true", "false"] = setting(
        "auto",
        "For the nodes. auto takes it where the system allows, and true fails elsewhere.",
        readers=BOTH,
        resumable=True,
        modes=("realtime",),
    )
    use_sim_time: bool = setting(
        False, "The timer follows /clock.", readers=BOTH, resumable=True, modes=("realtime",)
    )
    action_delay: float = setting(
        0.0,
        "Rehearses latency: each action waits this long, rounded up to an env step.",
        unit="s",
        readers=("env",),
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=MAX_DT,
    )
    action_jitter: float = setting(
        0.0,
        "Adds to action_delay a seeded, uniform draw between 0 and this.",
        unit="s",
        readers=("env",),
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=MAX_DT,
    )
    teleop_topic: str = setting(
        "", "A sensor_msgs/Joy that takes over while its dead-man button is held.", **OF_THE_PAD
    )
    teleop_button: int = setting(5, "The dead-man button's index.", ge=0, le=31, **OF_THE_PAD)
    teleop_axes: tuple[int, ...] = setting(
        (), "The pad's axis for each action; −1 for none. teleop_topic needs it.", **OF_THE_PAD
    )
    teleop_only: bool = setting(
        False, "The policy never acts, as for plain demonstrations.", **OF_THE_PAD
    )
    gui: bool = setting(False, "Show PyBullet's window.", readers=("env",), resumable=True)
    plot: bool = setting(
        False,
        "Open rqt_plot on the reward, the episode return and, in real time, the latency.",
        readers=("launcher",),
        resumable=True,
        modes=WITH_ROS,
    )
    record: bool = setting(
        False,
        "Write observations, actions and episodes to an MCAP rosbag2 in the run folder.",
        resumable=True,
        modes=WITH_ROS,
    )
    start_agent: bool = setting(
        True,
        "False leaves the env node to a learner of your own; see docs/own-stack.md.",
        readers=("launcher",),
        resumable=True,
        modes=WITH_ROS,
    )
    namespace: str = setting(
        "",
        "The ROS namespace of the whole run. "
        "Unset, `ros2 launch` adds none and `dt-rl train` makes a private one.",
        readers=RECORDED,
        resumable=True,
        modes=WITH_ROS,
    )

    _is_ros_name = field_validator("namespace", "teleop_topic")(ros_name)

    _is_in_any_case = field_validator("task")(task_name)

    @field_validator("tuned_at")
    @classmethod
    def _holds_times(cls, text: str) -> str:
        times = json.loads(text or "{}").values()
        if not all(isinstance(dt, int | float) and 1e-4 <= dt <= MAX_DT for dt in times):
            raise ValueError("must give each setting a δt in seconds, as in {gamma: 0.016}")
        return text

    @model_validator(mode="after")
    def _all_have_an_effect(self) -> Self:
        for name, field in type(self).model_fields.items():
            modes, value = about(field).modes, getattr(self, name)
            if modes and self.mode not in modes and value != field.default:
                raise SettingError(
                    name,
                    f"{as_text(value)} has no effect in mode {self.mode}; "
                    f"leave it out, or use mode:={modes[0]}",
                )
        if not self.teleop_topic and (
            self.teleop_button != 5 or self.teleop_axes or self.teleop_only
        ):
            raise ValueError("the teleop settings have no effect without teleop_topic:=TOPIC")
        if not self.eval_interval and self.eval_episodes != 10:
            raise ValueError("eval_episodes has no effect without eval_interval:=SECONDS")
        if self.use_sim_time and self.real_time_factor != 1:
            raise ValueError("with use_sim_time /clock sets the speed; leave real_time_factor out")
        return self

    @property
    def waits_for_dt(self) -> bool:
        """Whether δt is to be the task's own, which is not known yet."""
        return "dt" not in self.model_fields_set

    def tuned_dt(self, name: str) -> float:
        """Return the δt that the value of a setting suits."""
        if dt := self.base_dt or json.loads(self.tuned_at or "{}").get(name):
            return dt
        if name in self.model_fields_set:
            return self.dt
        details = about(type(self).model_fields[name])
        return details.tuned_at or (self.dt if details.readers == ("env",) else THESIS_DT)

    def _known(self, mode: Literal["python", "json"]) -> dict[str, Any]:
        unknown = {"dt"} - self.model_fields_set
        return self.model_dump(mode=mode, exclude=unknown)

    def in_mode(self, mode: str) -> dict[str, Any]:
        """The values for the same run in `mode`: without those that have no effect there."""
        fields = type(self).model_fields
        values = self._known("python") | {"mode": mode}
        return {
            name: v for name, v in values.items() if mode in (about(fields[name]).modes or [mode])
        }

    def read_by(self, *readers: Reader) -> dict[str, Any]:
        """The values that any of `readers` takes, as plain data."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in self._known("json").items()
            if set(readers) & set(about(fields[name]).readers)
        }


def _connection(default: Any, description: str, readers: tuple[Reader, ...] = ("env",)) -> Any:
    return setting(default, description, readers=readers, resumable=True, modes=("realtime",))


class RobotSettings(RunSettings):
    """Adds which robot the task runs on, and how it is reached."""

    robot: Literal["simulated", "external", "driver"] = _connection(
        "simulated",
        "simulated: a PyBullet robot, on private topics. external: join a running driver. "
        "driver: `ros2 launch` starts ur_robot_driver too.",
        ("env", *RECORDED),
    )
    ur_type: Annotated[str, AfterValidator(str.lower)] = setting(
        "ur5", "The driver's ur_type, and the shipped robot file: ur5 or ur5e.", readers=("env",)
    )
    robot_file: str = setting(
        "",
        "Another robot, or other limits. Unset, it is the one of ur_type, or base.yaml.",
        readers=("env",),
        resumable=True,
    )
    robot_ip: str = _connection("", "The arm's address, for robot:=driver.", RECORDED)
    tf_prefix: str = _connection("", "Stands before each joint's name.")
    use_mock_hardware: bool = _connection(
        False, "The driver runs its mock hardware, which has no program to wait for."
    )
    driver_namespace: str = _connection("", "Stands before each of the driver's topics.")
    joint_states_topic: str = _connection("", "Replaces the robot file's.")
    command_topic: str = _connection("", "Replaces the robot file's.")
    safety_filter: bool = setting(
        True,
        "False trains a shipped navigation task as its paper did: with no filter in direct and "
        "lockstep, and no cost near obstacles. A robot in real time is always behind the filter.",
        readers=("env",),
        resumable=True,
    )
    speed_limit: float = setting(
        1.0,
        "A share of the robot's max_speed, for a slow first run. An action means what it did.",
        readers=("env",),
        resumable=True,
        ge=0.01,
        le=1,
    )
    rviz: bool = setting(
        False,
        "Open RViz on an arm, its boxes and its target.",
        readers=("launcher",),
        resumable=True,
        modes=WITH_ROS,
    )
    start_guard: bool = _connection(
        True, "False if you start guard_node yourself, on the driver's host.", RECORDED
    )

    _are_ros_names = field_validator("driver_namespace", "joint_states_topic", "command_topic")(
        ros_name
    )

    @field_validator("robot_ip", "tf_prefix", "ur_type")
    @classmethod
    def _is_one_word(cls, text: str) -> str:
        """The driver's launch file writes these into a command line."""
        if not re.fullmatch(r"[\w./-]{0,100}", text, re.ASCII):
            raise ValueError("may hold only letters, digits and . _ - /")
        return text

    @model_validator(mode="after")
    def _suit_the_robot(self) -> Self:
        for name, robots in ONLY_FOR.items():
            if getattr(self, name) and self.robot not in robots:
                raise SettingError(
                    name,
                    f"{as_text(getattr(self, name))} has no effect with robot "
                    f"{self.robot}; leave it out, or use robot:={' or '.join(robots)}",
                )
        return self


ROBOT_FIELDS = {
    name: field
    for name, field in RobotSettings.model_fields.items()
    if name not in RunSettings.model_fields
}
