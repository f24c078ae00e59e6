import pytest

from dt_rl.experiments import load_experiment
from dt_rl_core.settings.dt_rules import scale_to_dt


@pytest.mark.parametrize(
    ("rule", "dt", "expected"),
    [
        ("aware", 0.016, (2000, 50, 0.99, 0.95)),  # Table 5.1 of the thesis
        ("aware", 0.004, (8000, 200, 0.99, 0.95)),
        ("aware", 0.008, (4000, 100, 0.99, 0.95)),
        ("aware", 0.032, (1000, 25, 0.9801, 0.9025)),
        ("aware", 0.064, (500, 12, 0.96059601, 0.81450625)),
        ("aware", 1.0, (32, 1, 0.53357968, 0.04052496)),
        ("baseline", 0.064, (2000, 50, 0.99, 0.95)),
        ("scaled", 0.004, (8000, 200, 0.99749057, 0.98725854)),
        ("batch_only", 0.064, (500, 12, 0.99, 0.95)),
    ],
)
def test_ppo_follows_dt(rule, dt, expected):
    now = scale_to_dt(load_experiment("reacher_ppo", {"dt": dt, "dt_rule": rule}))
    values = (now.batch_size, now.minibatch_size, now.gamma, now.gae_lambda)
    assert values == pytest.approx(expected, abs=1e-5)


def test_sizes_scale_exactly_where_floats_would_fall_short():
    overrides = {"base_dt": 0.12, "dt": 0.04, "batch_size": 1, "minibatch_size": 1}
    assert scale_to_dt(load_experiment("reacher_ppo", overrides)).batch_size == 3


@pytest.mark.parametrize(
    ("rule", "gamma"),
    [("aware", 0.851**4), ("scaled", 0.851**4), ("baseline", 0.851), ("batch_only", 0.851)],
)
def test_sac_scales_gamma_by_its_rule_and_its_buffer_always(rule, gamma):
    now = scale_to_dt(load_experiment("reacher_sac", {"dt": 0.064, "dt_rule": rule}))
    assert (now.gamma, now.buffer_size, now.minibatch_size) == (gamma, 250_000, 256)
