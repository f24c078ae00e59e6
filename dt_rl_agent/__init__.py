"""Learners, policies, the run folder and the agent node.

The public names for writing your own learner are imported on first use, since torch is slow to
load.
"""

from pkgutil import resolve_name
from typing import Any

_PUBLIC = {
    "Buffer": "dt_rl_agent.learners.buffer:Buffer",
    "Learner": "dt_rl_agent.learners.learner:Learner",
    "LearnerSettings": "dt_rl_core.settings.algorithms:LearnerSettings",
    "NoisyPolicy": "dt_rl_agent.policies.policy:NoisyPolicy",
    "SquashedPolicy": "dt_rl_agent.policies.policy:SquashedPolicy",
    "Transition": "dt_rl_agent.experience:Transition",
    "setting": "dt_rl_core.settings.fields:setting",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module dt_rl_agent has no attribute {name}")
    return resolve_name(_PUBLIC[name])
