"""Brings what earlier releases stored up to date.

A stored run lists the settings that its release had. A setting that was added later, or whose
default has changed, gets the value here that gives the run's old behaviour.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

NAVIGATION_TASKS = ("goal", "obstacles", "terrain")
# Formats 1 and 2 chose these in another way where the user gave no value.
CHANGED_DEFAULTS = ("normalize", "safety_filter", "warmup_time", "base_dt")
# Every release's params.yaml has these keys, at or near its end. A file without one is cut short.
LAST_KEYS = {
    "ppo": "clip_range",
    "sac": "tau",
    "fast_sac": "warmup_time",
    "actor_critic": "value_learning_rate",
    "srma": "max_step",
}
LAST_KEY_OF_A_PLUGIN = "policy"
NO_EPISODE = -1  # the index of an episode in a replay buffer that kept none


def migrate_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of a params.yaml, a checkpoint or a study, as this release states them."""
    values = dict(stored)
    values.setdefault("normalize", False)
    if values.get("safety_filter") is None:
        values["safety_filter"] = values.get("task") not in NAVIGATION_TASKS
    return values


def added_replay_columns(
    observations: np.ndarray, next_observations: np.ndarray, cycle_steps: int
) -> dict[str, np.ndarray]:
    """Return the columns that the buffer of `sac` lacks in formats 1 and 2."""
    count = len(observations)
    return {
        "source": np.zeros(count, np.int8),
        "first": (observations != np.roll(next_observations, 1, 0)).any(1),
        "episode": np.full(count, NO_EPISODE),
        "env_steps": np.full(count, cycle_steps, np.int32),
    }
