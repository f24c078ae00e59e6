import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from dt_rl_agent.learners import make_learner
from dt_rl_core.errors import InputError
from dt_rl_core.settings.validation import validate
from support import Tiny, feed, spec_of, train, train_on

QUICK = {"algorithm": "sac", "hidden_sizes": [32], "minibatch_size": 32, "learning_rate": 0.01}


def sac(observations=1, actions=1, bound=1.0, **given):
    return make_learner(validate(QUICK | given), spec_of(observations, actions, bound))


@settings(max_examples=12)
@given(
    st.lists(st.integers(4, 40), min_size=1, max_size=3),
    st.integers(1, 5),
    st.integers(1, 3),
    st.integers(1, 30),
)
def test_the_fast_update_equals_the_torch_one(hidden, observations, actions, minibatch):
    given = {"hidden_sizes": hidden, "minibatch_size": minibatch, "learning_rate": 1e-3, "tau": 0.1}
    fast, plain = (sac(observations, actions, update=path, **given) for path in ("auto", "torch"))
    assert fast.compiled and not plain.compiled
    for learner in (fast, plain):  # where tanh saturates, its last bit moves the entropy by 0.1
        learner.policy.network.linears[-1].weight.data *= 0.25
    feed([fast, plain], 40)
    for _ in range(4):
        assert fast.update_if_due() == pytest.approx(plain.update_if_due(), rel=1e-3, abs=1e-4)
    for name, part in fast.parts.items():
        torch.testing.assert_close(
            part.state_dict(), plain.parts[name].state_dict(), rtol=2e-3, atol=1e-4
        )


def test_a_clamped_deviation_gets_no_gradient_in_either_update():
    fast, plain = (sac(update=path) for path in ("auto", "torch"))
    for learner in (fast, plain):
        learner.policy.network.linears[-1].bias.data[1] = -50
    feed([fast, plain], 40)
    assert fast.update_if_due() == pytest.approx(plain.update_if_due(), rel=1e-3)
    assert [each.policy.network.linears[-1].bias[1].item() for each in (fast, plain)] == [-50, -50]


def test_the_policy_is_a_squashed_gaussian_and_the_actor_scales_it_to_the_bounds():
    learner, observation = sac(3, 2, bound=4.0, warmup_time=0), np.float32([0.1, -0.2, 0.3])
    noise = torch.tensor(np.random.default_rng(0).standard_normal(2, np.float32))
    action, log_prob = learner.policy.sample(torch.tensor(observation), noise)
    mean, log_std = learner.policy.network(torch.tensor(observation)).chunk(2)
    squashed = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    assert log_prob.item() == pytest.approx(squashed.log_prob(action).sum().item(), abs=1e-4)
    sent = learner.actor.sample(observation, np.random.default_rng(0), 0).values
    assert sent == pytest.approx(4 * action.detach().numpy(), abs=1e-5)
    assert learner.actor.to_unit(sent) == pytest.approx(sent / 4)


@pytest.mark.parametrize("dt", [0.01, 0.05])
def test_the_warm_up_lasts_the_same_time_at_any_dt(dt):
    """Runs that differ in warm-up alone act alike until the shorter one ends."""
    tasks = {seconds: Tiny(length=100) for seconds in (0.5, 9)}
    for seconds, task in tasks.items():
        train_on(task, **QUICK, dt=dt, env_steps=100, warmup_time=seconds)
    assert tasks[0.5].actions[:50] == tasks[9].actions[:50]
    assert tasks[0.5].actions[50] != tasks[9].actions[50]


def test_there_is_one_update_a_cycle_once_the_buffer_exceeds_a_minibatch():
    learner = train_on(Tiny(), **QUICK, env_steps=100, buffer_size=40)
    assert (learner.updates, len(learner.buffer)) == (100 - 32, 40)


@pytest.mark.parametrize("update", ["auto", "torch"])
def test_it_finds_the_best_action_and_lowers_its_temperature(update):
    learner = train_on(Tiny(), **QUICK, env_steps=800, gamma=0, warmup_time=1, update=update)
    assert learner.actor.deterministic(Tiny.state) == pytest.approx([0.5], abs=0.15)
    assert learner.log_temperature.item() < -1


def test_the_buffers_need_is_printed_and_an_impossible_one_is_refused(capsys):
    train("reacher_sac", env_steps=1, dt=0.064)
    assert "buffer: 25.5 MB" in capsys.readouterr().out  # 250,000 rows of 102 bytes
    with pytest.raises(InputError, match=r"buffer_size 1000000000 in force needs 8,0\d\d\.\d GB"):
        sac(1000, buffer_size=1e9)
