"""The registry of learners. Each is imported on first use, since torch is slow to load."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import Settings

if TYPE_CHECKING:
    from dt_rl_agent.learners.base import Learner

LEARNERS = {
    "ppo": "ppo:Ppo",
    "sac": "sac:Sac",
    "actor_critic": "actor_critic:ActorCritic",
    "srma": "srma:Srma",
}


def make_learner(in_force: Settings, spec: Spec) -> "Learner":
    """The thesis's Initialize, from the settings after the δt rule."""
    return resolve_name(f"{__name__}.{LEARNERS[in_force.algorithm]}")(in_force, spec)
