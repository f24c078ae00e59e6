"""The registry of learners. Each is imported on first use, since torch is slow to load."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import Settings

if TYPE_CHECKING:
    from dt_rl_agent.learners.learner import Learner

LEARNERS = {
    "ppo": "ppo:PPO",
    "sac": "sac:SAC",
    "actor_critic": "actor_critic:ActorCritic",
    "srma": "srma:SRMA",
}


def make_learner(effective: Settings, spec: Spec) -> "Learner":
    """The thesis's Initialize, from the settings after the δt rule."""
    return resolve_name(f"{__name__}.{LEARNERS[effective.algorithm]}")(effective, spec)
