import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.learners.compiled.kernels import tanh_in_place
from dt_rl_agent.learners.ppo import advantages
from dt_rl_core.settings.validation import validate
from support import Tiny, feed, spec_of, train_on


def ppo(observations=1, actions=1, **given):
    return make_learner(
        validate({"algorithm": "ppo", "normalize": False} | given), spec_of(observations, actions)
    )


def test_gae_gives_the_sum_worked_by_hand():
    result = advantages(np.array([1.0, 2.0, 4.0, 8.0]), np.array([0.5, 0.5, 0.0, 0.5]))
    assert result.tolist() == [1 + 0.5 * 2 + 0.25 * 4, 2 + 0.5 * 4, 4, 8]


def test_returns_stop_at_an_episodes_end_and_the_last_sample_bootstraps_from_its_own_successor():
    learner = ppo(batch_size=4, minibatch_size=4, gae_lambda=0.5)
    learner.value = torch.nn.Identity()  # v(s) = s
    # state, reward, next state, discount, first, on policy
    for s, r, following, discount, first, on_policy in [
        (1, 1, 2, 0.5, True, True),  # δ = 1
        (2, 3, 4, 0.5, False, False),  # δ = 3, at a time limit, under an older action
        (8, 2, 6, 0.0, True, True),  # δ = -6, terminal
        (4, 1, 10, 0.5, True, True),  # δ = 2
        (10, 0, 1000, 0.5, False, True),  # past the batch
    ]:
        state, after = np.float32([s]), np.float32([following])
        choice = ActionSample(state, 0.0, 0)
        learner.store(Transition(state, choice, r, after, discount, first, False, on_policy))
    samples = learner.samples()
    assert samples.returns.tolist() == [1 + 1 + 0.25 * 3, 8 - 6, 4 + 2]
    raw = np.array([1.75, -6, 2])
    assert samples.advantages == pytest.approx((raw - raw.mean()) / raw.std(ddof=1))


@pytest.mark.parametrize(
    ("time_limit", "falls", "value"),
    [("bootstrap", False, 2.0), ("terminal", False, 1.0), ("bootstrap", True, 1.0)],
)
def test_a_time_limit_bootstraps_unless_it_is_terminal(time_limit, falls, value):
    """One-step episodes that pay 1 at γ = 0.5: the value is 1 / (1 − γ), or just 1."""
    task = Tiny(length=1, reward=lambda *_: 1.0, falls=falls)
    given = {"batch_size": 20, "minibatch_size": 20, "learning_rate": 3e-3, "hidden_sizes": [8]}
    learner = train_on(task, env_steps=1500, gamma=0.5, time_limit=time_limit, **given)
    assert learner.value(torch.ones(1)).item() == pytest.approx(value, abs=0.02)


@settings(max_examples=12)
@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=3),
    st.integers(1, 5),
    st.integers(1, 3),
    st.integers(7, 50),
    st.sampled_from(["gaussian", "cauchy"]),
)
def test_the_fast_update_equals_the_torch_one(hidden, observations, actions, minibatch, policy):
    given = {"hidden_sizes": hidden, "batch_size": 50, "minibatch_size": minibatch, "epochs": 3}
    given |= {"learning_rate": 3e-3, "clip_range": 1e-3, "policy": policy}
    given |= {"entropy_coef": 0.1, "max_grad_norm": 0.3} if actions % 2 else {}
    fast, plain = (ppo(observations, actions, update=path, **given) for path in ("auto", "torch"))
    assert fast.compiled and not plain.compiled
    for _ in range(2):
        feed([fast, plain], 50)
        metrics = plain.update_if_due()
        assert fast.update_if_due() == pytest.approx(metrics, rel=1e-3, abs=1e-5)
    assert metrics["clip_fraction"] > 0
    torch.testing.assert_close(
        fast.adam.state_dict(), plain.adam.state_dict(), rtol=1e-3, atol=2e-5
    )


def test_the_compiled_tanh_is_exact_to_float32():
    values = np.linspace(-30, 30, 200_001, dtype=np.float32)
    expected = np.tanh(values.astype(float))
    tanh_in_place(values)
    assert np.abs(values - expected).max() < 4e-7


@pytest.mark.parametrize("policy", ["gaussian", "cauchy"])
def test_the_numpy_actor_agrees_with_the_torch_policy_after_an_update(policy):
    learner = ppo(3, 2, policy=policy, batch_size=20, minibatch_size=5, learning_rate=0.01)
    feed([learner], 20)
    learner.update_if_due()
    observation = np.float32([0.3, -1, 2])
    choice = learner.actor.sample(observation, np.random.default_rng(0), 0)
    expected = learner.policy.log_prob(torch.tensor(observation), torch.tensor(choice.values))
    assert choice.log_prob == pytest.approx(expected.item(), abs=1e-5)
    assert choice.policy_version == 1


@pytest.mark.parametrize("variant", [{}, {"update": "torch"}, {"policy": "cauchy"}], ids=str)
def test_it_finds_the_best_action(variant):
    given = {"batch_size": 100, "minibatch_size": 50, "learning_rate": 3e-3, "hidden_sizes": [8]}
    task = Tiny(reward=lambda action, _: np.exp(-10 * (action - 0.5) ** 2))
    learner = train_on(task, env_steps=4000, gamma=0, **variant, **given)
    assert learner.actor.deterministic(Tiny.state) == pytest.approx([0.5], abs=0.1)


@pytest.mark.parametrize(("policy", "normalize"), [("gaussian", False), ("cauchy", True)])
def test_the_compiled_actor_samples_as_the_plain_one_does(policy, normalize):
    given = {"policy": policy, "normalize": normalize, "batch_size": 40, "minibatch_size": 10}
    learner = make_learner(validate(given), spec_of(5, 3))
    feed([learner], 40)
    assert learner.update_if_due()
    fast, plain = learner.actor, pickle.loads(pickle.dumps(learner.actor))
    assert fast.compiled_sample and not plain.compiled_sample
    for seed, seen in enumerate(9 * np.random.default_rng(0).standard_normal((20, 5), np.float32)):
        one, other = (each.sample(seen, np.random.default_rng(seed), 0) for each in (fast, plain))
        assert one.values == pytest.approx(other.values, rel=1e-5, abs=1e-5)
        assert one.log_prob == pytest.approx(other.log_prob, abs=1e-5)
