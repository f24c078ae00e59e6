from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.learners.estimators import Rollout
from dt_rl_agent.learners.srma import mirror_step
from dt_rl_core.errors import InputError
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.validation import validate
from support import Tiny, feed, rows, spec_of, train_on

DISTRIBUTIONS = {"cauchy": stats.cauchy, "gaussian": stats.norm}
both_policies = pytest.mark.parametrize("policy", DISTRIBUTIONS)


def srma(observations=1, actions=1, **given):
    return make_learner(validate({"algorithm": "srma"} | given), spec_of(observations, actions))


def autograd_score(learner, observation, action):
    return learner.theta.gradient_of(learner.policy.log_prob(observation, action)).clone()


@given(st.integers(0, 999), st.floats(0.05, 5), st.floats(-1e4, 1e4) | st.floats(-2, 2))
def test_the_cauchy_score_is_the_closed_form_and_bounded_by_d_over_sigma(seed, sigma, z):
    learner, random = srma(3, sigma=sigma), np.random.default_rng(seed)
    learner.actor.weights[:4] = random.normal(size=4)
    observation = random.standard_normal(3, np.float32)
    action = learner.policy.network(torch.tensor(observation)).detach() + np.float32(sigma * z)
    features = np.append(observation, 1)
    score = autograd_score(learner, torch.tensor(observation), action)[:4].numpy()
    assert score == pytest.approx(2 * z / (1 + z * z) * features / sigma, abs=1e-3)
    assert np.linalg.norm(score) <= (1 + 1e-5) * np.linalg.norm(features) / sigma


def test_the_cauchy_bound_is_tight_and_a_gaussian_has_none():
    observations, actions = torch.zeros(2, 1), torch.tensor([[2.0], [200.0]])
    cauchy, gaussian = (
        srma(sigma=2, policy=policy).policy.score_norms(observations, actions).tolist()
        for policy in DISTRIBUTIONS
    )
    assert cauchy == pytest.approx([0.5, 0.01], rel=1e-3)
    assert gaussian == pytest.approx([0.5, 50])


@both_policies
def test_a_networks_logged_score_norm_is_autograds(policy):
    learner = srma(3, 2, policy=policy, policy_form="network", hidden_sizes=[5, 4])
    random = np.random.default_rng(0)
    learner.actor.weights[:-2] = random.normal(size=len(learner.actor.weights) - 2)
    observations, actions = (torch.tensor(random.standard_normal((6, n), "f")) for n in (3, 2))
    pairs = zip(observations, actions, strict=True)
    expected = torch.stack([autograd_score(learner, *pair).norm() for pair in pairs])
    torch.testing.assert_close(learner.policy.score_norms(observations, actions), expected)


@both_policies
def test_the_actor_draws_from_the_distribution_and_knows_its_density(policy):
    actor, noise = srma(policy=policy, sigma=2).actor, np.random.default_rng(0)
    choices = [actor.sample(Tiny.state, noise, 0) for _ in range(2000)]
    draws, truth = [choice.values[0] for choice in choices], DISTRIBUTIONS[policy](0, 2)
    assert stats.kstest(draws, truth.cdf).pvalue > 0.01
    assert [choice.log_prob for choice in choices] == pytest.approx(truth.logpdf(draws), abs=1e-4)


# A task small enough to integrate. It starts in state 0. A positive action leads to state 1, where
# an action within ±1 pays 1 and any other nothing, and the episode ends. Any other first action
# pays 0.25 and ends it.
GAMMA, STATES = 0.64, np.float32([[0], [1]])
THETA, EARLIER = np.array([0.9, 0.2]), np.array([0.7, -0.1])  # slope, bias


def value(theta, distribution):
    first, second = distribution(theta[1]), distribution(theta.sum())
    return 0.25 * first.cdf(0) + first.sf(0) * GAMMA * (second.cdf(1) - second.cdf(-1))


def finite_differences(theta, distribution):
    steps = 1e-5 * np.eye(2)
    return [(value(theta + h, distribution) - value(theta - h, distribution)) / 2e-5 for h in steps]


def expectation(learner, at, distribution):
    """Of the estimate at `at`, over all horizons and all actions that THETA draws."""
    horizons = [learner.settings.draw_horizon(episode) for episode in range(200)]
    rpg = learner.settings.estimator == "rpg"
    draws = [distribution(THETA[1]), distribution(THETA.sum())]

    def nodes(draw, edges):
        """Gauss-Legendre points and masses, in each stretch where the reward is the same."""
        for low, high in zip([0, *draw.cdf(edges)], [*draw.cdf(edges), 1], strict=True):
            points, masses = np.polynomial.legendre.leggauss(7)
            actions = draw.ppf(low + (high - low) * (points + 1) / 2)
            yield from zip(actions, draw.logpdf(actions), masses * (high - low) / 2, strict=True)

    total, seconds = torch.zeros(3), list(nodes(draws[1], [-1, 1]))
    root = GAMMA**0.5
    chances = {(0, 0): 1 - root, (0, 1): root}  # (first, last), where last 1 stands for 1 or more
    if rpg:
        chances = {key: (1 - GAMMA) * chance for key, chance in chances.items()}
        chances[1, 1] = (1 - GAMMA) * GAMMA
    for (first, last), chance in chances.items():
        episode = next(i for i, horizon in enumerate(horizons) if horizon.first == first)
        for action, log_prob, mass in nodes(draws[0], [0]):
            start = (STATES[0], [action], log_prob, 0.25 * (action <= 0), GAMMA, True)
            rollouts = [([start], 1)]
            if last and action > 0:
                rollouts = [
                    ([start, (STATES[1], [a], p, float(abs(a) < 1), 0.0, True)], m)
                    for a, p, m in seconds
                ]
            for cycles, more in rollouts:
                *numbers, on_policy = zip(*cycles, strict=True)
                columns = (torch.tensor(np.float32(column)) for column in numbers)
                rollout = Rollout(episode, *columns, torch.tensor(on_policy))
                estimate = learner.estimator.gradient([rollout], torch.tensor([*at, 0.0]))
                total += float(chance * mass * more) * estimate
    return total[:2].tolist()


@both_policies
@pytest.mark.parametrize(
    ("estimator", "at"), [("recursive", THETA), ("recursive", EARLIER), ("rpg", THETA)]
)
def test_each_gradient_estimate_has_the_mean_that_finite_differences_give(policy, estimator, at):
    learner = srma(policy=policy, sigma=1, gamma=GAMMA, estimator=estimator)
    expected = finite_differences(at, DISTRIBUTIONS[policy])
    assert min(map(abs, expected)) > 0.02
    assert expectation(learner, at, DISTRIBUTIONS[policy]) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("estimator", "start_decay"), [("recursive", 0), ("rpg", 0.81)])
def test_the_horizon_is_geometric(estimator, start_decay):
    settings = validate({"algorithm": "srma", "gamma": 0.81, "estimator": estimator})
    first, last = np.array([settings.draw_horizon(episode) for episode in range(4000)]).T
    for t in (1, 4, 12):
        assert (first >= t).mean() == pytest.approx(start_decay**t, abs=0.025)
        assert (last - first >= t).mean() == pytest.approx(0.9**t, abs=0.025)


def test_the_agent_ends_each_episode_at_the_horizon_of_the_gamma_in_force():
    given = {"algorithm": "srma", "gamma": 0.8, "dt": 0.02, "base_dt": 0.01}
    train_on(Tiny(length=16), env_steps=200, output="run", **given)
    forced = scale_to_dt(validate(given))
    assert forced.gamma == pytest.approx(0.64)
    lengths = [row.length for row in rows("run")]
    assert lengths == [min(8, forced.draw_horizon(i).last + 1) for i in range(len(lengths))]
    assert len(set(lengths)) > 3


@given(st.integers(0, 999), st.sampled_from([2, 1.9, 1.5, 1.1]), st.booleans())
def test_a_mirror_step_solves_its_argmax(seed, p, from_zero):
    random = np.random.default_rng(seed)
    start, gradient = torch.tensor(random.normal(size=(2, 4)))
    start, eta = start * (not from_zero), 0.3

    def psi(theta):
        return 0.5 * torch.linalg.vector_norm(theta, p) ** 2

    def objective(theta):
        slope = torch.autograd.functional.jacobian(psi, start)
        return gradient @ theta - (psi(theta) - psi(start) - slope @ (theta - start)) / eta

    best = mirror_step(start, eta * gradient, p)
    # The objective is concave, so where it is level it is highest.
    assert torch.autograd.functional.jacobian(objective, best).abs().max() < 1e-6
    assert objective(best) > objective(best + 0.01 * gradient)


def plain_gradient(learner, at):
    """At the weights `at`, from the rollouts that wait for the next update."""
    return learner.estimator.gradient(deepcopy(learner.rollouts).take("cpu"), at)


@pytest.mark.parametrize("p", [2, 1.5])
@pytest.mark.parametrize("beta", [1, 0.3])
def test_the_update_is_the_slides_recursion_and_at_beta_1_plain_mirror_ascent(beta, p):
    learner = srma(2, beta=beta, mirror_p=p, learning_rate=0.01, max_step=1e9)
    earlier = tracked = None
    for _ in range(4):
        feed([learner], 6)
        theta = learner.theta.weights.clone()
        expected = plain_gradient(learner, theta)
        if earlier is not None:
            expected += (1 - beta) * (tracked - plain_gradient(learner, earlier))
        metrics = learner.update_if_due()
        moved = mirror_step(theta[:-1], 0.01 * expected[:-1], p)
        torch.testing.assert_close(learner.theta.weights, torch.cat([moved, theta[-1:]]))
        bregman_gradient = (moved - theta[:-1]).norm().item() / 0.01
        assert metrics["bregman_gradient_norm"] == pytest.approx(bregman_gradient, rel=1e-3)
        earlier, tracked = theta, expected


def test_svrpg_corrects_each_rollout_against_its_latest_snapshot():
    given = {"estimator": "svrpg", "snapshot_rollouts": 3, "snapshot_every": 3, "max_step": 1e9}
    learner = srma(2, learning_rate=0.01, **given)
    for rollouts in (3, 1, 1, 3, 1):
        for _ in range(rollouts):
            assert learner.update_if_due() is None
            feed([learner], 6)
        theta = learner.theta.weights.clone()
        expected = plain_gradient(learner, theta)
        if rollouts == 3:
            snapshot, large = theta, expected
        else:
            expected = expected + large - plain_gradient(learner, snapshot)
        learner.update_if_due()
        torch.testing.assert_close(learner.theta.weights, theta + 0.01 * expected)


def test_max_step_limits_the_step():
    learner = srma(2, learning_rate=1, max_step=0.001)
    feed([learner], 6)
    learner.update_if_due()
    assert learner.theta.weights[:-1].norm() == pytest.approx(0.001)


def test_a_held_action_is_not_scored_and_an_episode_that_a_fault_ended_is_dropped():
    learner = srma(sigma=1, gamma=0.25, learning_rate=0.01, max_step=1e9)
    one, other = (ActionSample(np.float32([a]), stats.cauchy.logpdf(a), 0) for a in (1.0, -1.0))
    for choice, reward, *flags in [
        (other, 100.0, True, False, True),  # no end follows
        (one, 0.0, True, False, True),
        (other, 8.0, False, True, False),
    ]:
        learner.store(Transition(STATES[0], choice, reward, STATES[0], 0.25, *flags))
    assert learner.update_if_due()["score_norm"] == pytest.approx(1)
    assert learner.actor.deterministic(STATES[0]) == pytest.approx([0.01 * 0.25**0.5 * 8])


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"mirror_p": 1.5},
        {"estimator": "rpg"},
        {"estimator": "svrpg"},
        {"policy_form": "network"},
    ],
    ids=str,
)
def test_it_finds_the_best_action(variant):
    task = Tiny(length=1, reward=lambda action, _: 0.3 - abs(action - 0.5))
    given = {"algorithm": "srma", "gamma": 0.1, "sigma": 0.2, "learning_rate": 0.005}
    learner = train_on(task, env_steps=400, **given, **variant)
    assert learner.actor.deterministic(Tiny.state) == pytest.approx([0.5], abs=0.15)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"algorithm": "sac", "policy": "Cauchy"}, "does not suit sac, which differentiates"),
        ({"estimator": "rpg", "beta": 0.2}, "beta 0.2 has no effect with estimator rpg"),
        ({"hidden_sizes": [8]}, "use policy_form:=network"),
        ({"snapshot_every": 3}, "use estimator:=svrpg"),
        ({"time_limit": "bootstrap"}, "srma has none"),
        ({"gamma": 1}, "below 1"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_reason(given, message):
    with pytest.raises(InputError, match=message):
        validate({"algorithm": "srma"} | given)
