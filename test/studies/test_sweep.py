import signal
from pathlib import Path

import pytest

from dt_rl.experiments import load_experiment
from dt_rl.studies.sweep import sweep
from dt_rl.studies.tune import load_study
from dt_rl_core.errors import InputError
from dt_rl_core.settings.dt_rules import scale_to_dt
from study_rig import SMALL_STUDY, lay_out, load, table, tables, write
from support import NO_STOP, assert_same_run, rows, summary, train, wait_for

SWEEP = ("dt_rl", "sweep", "study.yaml", "output:=out")
FIRST = Path("out/dt=0.016/seed_0")


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("out").glob("*/*/checkpoint.pt")}


def test_a_sweeps_run_is_the_run_that_train_gives(swept):
    train("reacher_ppo", output="alone", env_steps=36_000, batch_size=400, dt=0.064, seed=1)
    assert_same_run(swept / "dt=0.064/seed_1", "alone")


def test_a_killed_sweep_ends_with_the_tables_of_one_left_alone(start, swept):
    write(SMALL_STUDY)
    process = start(*SWEEP, "workers:=1")
    wait_for(lambda: len(rows(FIRST)) > 5)
    process.signal_all(signal.SIGKILL)
    assert process.ends() == -signal.SIGKILL
    Path("out/dt=0.016/seed_1").mkdir()  # as a kill in a run's first moment leaves it
    Path("out/dt=0.016/seed_1/checkpoint.pt").touch()
    assert start(*SWEEP).ends() == 0
    assert tables("out") == tables(swept)

    before = stamps()
    process = start(*SWEEP, "seeds:=3")
    assert process.ends() == 0
    assert "2 of 6 runs to do" in process.output
    assert before.items() < stamps().items()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_run_outlives_its_sweep(start, number, status):
    write(SMALL_STUDY)
    process = start(*SWEEP, "env_steps:=1e9")
    wait_for(lambda: rows(FIRST))
    process.popen.send_signal(number)
    assert process.ends() == status
    assert summary(FIRST)["status"] == "interrupted"


def test_failed_runs_are_shown_and_stop_no_other(start):
    write(
        "experiment: reacher_sac\nsettings: {env_steps: 1200, hidden_sizes: [4]}\nvariants:\n"
        "  killed: {env_steps: 1e9}\n  blocked: {gamma: 0.5}\n  fine:"
    )
    process = start(*SWEEP, "workers:=1")
    wait_for(lambda: rows("out/variant=killed/seed_0"))
    Path("out/variant=blocked").mkdir()
    Path("out/variant=blocked/seed_0").symlink_to("nowhere")
    process.child("sweep").kill()
    assert process.ends() == 1
    assert "FAILED killed, seed 0: killed by SIGKILL" in process.output
    tables("out")
    assert [row["status"] for row in table("out/runs.csv")] == ["failed", "failed", "finished"]
    assert "cannot be" in table("out/runs.csv")[1]["cause"]


def test_runs_through_the_nodes_give_the_same_figures(start, swept):
    write(SMALL_STUDY)
    assert start(*SWEEP, "mode:=lockstep", "dt:=0.064", "seeds:=[1]").ends() == 0
    assert_same_run("out/dt=0.064/seed_1", swept / "dt=0.064/seed_1")


def test_on_a_robot_runs_go_one_at_a_time_and_end_with_the_first_failure(start, namespace):
    write(f"experiment: ur5_ppo\nseeds: 2\nsettings: {{driver_namespace: {namespace}}}")
    process = start(*SWEEP, "robot:=external")
    process.says("1 at a time")
    process.says("this run moves the arm")
    next(each for each in process.group() if "dt_rl_env.node" in each.cmdline()).kill()
    assert process.ends() == 1
    assert "1 failed, 1 not started" in process.output


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"robot": "external", "workers": "2"}, "one at a time"),
        ({"robot": "external", "cluster": "127.0.0.1:1"}, "only mode direct"),
        ({"robot": "driver", "robot_ip": "127.0.0.1"}, "use robot:=external"),
        ({"cluster": "local"}, "not a Ray address"),
    ],
)
def test_a_place_that_does_not_suit_the_study_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        study, options = load_study("ur5_ppo_rules", overrides, tuning=False)
        sweep(study, Path("out"), options, NO_STOP)
    assert not Path("out").exists()


def test_tune_confirms_the_best_on_fresh_seeds_and_writes_an_experiment(start):
    text = (
        "experiment: reacher_sac\nseeds: 2\nsettings: {env_steps: 1200, hidden_sizes: [4]}\n"
        "grid: {gamma: [0.5, 0.8, 0.9], tau: [0.01]}"
    )
    returns = {0.5: [1], 0.8: [3], 0.9: [2]}
    lay_out(load(text, tuning=True), lambda point, _: returns[point["gamma"]])
    assert start("dt_rl", "tune", "study.yaml", "output:=out").ends() == 0
    confirmed = sorted(Path("out/confirm").glob("*/*/summary.json"))
    assert [str(path.parent) for path in confirmed] == [
        f"out/confirm/gamma=0.8,tau=0.01/seed_{seed}" for seed in (2, 3)
    ]
    tuned = scale_to_dt(load_experiment("out/tuned.yaml", {"dt": 0.032}))
    assert (tuned.gamma, tuned.tau, tuned.mode) == (pytest.approx(0.64), 0.01, "lockstep")


@pytest.mark.parametrize(
    ("grid", "message"),
    [("{dt: [0.016, 0.032]}", "runs at base_dt"), ("{gamma: [0.9]}", "nothing to choose")],
)
def test_tune_refuses_a_grid_that_it_cannot_choose_from(grid, message):
    with pytest.raises(InputError, match=message):
        load(f"experiment: reacher_sac\ngrid: {grid}", tuning=True)
