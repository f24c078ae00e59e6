"""One δt rule for every task: each value follows δt from the δt that it suits."""

import json
from pathlib import Path

import pytest

from dt_rl.experiments import load_experiment, origins, read_experiment
from dt_rl.launching.plan import plan
from dt_rl_agent.run.display import values_table
from dt_rl_core.errors import InputError
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.length import completed
from dt_rl_core.terminal import Terminal
from study_rig import load
from support import train

pytestmark = pytest.mark.usefixtures("examples")
REACH = {"task": "reach:Reach", "dt": 0.04, "gamma": 0.95, "batch_size": 500}


def experiment(**values):
    Path("mine.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))
    return "mine.yaml"


def in_force(name=None, **overrides):
    return scale_to_dt(load_experiment(name, overrides))


def test_a_files_values_suit_its_dt_and_the_defaults_suit_theirs():
    now = in_force(experiment(**REACH), dt=0.08)
    assert (now.base_dt, now.batch_size, now.minibatch_size) == (0.04, 250, 10)
    assert (now.gamma, now.gae_lambda) == pytest.approx((0.9025, 0.95**5))


@pytest.mark.parametrize("task", ["reach:Reach", "point", "ur5_reacher", "reacher"])
def test_a_default_follows_dt_and_a_value_beside_dt_stays_on_every_task(task):
    assert in_force(task=task, algorithm="sac", dt=0.1).gamma == pytest.approx(0.99**6.25)
    assert in_force(task=task, algorithm="sac", dt=0.1, gamma=0.99).gamma == 0.99
    assert in_force(task=task, algorithm="srma", dt=0.1).gamma == 0.97


def test_an_override_beside_dt_replaces_the_files_value_and_its_dt():
    now = in_force(experiment(**REACH), dt=0.08, batch_size=30)
    assert (now.batch_size, now.gamma) == (30, pytest.approx(0.9025))
    assert in_force("mine.yaml", batch_size=30).batch_size == 30


@pytest.mark.parametrize("where", ["file", "override"])
def test_base_dt_overrides_all_of_them(where):
    base = {"base_dt": 0.02}
    name = experiment(**REACH | (base if where == "file" else {}))
    now = in_force(name, dt=0.08, gae_lambda=0.5, **(base if where == "override" else {}))
    assert (now.batch_size, now.minibatch_size, now.gae_lambda) == (125, 12, 0.5**4)


def test_the_nodes_a_resume_and_a_repeat_get_the_same_values():
    given = {"dt": 0.08, "minibatch_size": 25, "duration": 1}
    settings = load_experiment(experiment(**REACH), given)
    agent = next(each for each in plan(settings) if each.name == "agent")
    by_hand = ["--ros-args", "--params-file", "mine.yaml"]
    by_hand += [word for name, value in given.items() for word in ("-p", f"{name}:={value}")]
    train("mine.yaml", output="run", **given)
    for same in (
        completed(read_node_arguments("agent", agent.arguments)[0]),
        completed(read_node_arguments("agent", by_hand)[0]),
        load_experiment(None, {"resume": "run", "task": "reach:Reach"}),
        load_experiment("run/params.yaml", {"task": "reach:Reach"}),
    ):
        now = scale_to_dt(same)
        assert (now.batch_size, now.minibatch_size) == (250, 25)
        assert (now.gamma, now.gae_lambda) == pytest.approx((0.9025, 0.95**5))
    again = in_force("run/params.yaml", task="reach:Reach", dt=0.04)
    assert (again.batch_size, again.minibatch_size, again.gamma) == (500, 50, 0.95)


def test_a_study_varies_dt_from_the_experiments_own():
    experiment(task="reach:Reach", algorithm="fast_sac")
    assert len(load("experiment: mine.yaml\ngrid: {dt: [0.02, 0.04]}").conditions) == 2
    experiment(**REACH)
    for text, sizes in {
        "settings: {batch_size: 800}\ngrid: {dt: [0.02, 0.08]}": [1600, 400],
        "variants: {a: {dt: 0.02}, b: {dt: 0.08, batch_size: 800}}": [1000, 800],
    }.items():
        conditions = load(f"experiment: mine.yaml\n{text}").conditions
        assert [scale_to_dt(each.settings).batch_size for each in conditions] == sizes


def test_a_dt_on_a_sweeps_command_line_scales_the_studys_values_from_their_own_dt():
    experiment(**REACH)
    for text, sizes in {
        "settings: {dt: 0.02, batch_size: 800}": [200],
        "settings: {batch_size: 800}": [400],
        "variants: {a: {dt: 0.16, batch_size: 800}, b: {batch_size: 600}}": [1600, 300],
    }.items():
        conditions = load(f"experiment: mine.yaml\n{text}", dt="0.08").conditions
        assert [scale_to_dt(each.settings).batch_size for each in conditions] == sizes
    (typed,) = load("experiment: mine.yaml", dt="0.08", batch_size="70").conditions
    assert scale_to_dt(typed.settings).batch_size == 70


def test_another_learners_defaults_forget_the_dt_of_the_dropped_values():
    train(None, task="reach:Reach", algorithm="sac", dt=0.08, gamma=0.9, duration=1, output="run")
    now = in_force("run/params.yaml", task="reach:Reach", algorithm="ppo")
    assert now.gamma == pytest.approx(0.99**5)


def test_params_shows_each_origin_and_only_the_rules_that_did_something(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def lines(**overrides):
        settings = load_experiment("mine.yaml", overrides)
        found = origins(settings, read_experiment("mine.yaml"), overrides)
        Terminal().print(values_table(settings, ["gamma", "batch_size", "minibatch_size"], found))
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    experiment(**REACH)
    assert lines(dt=0.08, batch_size=100)[2:] == [
        "gamma 0.95 file 0.9025 min(x, x^(dt/base_dt)), from 0.04 s",
        "batch_size 100 command line 100",
        "minibatch_size 50 default 10 × base_dt/dt, from 0.016 s",
    ]
    assert not any("rule" in line or "base_dt" in line for line in lines(base_dt=0.04))


def test_a_runs_params_file_imports_no_code_unasked():
    train(None, task="reach:Reach", duration=1, output="run")
    params = Path("run/params.yaml")
    params.write_text(params.read_text().replace("reach:Reach", "planted:Task"))
    Path("planted.py").write_text("open('imported', 'w')")
    for start in (
        lambda: load_experiment(str(params), {}),
        lambda: load_experiment(None, {"init_from": "run"}),
        lambda: load(f"experiment: {params}"),
        lambda: read_node_arguments("env", ["--params-file", str(params)], loads=("task",)),
    ):
        with pytest.raises(InputError, match="if you trust it, add task:=planted:Task"):
            start()
    assert not Path("imported").exists()


def test_defaults_suit_a_users_task_and_the_papers_experiments_pin_theirs():
    own = load_experiment(None, {"task": "reach:Reach", "algorithm": "sac"})
    assert own.normalize and own.warmup_time == 10
    for name, warmup in {"reacher_sac": 160, "pendulum_sac": 160, "ur5_sac": 200}.items():
        pinned = load_experiment(name, {})
        assert (pinned.normalize, pinned.warmup_time) == (False, warmup)
    assert load_experiment("obstacles_ppo", {}).safety_filter
    assert load_experiment("reacher_ppo", {"algorithm": "fast_sac"}).normalize
    assert load_experiment("reacher_actor_critic", {}).learning_rate == 0.00015
    assert load_experiment("terrain_ppo", {}).history == 2
