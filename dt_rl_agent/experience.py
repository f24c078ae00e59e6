"""What the acting side hands to the learning side."""

from typing import NamedTuple

import numpy as np

from dt_rl_core.records import Floats


class ActionSample(NamedTuple):
    """An action as the policy drew it, before any clip."""

    values: Floats
    log_prob: float
    policy_version: int  # the number of updates behind the weights that drew it
    source: int = 0  # a Source


class Transition(NamedTuple):
    """One action cycle. It never spans a reset or a fault."""

    observation: Floats
    action: ActionSample  # the one in force as the cycle ended
    reward: float
    next_observation: Floats
    discount: float  # γ for the time that passed; 0 where nothing follows
    first: bool  # of its episode
    last: bool
    on_policy: bool  # False if the action answered an earlier observation, or was not the policy's
    episode: int = 0
    env_steps: int = 1


class PriorData(NamedTuple):
    """Cycles from earlier runs. Each array has a row for each cycle."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    discount: np.ndarray
    source: np.ndarray
    first: np.ndarray


class Progress(NamedTuple):
    """How far a run has come, in whole episodes."""

    episodes: int = 0
    env_steps: int = 0
    agent_steps: int = 0


class Episode(NamedTuple):
    """An episode that has ended."""

    progress: Progress  # after it
    episode_return: float
    length: int  # action cycles
    discarded: bool
    terminated: bool = False
    succeeded: bool | None = None  # None in a task that has no goal
