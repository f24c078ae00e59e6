"""The settings of commands other than `train`, such as evaluate, deploy and sweep."""

import re
from typing import Literal

from pydantic import field_validator

from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_core.timing import MAX_DT

# The run settings that a study rejects, each with its error message.
NOT_IN_A_STUDY = {
    "seed": "a study sets each run's seed; give seeds, as a count or a list such as [3]",
    "output": "a study sets each run's output; give its own folder as output:=DIR",
    "start_agent": "a study needs its agent; leave start_agent out",
    "resume": "a study resumes by itself; run it again with the same output:=DIR",
}
# The run settings that `dt-rl identify` takes, to find the arm.
ARM_SETTINGS = (
    *("robot", "tf_prefix", "use_mock_hardware", "driver_namespace", "joint_states_topic"),
    *("command_topic", "namespace", "speed_limit", "start_guard", "realtime_priority", "gui"),
)


class EvaluationSettings(SettingsModel):
    """The settings of `dt-rl evaluate`."""

    episodes: int = setting(100, "The number of episodes to evaluate.", ge=1, le=10**5)
    seed: int = setting(
        0,
        "The seed of the evaluation episodes, which always differ from training episodes.",
        ge=0,
        le=2**32 - 1,
    )
    deterministic: bool = setting(
        True, "Use the policy's deterministic action. False samples actions instead."
    )
    dt: float | None = setting(
        None,
        "The action-cycle time δt. If unset, the run's δt is used.",
        unit="s",
        ge=1e-4,
        le=MAX_DT,
    )
    task: str = setting(
        "",
        "The task to evaluate on. It is required for an ONNX file that dt_rl did not export, and "
        "for a run whose task is MODULE:CLASS.",
    )
    task_args: str = setting("", "For an ONNX file: the task's arguments, as in training.")
    env_period: str = setting("", "For an ONNX file: the env step in seconds, as in training.")
    robot_file: str = setting("", "For an ONNX file: the robot file, as in training.")
    history: str = setting(
        "", "For an ONNX file: the number of past cycles in each observation, as in training."
    )
    mode: Literal["auto", "direct", "realtime"] = setting(
        "auto",
        "How the evaluation is paced. direct: as fast as possible. realtime: at the task's own "
        "speed. auto: realtime for your own task if it was trained in real time, since it may "
        "drive a robot; otherwise direct.",
    )
    speed_limit: float | None = setting(
        None,
        "Limit speeds to this share of the robot's max_speed. If unset, the run's limit is used.",
        ge=0.01,
        le=1,
    )
    model: str = setting(
        "",
        "Another model for the simulated arm, such as {delay: 0.1, lag: 0.05}, or a robot file to "
        "take it from.",
    )
    robustness: bool = setting(
        False, "Also score the policy with more delay, more lag and other gains, in a table."
    )
    gui: bool = setting(False, "Show PyBullet's window, at the task's own speed.")
    gif: str = setting("", "A GIF file to write the first 10 s of task time to.")


class PolicySettings(SettingsModel):
    """The settings of the policy node."""

    policy_file: str = setting(..., "An ONNX file, or the run folder that contains one.")
    episodes: int | None = setting(
        None,
        "The number of episodes to play. If unset, the node plays until it is stopped.",
        ge=1,
        le=10**9,
    )
    seed: int = setting(0, "The seed of the episodes, as in `dt-rl evaluate`.", ge=0, le=2**32 - 1)
    realtime_priority: Literal["auto", "true", "false"] = setting(
        "auto",
        "Whether the nodes use real-time priority. auto uses it where the system allows it; true "
        "fails where the system does not.",
    )
    record: bool = setting(False, "Write observations, actions and episodes to an MCAP rosbag2.")
    output: str = setting(
        "", "The folder for the recording. If unset, the policy file's folder is used."
    )


class RobotFileSettings(SettingsModel):
    """The settings of `dt-rl robot`."""

    urdf: str = setting(
        "", "The arm's URDF file. If unset, the URDF is read from the running robot stack."
    )
    output: str = setting(
        "", "The robot file to write. If unset, the file is named after the robot."
    )
    tip_link: str = setting(
        "",
        "The link at the arm's tip. If unset, it is the tool frame, or the last link before any "
        "fingers.",
    )
    home: tuple[float, ...] = setting(
        (),
        "The joint positions of the home pose. If unset, it is the current pose, or a well-bent "
        "one.",
    )
    command_interface: Literal["velocity", "position", "trajectory"] | None = setting(
        None,
        "How the arm is commanded: velocity, position or trajectory. If unset, it is the active "
        "controller's interface, or else position.",
    )
    controller: str = setting(
        "",
        "The controller's name. If unset, it is the active controller if that is suitable, or "
        "else the usual name.",
    )
    driver_namespace: str = setting("", "The ROS namespace of the running robot stack.")

    _are_ros_names = field_validator("controller", "driver_namespace")(ros_name)


class IdentifySettings(SettingsModel):
    """The settings of `dt-rl identify`."""

    robot_file: str = setting("", "The arm's robot file. If unset, the run's copy is used.")
    output: str = setting(
        ..., "The new robot file to write. A picture of the fit is written beside it."
    )
    run: str = setting(
        "", "A run folder whose recorded motion is fitted, instead of moving the arm."
    )
    mode: Literal["realtime", "lockstep", "direct"] = setting(
        "realtime",
        "The mode in which the arm is moved. A real arm needs realtime, with robot:=external.",
    )


class ChoiceSettings(SettingsModel):
    """The settings of `dt-rl choose-dt`."""

    candidates: tuple[float, ...] = setting(
        (),
        "The δt values to compare. If unset, they double from the lower bound up to a quarter of "
        "an episode.",
        unit="s",
    )
    min_dt: float | None = setting(
        None,
        "The lower bound on δt. If unset, it is measured on this computer and on the robot.",
        unit="s",
        ge=1e-4,
        le=MAX_DT,
    )
    runs: int = setting(
        30, "The most runs to train. Each candidate gets at least two.", ge=4, le=10_000
    )
    seed: int = setting(0, "The first seed of each candidate.", ge=0, le=2**31)

    @field_validator("candidates")
    @classmethod
    def _are_times(cls, times: tuple[float, ...]) -> tuple[float, ...]:
        if not all(1e-4 <= dt <= MAX_DT for dt in times) or len(set(times)) == 1:
            raise ValueError(f"must be two or more times, from 0.0001 to {MAX_DT:g} s")
        return tuple(sorted(set(times)))


class ReportSettings(SettingsModel):
    """The settings of `dt-rl report`."""

    target: float | None = setting(
        None,
        "The report gives the time that each run took to reach this return. If unset, it is 80% "
        "of the way to the best final return.",
        ge=-1e30,
        le=1e30,
    )
    task: str = setting(
        "", "For a run whose task is MODULE:CLASS: that name, so that its policy can be scored."
    )


class LaunchSettings(SettingsModel):
    """The arguments that every launch file takes in addition to a run's settings."""

    shutdown: bool = setting(
        True, "Shut the launch down when the run ends. False keeps an including launch running."
    )


class SweepSettings(SettingsModel):
    """The settings of `dt-rl sweep` and `dt-rl tune`."""

    output: str = setting(
        "", "The study's folder. If unset, it is named after the study, under runs/."
    )
    seeds: str = setting(
        "", "The seeds to run instead of the study's: a count, or a list such as [3, 4]."
    )
    variants: str = setting("", "Run only these variants of the study: a name, or a list of names.")
    workers: int | None = setting(
        None,
        "The number of parallel runs on this machine. If unset, it is one per core, or one in "
        "real time.",
        ge=1,
        le=1024,
    )
    cluster: str = setting(
        "", "The address of a running Ray cluster: HOST:PORT, ray://HOST:PORT or auto."
    )

    @field_validator("cluster")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        parts = re.fullmatch(r"auto|(?:ray://)?[\w.-]+:(\d{1,5})", address.lower(), re.ASCII)
        if not parts or int(parts[1] or 0) > 65_535:
            raise ValueError("is not a Ray address; write HOST:PORT, ray://HOST:PORT or auto")
        return address.lower()
