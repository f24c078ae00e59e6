"""The records that the episode loop passes to the trainer and the learner."""

from typing import NamedTuple

import numpy as np

from dt_rl_core.records import Floats


class ActionSample(NamedTuple):
    """An action as the policy sampled it, before any clipping."""

    values: Floats
    log_prob: float
    policy_version: int  # how many updates the policy had had when it sampled the action
    source: int = 0  # a Source


class Transition(NamedTuple):
    """One action cycle. It never spans a reset or a fault."""

    observation: Floats
    action: ActionSample  # the action in effect when the cycle ended
    reward: float
    next_observation: Floats
    discount: float  # γ for the time that passed; 0 in a terminal state
    first: bool  # whether this is the first cycle of its episode
    last: bool
    on_policy: bool  # False if the action was for an earlier observation, or not the policy's
    episode: int = 0
    env_steps: int = 1
    # In a task with images, the pixels that go with `observation` and with `next_observation`.
    frames: tuple[np.ndarray, np.ndarray] | None = None


class PriorData(NamedTuple):
    """Cycles from earlier runs. Each array has a row for each cycle."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    discount: np.ndarray
    source: np.ndarray
    first: np.ndarray
    frames: np.ndarray  # each episode's images, with one more row than it has cycles; or no rows


class Progress(NamedTuple):
    """The counts of a run so far, over its completed episodes."""

    episodes: int = 0
    env_steps: int = 0
    agent_steps: int = 0


class Episode(NamedTuple):
    """An episode that has ended."""

    progress: Progress  # the run's progress, including this episode
    episode_return: float
    length: int  # action cycles
    discarded: bool
    terminated: bool = False
    succeeded: bool | None = None  # None in a task that has no goal
