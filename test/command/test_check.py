import re
from pathlib import Path

import numpy as np
import pytest

from dt_rl.check import smallest_dt
from dt_rl.preflight import save_frame


@pytest.mark.parametrize(
    ("latency", "error", "dt"),
    [(0.0005, 0.0001, 0.002), (0.003, 0.0001, 0.006), (0.001, 0.003, 0.01)],
)
def test_the_smallest_dt_covers_latency_and_twice_the_period_error(latency, error, dt):
    assert smallest_dt({"latency_p99": latency, "period_error_p99": error}, 0.002) == dt


def test_a_frame_that_cannot_be_saved_does_not_end_the_check():
    Path("check_wrist.png").mkdir()
    assert "cannot be written here" in save_frame("wrist", np.zeros((8, 8, 3), np.uint8))


def test_check_measures_and_leaves_nothing_behind(start):
    process = start("dt_rl", "check", "reacher_sac", "hidden_sizes:=[16]", "output:=run")
    assert process.ends() == 0
    for measure in ("inference", "update", "round trip"):
        assert float(re.search(rf"^{measure} +([\d.]+) ms", process.output, re.M)[1]) > 0
    smallest, ratio = process.output.splitlines()[-2:]
    assert smallest.startswith("smallest δt") and ratio.startswith("update ratio")
    assert not list(Path().iterdir())
