import numpy as np
import pytest
import torch

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_core.settings.validation import validate
from support import Tiny, spec_of, train_on

GIVEN = {"algorithm": "actor_critic", "hidden_sizes": [8], "learning_rate": 0.01}


@pytest.mark.parametrize(("policy", "score"), [("gaussian", 2), ("cauchy", 2 * 2 / (1 + 2**2))])
def test_an_update_follows_algorithm_3_1(policy, score):
    settings = validate(GIVEN | {"value_learning_rate": 0.1, "policy": policy})
    learner = make_learner(settings, spec_of(1, 1))
    learner.theta.weights.zero_(), learner.w.weights.zero_()  # v = 0, and π has mean 0 and σ 1
    state, action = np.ones(1, np.float32), ActionSample(np.float32([2.0]), 0.0, 0)
    learner.store(Transition(state, action, 9.0, state, 0.5, True, False, False))
    assert learner.update_if_due() is None  # that cycle only held an older action
    learner.store(Transition(state, action, 3.0, state, 0.5, False, False, True))
    assert learner.update_if_due()["td_error"] == 3
    step = 0.5 * 3  # I δ
    assert learner.value.linears[-1].bias.item() == pytest.approx(0.1 * step)
    assert learner.policy.network.linears[-1].bias.item() == pytest.approx(0.01 * step * score)
    assert learner.policy.log_std.item() == pytest.approx(0.01 * step * (2 * score - 1))


def test_it_solves_a_task_with_a_known_answer():
    """The best action is 0.5, and pays 1 for ever: at γ = 0.5 its value is 2."""
    task = Tiny(length=1, reward=lambda action, _: 1 - min((action - 0.5) ** 2, 4))
    learner = train_on(task, **GIVEN, gamma=0.5, value_learning_rate=0.02, env_steps=4000)
    assert learner.actor.deterministic(Tiny.state) == pytest.approx([0.5], abs=0.1)
    assert learner.value(torch.ones(1)).item() == pytest.approx(2, abs=0.1)
