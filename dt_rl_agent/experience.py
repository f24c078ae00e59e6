"""What the acting side hands to the learning side."""

from typing import NamedTuple

from dt_rl_core.records import Floats


class Choice(NamedTuple):
    """An action as the policy drew it, before any clip."""

    values: Floats
    log_prob: float
    policy_version: int  # the number of updates behind the weights that drew it


class Transition(NamedTuple):
    """One action cycle. It never spans a reset or a fault."""

    observation: Floats
    action: Choice  # the one in force as the cycle ended
    reward: float
    next_observation: Floats
    discount: float  # γ for the time that passed; 0 where nothing follows
    first: bool  # of its episode
    last: bool
    on_policy: bool  # False if the action answered an earlier observation
    episode: int = 0


class Position(NamedTuple):
    """How far a run has come, in whole episodes."""

    episodes: int = 0
    env_steps: int = 0
    agent_steps: int = 0


class Episode(NamedTuple):
    position: Position  # after it
    episode_return: float
    length: int  # action cycles
    discarded: bool
