import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl_core.ros import messages
from dt_rl_core.timing import Histogram, Timing, verdict_in_words


def histogram(times):
    result = Histogram()
    for seconds in times:
        result.add(seconds)
    return result


@given(st.lists(st.floats(1e-6, 1e3), min_size=1), st.sampled_from([50, 99]))
def test_a_percentile_is_never_low_and_at_most_5_percent_high(times, percent):
    exact = np.percentile(times, percent, method="inverted_cdf")
    found = histogram(times).percentile(percent)
    assert exact * (1 - 1e-9) <= found <= (exact * 1.05 if exact < 90 else max(times))
    assert len(histogram(times).counts) == len(Histogram().counts)


@pytest.mark.parametrize(
    ("late", "skipped", "error", "cause"),
    [
        (9, 0, 0.0035, ""),
        (10, 0, 0.001, "the agent was paused"),
        (10, 8, 0.001, "timer woke late"),
        (0, 0, 0.004, "timer woke late"),
    ],
)
def test_dt_is_held_under_1_percent_late_and_half_a_cycle_of_error(late, skipped, error, cause):
    verdict = Timing(1000, late, skipped, period_error=histogram([error])).verdict(0.008)
    assert verdict["held_dt"] is (not cause)
    assert cause in verdict["likely_cause"]


def test_no_cycles_prove_nothing():
    assert not Timing().held(0.008) and Timing().verdict(0.008)["held_dt"] is None


@pytest.mark.parametrize(("age", "held"), [(0.038, True), (0.041, False)])
def test_a_robots_state_must_be_younger_than_dt(age, held):
    verdict = Timing(100, sensor_age=histogram([0.004] * 98 + [age] * 2)).verdict(0.04)
    assert (verdict["held_dt"], verdict["sensor_age_p99"]) == (held, age)
    assert ("sensor data" in verdict["likely_cause"]) is not held


@pytest.mark.parametrize(("cycles", "held"), [(0, False), (100, False), (10_000, True)])
def test_cycles_whose_timing_was_lost_are_named_and_may_have_been_late(cycles, held):
    verdict = Timing(cycles, unmeasured_cycles=60).verdict(0.04)
    assert verdict["held_dt"] is held and "60 more are unmeasured" in verdict_in_words(verdict)
    assert ("lost in a kill" in verdict["likely_cause"]) is not held


def test_timing_survives_a_message_a_checkpoint_and_a_sum():
    timing = Timing(5, 4, 3, 2, 1, histogram([0.001]), histogram([0.1, 0.2]))
    assert messages.read_timing(messages.timing_message(timing, 0.01, "run")) == timing
    assert Timing.from_data(timing.as_data()) == timing
    assert timing + timing == Timing(
        10, 8, 6, 4, 2, histogram([0.001] * 2), histogram([0.1, 0.2] * 2)
    )
