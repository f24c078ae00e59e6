"""SRMA's random horizon. It follows from the seed and the episode, so both sides know it."""

from math import inf, sqrt
from typing import NamedTuple

from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.algorithms import Settings, SrmaSettings


class Horizon(NamedTuple):
    """Steps of an episode, counted from 0."""

    first: int  # whose reward counts
    last: float  # after which the agent ends the episode


def draw_horizon(in_force: Settings, episode: int) -> Horizon:
    """Reaches t steps past `first` with probability γ^(t/2): half of the discount is chance.

    RPG's `first` is itself t or more with probability γ^t.
    """
    if not isinstance(in_force, SrmaSettings):
        return Horizon(0, inf)
    random = generator(in_force.seed, Stream.HORIZON, episode)
    first = int(random.geometric(1 - in_force.gamma)) - 1 if in_force.estimator == "rpg" else 0
    return Horizon(first, first + int(random.geometric(1 - sqrt(in_force.gamma))) - 1)
