import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment, with_stated_step
from dt_rl.launching.plan import plan_deployment
from dt_rl.studies.report import report
from dt_rl.studies.sweep import sweep
from dt_rl.studies.tune import load_study
from dt_rl_agent.run.policy import export
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Action
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.validation import validate
from dt_rl_env.loading import make_cycle
from dt_rl_env.tasks import gymnasium_task
from support import NO_STOP, assert_same_run, rows, train


class Sloppy(gymnasium.Env):
    """It states no step, never ends, counts in float64 and reuses its observation."""

    def __init__(self, shape=(1,), bound=2.0, size=1):
        self.observation_space = Box(-np.inf, np.inf, tuple(shape), np.float64)
        self.action_space = Box(-(bound or np.inf), bound or np.inf, (1,), np.float64)
        self.total = np.zeros(size, np.float32)

    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)
        self.total[:] = 0
        return self.total, {}

    def step(self, action):
        assert action in self.action_space
        self.total += action
        return self.total, action, False, False, {}


SLOPPY = {"task": f"{__name__}:Sloppy", "env_period": 0.2}


@pytest.fixture
def puck(examples):
    return {"task": "puck:Puck", "task_args": "{friction: 2}", "dt": 0.05, "base_dt": 0.05}


def test_a_gymnasium_id_in_any_case_brings_its_own_step():
    settings = with_stated_step(
        load_experiment(None, {"task": " pendulum-V1", "task_args": "g: 2"})
    )
    assert (settings.task, settings.env_period, settings.dt) == ("Pendulum-v1", 0.05, 0.05)
    assert make_cycle(settings).task.unwrapped.g == 2


def test_a_sloppy_task_gets_clipped_actions_and_cannot_change_an_observation():
    cycle = make_cycle(load_experiment(None, SLOPPY | {"dt": 0.6}))
    first = cycle.start(0, 0)
    cycle.send(Action(0, 0, np.float32([5])))
    second = cycle.receive()
    assert (first.values[0], second.values[0], second.reward, second.env_steps) == (0, 6, 6, 3)


def test_an_endless_or_misshapen_task_fails_with_the_cause(monkeypatch, capfd):
    monkeypatch.setattr(gymnasium_task, "LONG", 20)
    monkeypatch.setattr(gymnasium_task, "ENDLESS", 50)
    with pytest.raises(RunError, match="has not ended in 50 steps"):
        train(None, **SLOPPY)
    assert "not ended in 20 steps; if none ever does" in capfd.readouterr().err
    train(None, **SLOPPY, task_args={"max_episode_steps": 60}, env_steps=1, output="run")
    assert rows("run")[0].length == 60
    with pytest.raises(RunError, match=r"observation of shape \(2,\)"):
        train(None, **SLOPPY, task_args={"size": 2})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"task": "CartPole-v1"}, "actions in a Discrete"),
        ({"task": "Pendulum"}, "did you mean Pendulum-v1"),
        ({"task": "dt_rl/Reacher-v0"}, "write task:=reacher"),
        ({"task": "Pendulum-v1", "dt": 0.016}, "try 0.05"),
        ({"task": "Pendulum-v1", "env_period": 0.01}, "not the 0.05 s that Pendulum-v1 states"),
        ({"task": "Pendulum-v1", "task_args": "{G: 2}"}, "unexpected keyword argument 'G'"),
        ({"task": "Pendulum-v1", "task_args": "{g:2}"}, "a space after each colon"),
        ({"task": "Pendulum-v1", "task_args": "{g: 9,81}"}, "decimal points"),
        ({"task": "Pendulum-v1", "task_args": "g: 9,81"}, "a decimal comma"),
        ({"task": "reacher", "task_args": "{g: 2}"}, "does not apply to task reacher"),
        ({"task": "MountainCarContinuous-v0"}, "env_period:=SECONDS"),
        ({"task": "no_such_module:Task"}, "No module named 'no_such_module'"),
        ({"task": "seeing:Spoot"}, "seeing defines no Spoot"),
        ({"task": "gripping:Scriptd", "robot_file": "panda"}, "gripping defines no Scriptd"),
        ({"task": "tasks/mine.py:Task"}, "a module, not a file"),
        (SLOPPY | {"task_args": "shape: [10001]"}, "the limit is 1 to 10,000"),
        (SLOPPY | {"task_args": "bound: null", "algorithm": "sac"}, "sac needs a finite range"),
    ],
)
def test_what_does_not_fit_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        with_stated_step(load_experiment(None, given))


def test_arguments_keep_their_types_through_a_file_and_a_stored_run():
    typed = "{rate: 3e-4, count: 010, on: True, id: '007', sizes: [1, 2.5], name: é b, no: None}"
    expected = (
        '{"count": 10, "id": "007", "name": "é b", "no": null, "on": true, "rate": 0.0003, '
        '"sizes": [1, 2.5]}'
    )
    assert validate({"task_args": typed}).task_args == expected
    assert validate({"task_args": expected}).task_args == expected
    Path("mine.yaml").write_text(
        "/**:\n  ros__parameters:\n    task: Pendulum-v1\n    task_args:\n      g: 1e1\n"
    )
    assert load_experiment("mine.yaml", {}).task_args == '{"g": 10.0}'
    train("mine.yaml", output="run", env_steps=1)
    assert load_experiment("mine.yaml", {"resume": "run"}).task_args == '{"g": 10.0}'


def test_the_example_is_learned_through_the_nodes_as_in_one_process(start, puck):
    given = puck | {"env_steps": 6e3, "batch_size": 600}
    process = start("dt_rl", "train", "output:=nodes", *(f"{k}:={v}" for k, v in given.items()))
    train(None, output="direct", **given | {"env_steps": 1})
    options = EvaluationSettings(episodes=20, task="puck:Puck")
    before = evaluate(Path("direct"), options, NO_STOP)
    train(None, resume="direct", **given)
    assert process.ends() == 0
    assert_same_run("nodes", "direct")
    train(None, resume="direct", **given | {"env_steps": 6e4})
    after = evaluate(Path("direct"), options, NO_STOP)
    assert after["mean_return"] > before["mean_return"] / 2
    assert after["success_rate"] > before["success_rate"]


def test_reading_a_run_imports_nothing_that_it_names(puck):
    train(None, output="run", env_steps=1, **puck)
    del sys.modules["puck"]
    report(Path("run"))
    policy = export(Path("run"))
    for refused in (
        lambda: load_experiment(None, {"resume": "run"}),
        lambda: evaluate(Path("run"), EvaluationSettings(), NO_STOP),
        lambda: plan_deployment({"policy_file": policy}, ""),
    ):
        with pytest.raises(InputError, match="if you trust it, add task:=puck:Puck"):
            refused()
    with pytest.raises(InputError, match="it has 4 observations, not 9"):
        train("reacher_ppo", init_from="run", normalize=True)
    assert "puck" not in sys.modules


def test_a_task_that_was_trained_in_real_time_is_paced_unless_the_user_says_direct(monkeypatch):
    given = SLOPPY | {"task_args": "max_episode_steps: 4", "dt": 0.4}
    train(None, output="run", env_steps=1, **given)
    checkpoint = torch.load("run/checkpoint.pt")
    checkpoint["settings"]["mode"] = "realtime"
    torch.save(checkpoint, "run/checkpoint.pt")
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr("dt_rl_env.cycle.time", clock)

    def played(**more):
        start, options = clock.now, EvaluationSettings(episodes=2, task=given["task"], **more)
        return evaluate(Path("run"), options, NO_STOP)["returns"], clock.now - start

    returns, seconds = played()
    assert seconds == pytest.approx(7 * 0.2), "between its eight steps"
    assert played(mode="direct") == (returns, 0)


def test_a_study_keeps_such_a_task_in_real_time_and_one_run_at_a_time(puck):
    Path("mine.yaml").write_text("/**:\n  ros__parameters: {task: 'puck:Puck', mode: realtime}")
    Path("study.yaml").write_text("experiment: mine.yaml\nseeds: 2")
    study, options = load_study("study.yaml", {"workers": "2"}, tuning=False)
    assert study.conditions[0].settings.mode == "realtime"
    with pytest.raises(InputError, match="one at a time; use workers:=1, or for a simulator"):
        sweep(study, Path("out"), options, NO_STOP)
    given = {"workers": "2", "mode": "direct"}
    assert load_study("study.yaml", given, False)[0].conditions[0].settings.mode == "direct"
