"""The settings that every run has, whatever its algorithm."""

import json
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    field_validator,
    model_validator,
)

from dt_rl_core.errors import SettingError
from dt_rl_core.records import TaskFacts
from dt_rl_core.settings.fields import Reader, SettingsModel, about, as_text, setting
from dt_rl_core.settings.task_arguments import as_json
from dt_rl_core.timing import MAX_DT

BOTH: tuple[Reader, ...] = ("env", "agent")
RECORDED: tuple[Reader, ...] = ("launcher", "agent")  # the agent only stores these in params.yaml
WITH_ROS = ("lockstep", "realtime")
WITHOUT_CLOCK = ("lockstep", "direct")
TELEOP: dict[str, Any] = {"readers": BOTH, "resumable": True, "modes": ("realtime",)}
# A run stores neither of these, so that no run folder can make dt_rl log in to a machine.
HOST_SETTINGS = {"learner_host", "learner_python"}
THESIS_DT = 0.016  # seconds; the δt at which the thesis tuned its learners


def ros_name(name: str) -> str:
    """Validate a ROS name, and return it without a trailing slash."""
    if len(name) > 150 or not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", name, re.ASCII):
        raise ValueError(
            "is not a ROS name: up to 150 letters, digits, _ and /, with no digit first"
        )
    return name.rstrip("/") or name


def task_name(typed: str) -> str:
    """Normalise a task's name: lower case, unless it is a Gymnasium id or MODULE:CLASS."""
    name = typed.strip()
    return name.lower() if name.isidentifier() else name


def in_namespace(namespace: str) -> list[str]:
    """Return the ROS arguments that put a node in a namespace."""
    return ["--ros-args", "-r", f"__ns:=/{namespace.lstrip('/')}"]


class RunSettings(SettingsModel):
    """The settings of every run, such as the task, the mode, δt and the output folder."""

    derived: ClassVar[frozenset[str]] = frozenset()  # the settings whose defaults follow the task

    task: str = setting(
        "reacher",
        "The task to learn: a name from docs/tasks.md, a Gymnasium id, MODULE:CLASS or a "
        "plug-in's name.",
        readers=BOTH,
    )
    task_args: Annotated[str, BeforeValidator(as_json)] = setting(
        "",
        "Keyword arguments for a task that dt_rl does not ship, such as {g: 9.81}.",
        readers=("env",),
    )
    algorithm: str = setting(
        "ppo",
        "The learner: ppo, sac, fast_sac, actor_critic, srma, MODULE:CLASS or a plug-in's name. "
        "Each has further settings of its own.",
    )
    mode: Literal["lockstep", "realtime", "direct"] = setting(
        "lockstep",
        "How the run is executed. lockstep: two nodes, and the simulator waits for each action. "
        "realtime: two nodes and a learner process, on a timer that does not wait for actions. "
        "direct: one process with no ROS.",
        readers=BOTH,
        resumable=True,
    )
    dt: float = setting(
        THESIS_DT,
        "The action-cycle time δt. If unset, the task's default is used.",
        unit="s",
        readers=BOTH,
        ge=1e-4,
        le=MAX_DT,
    )
    env_period: float | None = setting(
        None,
        "The task's own step; δt must be a multiple of it. Unless you override it, the step of a "
        "shipped task or of a task on a robot is shortened to divide δt.",
        unit="s",
        readers=("env",),
        ge=1e-4,
        le=MAX_DT,
    )
    base_env_period: float | None = setting(
        None,
        "The experiment's original env_period. It is filled in automatically if the step was "
        "shortened to divide δt.",
        unit="s",
        readers=("env",),
        gt=0,
        le=MAX_DT,
    )
    history: int = setting(
        0,
        "The number of past observations and actions that are added to each observation.",
        unit="cycles",
        readers=("env",),
        ge=0,
        le=100,
    )
    normalize: bool = setting(
        True, "Scale observations by running statistics, and map actions to their bounds."
    )
    seed: int = setting(0, "The seed for every random draw of the run.", ge=0, le=2**32 - 1)
    env_steps: int = setting(
        1_000_000,
        "The run's length. The run ends after the episode that reaches this count.",
        unit="env steps",
        resumable=True,
        ge=1,
        le=10**12,
    )
    duration: float | None = setting(
        None,
        "The run's length in task time, as an alternative to env_steps.",
        unit="s",
        resumable=True,
        gt=0,
        le=10**8,
    )
    eval_interval: float = setting(
        0.0,
        "The task time between evaluations. The best evaluated policy is kept. 0 disables "
        "evaluations.",
        unit="s",
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=10**8,
    )
    eval_episodes: int = setting(
        10,
        "The number of episodes in each evaluation.",
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=1,
        le=10**4,
    )
    output: str = setting(
        "",
        "The run folder, which must be new or empty. If unset, one is created under runs/.",
        resumable=True,
    )
    resume: str = setting("", "The folder of a run to continue.", resumable=True)
    init_from: str = setting(
        "",
        "A run folder whose weights this run starts from. It also supplies the task, δt, "
        "the robot file and the learner's settings, where those are not given.",
    )
    accept_edits: bool = setting(
        False,
        "Continue although the task's source has changed. This is needed to resume on a real "
        "robot, or to use prior_data whose rewards cannot be recomputed.",
        resumable=True,
    )
    checkpoint_interval: float = setting(
        60.0,
        "The wall time between checkpoints. A checkpoint is also written when the run stops.",
        unit="s",
        resumable=True,
        ge=0,
        le=86_400,
    )
    base_dt: float | None = setting(
        None,
        "The δt that all values were tuned at. If unset, a file's values count as tuned at that "
        "file's dt, a default at the δt it was chosen for, and an override given together with dt "
        "is used unchanged.",
        unit="s",
        ge=1e-4,
        le=MAX_DT,
    )
    tuned_at: Annotated[str, BeforeValidator(as_json)] = setting(
        "",
        "The δt that each value was tuned at. It is filled in automatically if base_dt is unset.",
    )
    dt_rule: Literal["aware", "baseline", "scaled", "batch_only"] = setting(
        "aware", "The rule that adapts tuned values to δt; see docs/learners.md."
    )
    device: Literal["cpu", "cuda"] = setting(
        "cpu", "The device that updates run on. cuda always uses the torch update.", resumable=True
    )
    learner_host: str = setting(
        "",
        "The ssh destination of a machine that makes the updates. A run does not store it, so "
        "give it again to resume.",
        resumable=True,
    )
    learner_python: str = setting(
        "",
        "The path of the Python interpreter on learner_host that has dt_rl. If unset, the local "
        "interpreter's path is tried there, and then python3.",
        resumable=True,
    )
    update: Literal["auto", "torch"] = setting(
        "auto",
        "The implementation of the update. auto: the fast, compiled one where available. torch: "
        "the plain torch one.",
        resumable=True,
    )
    real_time_factor: float = setting(
        1.0,
        "The speed of a simulated task, in seconds of task time per second of wall time.",
        readers=("env",),
        resumable=True,
        modes=("realtime",),
        ge=0.01,
        le=100,
    )
    realtime_priority: Literal["auto", "true", "false"] = setting(
        "auto",
        "Whether the nodes use real-time priority. auto uses it where the system allows it; true "
        "fails where the system does not.",
        readers=BOTH,
        resumable=True,
        modes=("realtime",),
    )
    use_sim_time: bool = setting(
        False,
        "Drive the env node's timer from /clock instead of wall time.",
        readers=BOTH,
        resumable=True,
        modes=("realtime",),
    )
    action_delay: float = setting(
        0.0,
        "Simulated latency: each action is delayed by this time, rounded up to an env step.",
        unit="s",
        readers=("env",),
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=MAX_DT,
    )
    action_jitter: float = setting(
        0.0,
        "A seeded, uniformly random delay between 0 and this value is added to action_delay.",
        unit="s",
        readers=("env",),
        resumable=True,
        modes=WITHOUT_CLOCK,
        ge=0,
        le=MAX_DT,
    )
    teleop_topic: str = setting(
        "",
        "The sensor_msgs/Joy topic of a game pad. The pad overrides the policy while its dead-man "
        "button is held.",
        **TELEOP,
    )
    teleop_button: int = setting(
        5, "The index of the game pad's dead-man button.", ge=0, le=31, **TELEOP
    )
    teleop_axes: tuple[int, ...] = setting(
        (),
        "The game pad's axis for each action entry, or −1 for none. It is required with "
        "teleop_topic.",
        **TELEOP,
    )
    teleop_only: bool = setting(
        False,
        "Only the game pad acts, never the policy. Use this to record demonstrations.",
        **TELEOP,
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
        "Start the agent node. False starts the env node for a learner of your own; see "
        "docs/extending.md.",
        readers=("launcher",),
        resumable=True,
        modes=WITH_ROS,
    )
    namespace: str = setting(
        "",
        "The ROS namespace of the whole run. If unset, `ros2 launch` adds none and `dt-rl train` "
        "creates a private one.",
        readers=RECORDED,
        resumable=True,
        modes=WITH_ROS,
    )

    _is_ros_name = field_validator("namespace", "teleop_topic")(ros_name)

    _is_in_any_case = field_validator("task")(task_name)

    @field_validator("learner_host")
    @classmethod
    def _is_a_destination(cls, host: str) -> str:
        if not re.fullmatch(r"([\w\[][\w.@:/\[\]%-]{0,250})?", host, re.ASCII):
            raise ValueError("is not a host; write NAME, USER@NAME or ssh://USER@NAME:PORT")
        return host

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
        if self.learner_python and not self.learner_host:
            raise ValueError("learner_python has no effect without learner_host:=HOST")
        if not self.eval_interval and self.eval_episodes != 10:
            raise ValueError("eval_episodes has no effect without eval_interval:=SECONDS")
        if self.use_sim_time and self.real_time_factor != 1:
            raise ValueError("with use_sim_time /clock sets the speed; leave real_time_factor out")
        return self

    @property
    def waits_for_dt(self) -> bool:
        """Whether `dt` is unset, and so has yet to be filled in with the task's default."""
        return "dt" not in self.model_fields_set

    @property
    def unknown(self) -> set[str]:
        """The unset settings that have yet to be filled in from the task."""
        return {"dt", *self.derived} - self.model_fields_set

    def defaults_for(self, task: TaskFacts) -> dict[str, Any]:
        """Return the defaults of the `derived` settings on such a task."""
        return {}

    def with_defaults_for(self, task: TaskFacts) -> Self:
        """Fill in the `derived` settings that are unset."""
        defaults = self.defaults_for(task)
        return self.model_copy(update={k: v for k, v in defaults.items() if k in self.unknown})

    def tuned_dt(self, name: str) -> float:
        """Return the δt that a setting's value was tuned at."""
        return self.stated_tuned_dt(name) or self.dt

    def stated_tuned_dt(self, name: str) -> float | None:
        """Return the δt that a setting's value was tuned at, or None if it suits any δt."""
        if dt := self.base_dt or json.loads(self.tuned_at or "{}").get(name):
            return dt
        if name in self.model_fields_set:
            return None
        details = about(type(self).model_fields[name])
        return details.tuned_at or (None if details.readers == ("env",) else THESIS_DT)

    def _known(self, mode: Literal["python", "json"]) -> dict[str, Any]:
        return self.model_dump(mode=mode, exclude=self.unknown)

    def in_mode(self, mode: str) -> dict[str, Any]:
        """Return the values for the same run in `mode`, omitting those with no effect there."""
        fields = type(self).model_fields
        values = self._known("python") | {"mode": mode}
        return {
            name: value
            for name, value in values.items()
            if mode in (about(fields[name]).modes or [mode])
        }

    def read_by(self, *readers: Reader) -> dict[str, Any]:
        """Return the values that any of `readers` reads, as JSON-compatible data."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in self._known("json").items()
            if set(readers) & set(about(fields[name]).readers)
        }
