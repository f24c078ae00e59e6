"""`dt-rl choose-dt`: its comparison of scores, and the study that it runs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl.choose_dt.command import choose_dt, in_words
from dt_rl.choose_dt.comparison import Comparison
from dt_rl.experiments import read_experiment
from dt_rl_core.errors import InputError
from support import NO_STOP, ROOT, rows, without_pictures

NOISE = np.array([-0.1, 0.0, 0.1])


def compared(*means, noise=NOISE):
    return Comparison({0.01 * 2**n: list(mean + noise) for n, mean in enumerate(means)}, 0.0)


def test_a_clear_best_is_advised_and_needs_no_more_runs():
    comparison = compared(5, 10, 7, 1)
    assert (comparison.advice, comparison.as_good) == (0.02, [0.02])
    assert comparison.is_conclusive and not comparison.undecided


def test_of_equal_candidates_the_largest_is_advised():
    comparison = compared(10, 10, 10, 2, noise=0 * NOISE)
    assert (comparison.advice, comparison.as_good) == (0.04, [0.01, 0.02, 0.04])


def test_the_range_does_not_span_a_worse_candidate():
    assert compared(10, 6, 10, noise=0 * NOISE).as_good == [0.04]


def test_only_the_close_candidates_get_more_runs():
    assert sorted(compared(1, 9.8, 10, 2, noise=5 * NOISE).undecided) == [0.02, 0.04]


@pytest.mark.parametrize("means", [(0.05, 0.1, 0), (-3, -2, -4), (0.25, 0.3, 0.25)])
def test_it_cannot_tell_if_nothing_was_learned_or_the_seeds_differ_too_much(means):
    assert not compared(*means).is_conclusive


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=5), min_size=2, max_size=7))
def test_the_advice_is_always_among_the_best(scores):
    comparison = Comparison(dict(enumerate(scores, 1)), 0.0)
    assert comparison.advice in comparison.as_good
    assert set(comparison.undecided) <= set(comparison.dts)


def test_the_command_measures_its_bound_and_prints_only_json():
    words = "mario_srma", "env_steps:=200", "runs:=5", "candidates:=[0.001, 0.2, 0.4]", "--json"
    done = subprocess.run(
        [sys.executable, "-m", "dt_rl", "choose-dt", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [row["dt"] for row in result["candidates"]] == [0.2, 0.4] and result["dt"] in (0.2, 0.4)
    assert result["min_dt"] >= 0.1 and Path(result["output"], "choice.png").exists()


def test_each_candidate_gets_the_users_duration_in_simulation_and_a_repeat_trains_nothing():
    file = Path("lab.yaml")
    file.write_text(
        (ROOT / "config/ur5_fast_sac.yaml").read_text().replace("simulated", "external")
    )
    given = {"duration": "4", "updates_per_second": "5", "min_dt": "0.3", "runs": "5"}
    given |= {"use_mock_hardware": "true", "update": "torch", "randomize": "0.2"}
    with without_pictures():
        result = choose_dt(read_experiment("lab.yaml"), given, NO_STOP)
    assert [row["dt"] for row in result["candidates"]] == [0.32, 0.64]
    runs = [file.parent for file in Path(result["output"]).glob("*/*/checkpoint.pt")]
    assert len(runs) == sum(len(row["returns"]) for row in result["candidates"]) <= 5
    assert {rows(run)[-1].time for run in runs} == {4.0} and "CANNOT TELL" in in_words(result)
    written = [(run / "checkpoint.pt").stat().st_mtime_ns for run in runs]
    assert choose_dt(read_experiment("lab.yaml"), given, NO_STOP) == result
    assert written == [(run / "checkpoint.pt").stat().st_mtime_ns for run in runs]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"candidates": "[0.04]"}, "two or more"),
        ({"candidates": "[20, 40]"}, "two or more times"),
        ({"candidates": "[0.1, 0.2]", "min_dt": "0.15"}, "nothing to compare"),
        ({"runs": "4", "min_dt": "0.1"}, "too few"),
        ({"resume": "run"}, "resumes by itself"),
        ({"task": "puck:Puck", "mode": "realtime"}, "may drive a robot"),
    ],
)
def test_bad_input_is_refused_before_any_training(given, message, examples):
    with pytest.raises(InputError, match=message):
        choose_dt([], {"task": "mountain_car"} | given, NO_STOP)
