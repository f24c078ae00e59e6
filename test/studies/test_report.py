import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from dt_rl.evaluate import evaluate
from dt_rl.studies.manifest import record
from dt_rl.studies.report import report
from dt_rl.studies.results import estimate, mean_curve, read_results
from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import ALGORITHMS, PPOSettings
from dt_rl_core.settings.commands import EvaluationSettings
from study_rig import SMALL_STUDY, lay_out, load, table, tables, write
from support import NO_STOP, summary


def test_the_report_of_a_real_sweep_stands_by_itself(start, swept):
    shutil.copytree(swept, "moved")
    assert start("dt_rl", "report", "moved").ends() == 0
    page = Path("moved/report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:", "data:"]
    assert {path.name for path in Path("moved/figures").iterdir()} == {
        f"{name}.{kind}" for name in ("against_dt", "curves") for kind in ("png", "pdf")
    }
    both = [summary(f"moved/dt=0.064/seed_{seed}")["average_return"] for seed in (0, 1)]
    row = table("moved/summary.csv")[1]
    assert float(row["average_return"]) == pytest.approx(np.mean(both))
    options = EvaluationSettings(episodes=20)
    scores = [evaluate(run, options, NO_STOP) for run in Path("moved/dt=0.064").glob("seed_?")]
    mean = np.mean([score["mean_return"] for score in scores])
    assert float(row["deterministic_return"]) == pytest.approx(mean)
    assert "final return, exploring" in page and "deterministic return" in page


def test_runs_stay_readable_when_their_learner_gains_a_setting(swept, monkeypatch):
    class Later(PPOSettings):
        new_setting: int = 0

    monkeypatch.setitem(ALGORITHMS, "ppo", Later)
    assert [len(each.finished) for each in read_results(swept).conditions] == [2, 2]


def test_runs_with_no_study_are_grouped_by_their_settings(swept):
    shutil.copytree(swept, "loose", ignore=shutil.ignore_patterns("study.json"))
    conditions = read_results(Path("loose")).conditions
    assert [(each.point, len(each.finished)) for each in conditions] == [
        ({"dt": 0.016}, 2),
        ({"dt": 0.064}, 2),
    ]


def test_means_errors_and_intervals_have_their_known_values():
    values = np.random.default_rng(1).exponential(size=30)
    output = lay_out(load(SMALL_STUDY, seeds="30", dt="0.016"), lambda _, seed: [0, values[seed]])
    found = estimate(read_results(output).conditions[0], "final_return")
    assert found[:2] == pytest.approx((values.mean(), stats.sem(values)))
    assert found[2:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_the_interval_of_two_seeds_is_far_wider_than_their_range():
    output = lay_out(load(SMALL_STUDY, dt="0.016"), lambda _, seed: [0, 2 * seed])
    found = estimate(read_results(output).conditions[0], "final_return")
    assert found[2:] == pytest.approx((1 - 12.706, 1 + 12.706), abs=1e-3)


def test_the_table_has_the_values_in_force_and_the_time_to_a_return(start):
    output = lay_out(load(SMALL_STUDY), lambda point, _: np.arange(100) * (0.016 / point["dt"]))
    assert start("dt_rl", "report", output, "target:=50").ends() == 0
    fine, coarse = table(output / "summary.csv")
    assert (fine["batch_size_in_force"], coarse["batch_size_in_force"]) == ("400", "100")
    assert float(coarse["gamma_in_force"]) == pytest.approx(0.99**4)
    assert float(fine["time_to_target"]) == pytest.approx(0.51 * 72)
    assert (fine["reached_target"], coarse["reached_target"], coarse["time_to_target"]) == (
        "2",
        "0",
        "",
    )
    assert "Robot time to a return of 50" in (output / "report.html").read_text()


def test_a_sweep_scores_each_run_on_a_task_with_a_goal(start):
    study = write("experiment: mario_srma\nseeds: 1\nsettings: {env_steps: 300}")
    assert start("dt_rl", "sweep", study, "output:=out").ends() == 0
    tables("out")
    (run,) = Path("out").glob("*/seed_0")
    rate = evaluate(run, EvaluationSettings(), NO_STOP)["success_rate"]
    assert float(table("out/summary.csv")[0]["success_rate"]) == rate
    assert float(table("out/summary.csv")[0]["final_success"]) == summary(run)["final_success"]


def test_a_curve_is_the_mean_over_seeds_of_each_stretch_of_task_time():
    output = lay_out(load(SMALL_STUDY), lambda _, seed: [n + 2 * seed for n in range(100)])
    mean, error = mean_curve([run.curve for run in read_results(output).conditions[0].runs])
    assert mean == pytest.approx(2 * np.arange(50) + 1.5)
    assert error == pytest.approx(np.ones(50))


def test_failed_unfinished_and_late_runs_are_shown():
    output = lay_out(load(SMALL_STUDY, seeds="6", dt="0.016"), lambda _, seed: [seed, seed])
    runs = output / "dt=0.016"
    timing = {"timing": {"held_dt": False, "late_fraction": 0.25}}
    (runs / "seed_1/summary.json").write_text(json.dumps(summary(runs / "seed_1") | timing))
    (runs / "seed_2/summary.json").write_text('{"status": "failed", "reason": "a weight is NaN"}')
    (runs / "seed_3/summary.json").unlink()
    with (runs / "seed_3/episodes.csv").open("a") as file:
        file.write("2,3")  # it is being written
    shutil.rmtree(runs / "seed_4")
    (runs / "seed_5/episodes.csv").write_text("episode\nnonsense\n")
    report(output)
    row = table(output / "summary.csv")[0]
    counted = ("seeds", "finished", "failed", "unfinished", "late", "average_return")
    assert [row[name] for name in counted] == ["6", "2", "2", "2", "1", "0.5"]
    page = (output / "report.html").read_text()
    for text in ("25.0% of cycles were late", "a weight is NaN", "not started", "damaged"):
        assert text in page


@pytest.mark.parametrize("manifest", [True, False], ids=["a study", "loose runs"])
def test_a_damaged_run_is_listed_and_the_others_are_reported(swept, manifest):
    shutil.copytree(swept, "out", ignore=None if manifest else shutil.ignore_patterns("study.json"))
    params, cut = Path("out/dt=0.016/seed_0/params.yaml"), Path("out/dt=0.064/seed_1/summary.json")
    text, figures = params.read_text(), summary(cut.parent)
    del figures["final_return"]
    for length, changes in ((0, {}), (30, {"final_return": None}), (-8, {"final_return": "1"})):
        params.write_text(text[:length])
        cut.write_text(json.dumps(figures | changes))
        results = read_results(Path("out"))
        runs = [*results.unplaced, *(run for each in results.conditions for run in each.runs)]
        assert sorted(run.status for run in runs) == ["damaged"] * 2 + ["finished"] * 2
    assert "2 damaged" in report(Path("out"))
    page = Path("out/report.html").read_text()
    assert "seed_0/params.yaml is missing or cut short" in page and "lacks its final_return" in page


def test_a_study_that_has_only_just_begun_has_a_report():
    Path("out").mkdir()
    record(load(SMALL_STUDY), Path("out"))
    assert "4 not started" in report(Path("out"))
    assert table("out/summary.csv")[0]["average_return"] == ""


def test_runs_that_the_study_has_dropped_are_counted_but_not_mixed_in():
    output = lay_out(load(SMALL_STUDY), lambda *_: [1])
    record(load(SMALL_STUDY, dt="0.064", seeds="1"), output)
    results = read_results(output)
    assert ([len(each.runs) for each in results.conditions], results.left_out) == ([1], 3)


def test_a_variants_name_stays_text():
    names = ["<script>alert(1)</script>", "=1+1", "$\\frac{$", "_low"]
    variants = {name: {"epochs": 1 + index} for index, name in enumerate(names)}
    study = load(f"experiment: reacher_ppo\nvariants: {json.dumps(variants)}")
    report(output := lay_out(study, lambda *_: [-1, -2]))
    assert "<script" not in (output / "report.html").read_text()
    rows = table(output / "summary.csv")
    assert [row["variant"] for row in rows] == [names[0], "'=1+1", *names[2:]]
    assert rows[0]["final_return"] == "-2"


@pytest.mark.parametrize(
    ("manifest", "message"), [(None, "no study"), ("{", "damaged"), ('{"format": 9}', "newer")]
)
def test_a_folder_that_cannot_be_reported_is_named(manifest, message):
    if manifest:
        Path("study.json").write_text(manifest)
    with pytest.raises(InputError, match=message):
        report(Path())
