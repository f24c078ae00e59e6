"""Training on models that are drawn at random, and scoring a policy on another model."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from arms import edited
from dt_rl.evaluate import evaluate, in_words
from dt_rl.experiments import load_experiment
from dt_rl_agent.run.policy import export
from dt_rl_core.errors import InputError
from dt_rl_core.records import Action
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.validation import build
from dt_rl_env.loading import make_cycle
from support import NO_STOP, ROOT, assert_same_run, train

UR5, MODEL = ROOT / "config/robots/ur5.yaml", {"delay": 0.04, "lag": 0.02, "gain": 1.2}
QUICK = {"hidden_sizes": "[16]", "updates_per_second": 5, "dt": 0.2}


def score(path="run", **given):
    return evaluate(Path(path), build(EvaluationSettings, {"episodes": 2} | given), NO_STOP)


def test_each_episode_draws_its_gain_from_its_seed_within_the_share():
    given = {"mode": "direct", "robot_file": edited(UR5, model=MODEL), "randomize": 0.25, "dt": 1}

    def gain(episode):
        cycle.start(episode, 0)
        cycle.send(Action(episode, 0, np.float32([0, 0.1])))
        return cycle.receive().values[3] / 0.1

    with closing(make_cycle(load_experiment("ur5_fast_sac", given))) as cycle:
        gains = np.array([gain(episode) for episode in range(20)])
        assert gain(3) == gains[3]
    assert 0.9 <= gains.min() < 1.0 and 1.4 < gains.max() <= 1.5


def test_a_randomized_run_resumes_exactly_and_is_scored_on_its_stated_model():
    given = {"robot_file": edited(UR5, model=MODEL), "randomize": 0.5, **QUICK}
    train("ur5_fast_sac", output="whole", duration=12, **given)
    train("ur5_fast_sac", output="run", duration=4, **given)
    train(None, resume="run", duration=12)
    assert_same_run("run", "whole")
    assert score()["returns"] == pytest.approx(score(export(Path("run")))["returns"], rel=1e-4)


@pytest.mark.parametrize(
    ("experiment", "mode", "message"),
    [("ur5_fast_sac", "realtime", "no effect in mode"), ("goal_ppo", "direct", "does not apply")],
)
def test_randomize_is_only_for_an_arm_that_is_simulated_in_the_env(experiment, mode, message):
    with pytest.raises(InputError, match=message):
        load_experiment(experiment, {"mode": mode, "randomize": 0.1})


def test_another_model_is_typed_or_taken_from_a_robot_file():
    train("ur5_fast_sac", output="run", duration=4, **QUICK)
    typed = score(model="{delay: 0.04, Lag: 2e-2, gain: 1.2}")
    assert score(model="{}")["returns"] == pytest.approx(score()["returns"])
    assert score() != typed == score(model=edited(UR5, model=MODEL))
    assert score(export(Path("run")), model=str(MODEL))["returns"] == pytest.approx(
        typed["returns"], rel=1e-4
    )
    for bad, message in [
        ("{dely: 0.1}", "did you mean delay"),
        ("{delay: 100}", "from 0 to 0.5 s"),
        ("{delay: [0, 0]}", "2 entries"),
        ("{delay: 0,1}", "decimal comma"),
        ("ur5", "has no model"),
    ]:
        with pytest.raises(InputError, match=message):
            score(model=bad)


def test_the_table_shows_where_a_policy_stops_working(examples):
    """A copy of a high-gain controller reaches its goal, but oscillates with 0.2 s more delay."""
    Path("stiff.py").write_text(
        "def teacher(observation):\n    return (100 * observation).clip(-1, 1)\n"
    )
    taught = {"teacher": "stiff:teacher", "teacher_noise": 0, "warmup_time": 20, "imitation": 100}
    given = {"task": "reach:Reach", "algorithm": "fast_sac", "dt": 0.04, "updates_per_second": 50}
    train(None, output="run", duration=20, **given, **taught)
    result = score(task="reach:Reach", robustness=True, episodes=4)
    survives = {(row["key"], row["change"]): row["survives"] for row in result["robustness"]}
    assert survives["delay", 0.02] and survives["gain", 1.25] and not survives["delay", 0.2]
    assert "it survives" in in_words(result) and len(survives) == 13


def test_a_task_with_no_arm_has_no_model():
    train("reacher_ppo", output="run", env_steps=1)
    for given in {"model": "{lag: 0.1}"}, {"robustness": True}:
        with pytest.raises(InputError, match="not on an arm"):
            score(**given)
