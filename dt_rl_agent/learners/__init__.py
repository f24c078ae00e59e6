"""The learners. Each is imported on first use, since torch is slow to load."""

from inspect import isabstract
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_core import plugins
from dt_rl_core.errors import InputError
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import ALGORITHMS, LearnerSettings

if TYPE_CHECKING:
    from dt_rl_agent.learners.learner import Learner


def make_learner(effective: LearnerSettings, spec: Spec) -> "Learner":
    """Create the learner from the settings after the δt rule (Initialize in Farrahi 2021)."""
    if spec.images and not effective.takes_images:
        able = " or ".join(name for name, kind in ALGORITHMS.items() if kind.takes_images)
        raise InputError(
            f"algorithm {effective.algorithm} takes no images, and task {spec.settings['task']} "
            f"observes {', '.join(spec.images)}; use algorithm:={able}"
        )
    from torch import nn

    from dt_rl_agent.learners.learner import Learner, forked_generators

    name = effective.algorithm
    if name in ALGORITHMS:
        kind = resolve_name(effective.implementation)
    else:
        kind = plugins.load("algorithm", name)
        if not (isinstance(kind, type) and issubclass(kind, Learner)) or isabstract(kind):
            raise InputError(f"algorithm {name} must be a Learner, with store, is_due and update")
    with forked_generators(effective.device):
        learner = kind(effective, spec)
    if not hasattr(getattr(learner, "policy", None), "make_actor"):
        raise InputError(
            f"algorithm {name} must set self.policy to a NoisyPolicy or SquashedPolicy"
        )
    for part in vars(learner).values():
        if isinstance(part, nn.Module):  # a plug-in builds its networks on the CPU
            part.to(effective.device)
    return learner


def warm_up(effective: LearnerSettings, spec: Spec) -> None:
    """Make an update with a throwaway learner, so that nothing compiles later, as a robot moves."""
    if not (small := effective.in_miniature()):
        return
    learner = make_learner(effective.model_copy(update=small), spec)
    values, frame = np.zeros(spec.observation_size, np.float32), np.zeros(spec.frame_size, np.uint8)
    action = ActionSample(spec.neutral_action, 0.0, 0)
    cycle = Transition(values, action, 0.0, values, 0.5, True, True, True, frames=(frame, frame))
    while learner.update_if_due() is None:
        learner.take_in(cycle)
