"""Convert data that earlier releases stored, so that no other code handles an old format.

A stored run lists only the settings that its release had. A setting that was added later, or whose
default has changed, is given the value that reproduces the run's old behaviour.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import yaml

from dt_rl_core.files import shipped
from dt_rl_core.plugins import is_plugin

NAVIGATION_TASKS = ("goal", "obstacles", "terrain")
ARM_TASKS = ("ur5_reacher", "point")
# The tip's box in the shipped UR files, before `contact_limits`.
UR_BOX = {"workspace_low": [-0.2, -10.0, 0.4], "workspace_high": [0.2, 0.9, 10.0]}
# These settings had different defaults in formats 1 and 2.
CHANGED_DEFAULTS = (
    "normalize",
    "safety_filter",
    "warmup_time",
    "base_dt",
    "contact_limits",
    "extrapolate",
    "imitation_time",
)
# The key at or near the end of each learner's params.yaml, in every release. A file that lacks the
# key is truncated.
LAST_KEYS = {
    "ppo": "clip_range",
    "sac": "tau",
    "fast_sac": "warmup_time",
    "actor_critic": "value_learning_rate",
    "srma": "max_step",
}
LAST_KEY_OF_A_PLUGIN = "policy"
# A recording's topic for the robot's states: the present one, and that of format 2.
RECORDED_STATES = ("/recorded_joint_states", "/joint_states")
NO_EPISODE = -1  # the episode index for rows of an old replay buffer, which stored no indices


def migrate_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a params.yaml, a checkpoint or a study in the current format."""
    values = dict(stored)
    values.setdefault("normalize", False)
    values.setdefault("speed_limit", 1.0)
    if values.get("algorithm") == "fast_sac":
        values.setdefault("extrapolate", False)
    if values.get("safety_filter") is None:
        values["safety_filter"] = values.get("task") not in NAVIGATION_TASKS
    values.setdefault("contact_limits", not _may_use_an_arm(values.get("task", "")))
    return values


def migrate_shipped_robot(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a shipped robot file's values as they were before `contact_limits`.

    An ONNX file or a run of format 1 has no copy of a shipped robot file.
    """
    return dict(values) | (UR_BOX if "dh_d" in values else {})


def _may_use_an_arm(task: object) -> bool:
    return task in ARM_TASKS or is_plugin("task", str(task))


def migrate_checkpoint(
    stored: Mapping[str, Any], as_tensor: Callable[[np.ndarray], Any]
) -> dict[str, Any]:
    """Return a checkpoint's data with every key of the present format.

    `policy` is None in format 1, where only the learner can rebuild the policy.
    """
    settings = migrate_settings(stored["settings"])
    buffer = stored["learner"].get("buffer")
    if settings["algorithm"] == "sac" and buffer and "first" not in buffer:
        columns = _added_replay_columns(buffer, round(settings["dt"] / settings["env_period"]))
        buffer |= {name: as_tensor(column) for name, column in columns.items()}
    added: dict[str, Any] = {"policy": None, "names": {}, "fingerprint": "", "task_settings": {}}
    added |= {"source_counts": [], "images": {}}
    counts = stored.get("filter_counts", [])
    if isinstance(counts, list):
        counts = dict(zip(("ticks", "limited", "overridden"), counts, strict=False))
    if "robot" not in stored:
        added["robot"] = _robot_of_format_1(settings)
    return added | dict(stored) | {"settings": settings, "filter_counts": counts}


def migrate_onnx_metadata(
    stored: Mapping[str, str], runs_speed_limit: Callable[[], float]
) -> dict[str, str]:
    """Return an exported policy's metadata with every key of the present format."""
    added = {"history": "0", "task_settings": "{}", "images": "{}"}
    added["contact_limits"] = str(not _may_use_an_arm(stored["task"]))
    if "speed_limit" not in stored:
        added["speed_limit"] = str(runs_speed_limit())
    if "robot" not in stored:
        added["robot"] = json.dumps(_robot_of_format_1(stored))
    return added | dict(stored)


def predates_safety_filter(task: str, robot: Mapping[str, Any]) -> bool:
    """Return whether an exported policy is from before navigation tasks had a safety filter.

    Such a policy stores no robot file.
    """
    return task in NAVIGATION_TASKS and not robot


def _robot_of_format_1(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the robot file's values, which format 1 did not store.

    They can be recovered only for a shipped arm; otherwise the result is empty.
    """
    if settings["task"] != "ur5_reacher" or settings["robot_file"]:
        return {}
    known = shipped("robots").get(settings["ur_type"])
    return migrate_shipped_robot(yaml.safe_load(known.read_bytes())) if known else {}


def _added_replay_columns(buffer: Mapping[str, Any], cycle_steps: int) -> dict[str, np.ndarray]:
    """Return the columns that the buffer of `sac` lacks in formats 1 and 2."""
    observations, following = buffer["observation"].numpy(), buffer["next_observation"].numpy()
    first = (observations != np.roll(following, 1, 0)).any(1)
    if buffer["added"] > len(first):  # the oldest row follows the newest, and starts no episode
        first[buffer["added"] % len(first)] = False
    return {
        "source": np.zeros(len(observations), np.int8),
        "first": first,
        "episode": np.full(len(observations), NO_EPISODE),
        "env_steps": np.full(len(observations), cycle_steps, np.int32),
    }
