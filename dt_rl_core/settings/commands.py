"""The settings of the commands that do not train one run, such as evaluate, deploy and sweep."""

import re
from typing import Literal

from pydantic import field_validator

from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_core.timing import MAX_DT

# The settings of a run that a study refuses, each with its message.
NOT_IN_A_STUDY = {
    "seed": "a study sets each run's seed; give seeds, as a count or a list such as [3]",
    "output": "a study sets each run's output; give its own folder as output:=DIR",
    "start_agent": "a study needs its agent; leave start_agent out",
    "resume": "a study resumes by itself; run it again with the same output:=DIR",
}


class EvaluationSettings(SettingsModel):
    """The settings of `dt-rl evaluate`."""

    episodes: int = setting(100, "How many to score.", ge=1, le=10**5)
    seed: int = setting(
        0, "Fixes the episodes. No seed gives those of a training run.", ge=0, le=2**32 - 1
    )
    deterministic: bool = setting(True, "The policy's best action, or else a sampled one.")
    dt: float | None = setting(
        None, "The action-cycle time. Unset, it is the run's.", unit="s", ge=1e-4, le=MAX_DT
    )
    task: str = setting("", "Needed for a file from elsewhere, and if the run's is MODULE:CLASS.")
    task_args: str = setting("", "For an ONNX file: as in training.")
    env_period: str = setting("", "The same.")
    robot_file: str = setting("", "The same.")
    history: str = setting("", "The same.")
    mode: Literal["auto", "direct", "realtime"] = setting(
        "auto",
        "direct: as fast as it can. realtime: each env step in its own time. "
        "auto: realtime for a task of your own that was trained so, since it may drive a robot.",
    )
    gui: bool = setting(False, "Show PyBullet's window, at the task's own speed.")
    gif: str = setting("", "A file to write the first 10 s of task time to.")


class PolicySettings(SettingsModel):
    """The settings of the policy node."""

    policy_file: str = setting(..., "An ONNX file, or the run folder with one.")
    episodes: int | None = setting(None, "How many. Unset, until it is stopped.", ge=1, le=10**9)
    seed: int = setting(0, "Fixes the episodes, as in `dt-rl evaluate`.", ge=0, le=2**32 - 1)
    realtime_priority: Literal["auto", "true", "false"] = setting(
        "auto",
        "For the nodes. auto takes it where the system allows, and true fails elsewhere.",
    )
    record: bool = setting(False, "Write observations, actions and episodes to an MCAP rosbag2.")
    output: str = setting("", "The folder for that. Unset, it is the policy file's.")


class RobotFileSettings(SettingsModel):
    """The settings of `dt-rl robot`."""

    urdf: str = setting("", "The arm's URDF. Unset, a running stack is asked.")
    output: str = setting("", "The file to write. Unset, it has the robot's name.")
    tip_link: str = setting(
        "",
        "The tip's link. Unset, the tool frame, or the last link before any fingers.",
    )
    home: tuple[float, ...] = setting((), "Unset, the present pose, or one that is well bent.")
    command_interface: Literal["velocity", "position", "trajectory"] | None = setting(
        None, "velocity, position or trajectory. Unset, the active controller's, or position."
    )
    controller: str = setting(
        "",
        "The controller's name. Unset, the active one if it suits, or the usual name.",
    )
    driver_namespace: str = setting("", "That of the running stack.")

    _are_ros_names = field_validator("controller", "driver_namespace")(ros_name)


class ReportSettings(SettingsModel):
    """The settings of `dt-rl report`."""

    target: float | None = setting(
        None,
        "The return to time each run to. Unset, it is 80% of the way to the best final one.",
        ge=-1e30,
        le=1e30,
    )


class LaunchSettings(SettingsModel):
    """What every launch file takes, besides a run's settings."""

    shutdown: bool = setting(True, "False lets an including launch outlive the run.")


class SweepSettings(SettingsModel):
    """The settings of `dt-rl sweep` and `dt-rl tune`."""

    output: str = setting("", "The study's folder. Unset, it is runs/ and the study's name.")
    seeds: str = setting("", "Replaces the study's: a count, or a list such as [3, 4].")
    variants: str = setting("", "Only these of the study's variants: a name, or a list of names.")
    workers: int | None = setting(
        None,
        "Runs at a time on this machine. Unset, one for each core, or one in real time.",
        ge=1,
        le=1024,
    )
    cluster: str = setting("", "A running Ray cluster: HOST:PORT, ray://HOST:PORT or auto.")

    @field_validator("cluster")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        parts = re.fullmatch(r"auto|(?:ray://)?[\w.-]+:(\d{1,5})", address.lower(), re.ASCII)
        if not parts or int(parts[1] or 0) > 65_535:
            raise ValueError("is not a Ray address; write HOST:PORT, ray://HOST:PORT or auto")
        return address.lower()
