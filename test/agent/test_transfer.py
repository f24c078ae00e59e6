from pathlib import Path

import numpy as np
import pytest
import torch

from arms import URDFS, robot_file
from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_agent.run.policy import export
from dt_rl_agent.trainer import Trainer
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.dt_rules import scale_to_dt
from support import NO_STOP, SMALL, assert_same_run, rows, train


def started_from(experiment, **given):
    settings = load_experiment(experiment, SMALL[experiment] | {"init_from": "source"} | given)
    return Trainer(settings, load_checkpoint(Path("source")).spec).learner


@pytest.mark.parametrize("experiment", ["reacher_ppo", "reacher_sac", "reacher_actor_critic"])
def test_every_network_is_taken_at_another_dt_and_nothing_else(experiment):
    train(experiment, output="source", **SMALL[experiment])
    source = load_checkpoint(Path("source")).learner
    state = started_from(experiment, dt=0.008).state_dict()
    networks = [
        name for name, part in source.items() if isinstance(part, dict) and "weights" in part
    ]
    assert networks and source["updates"] > state["updates"] == 0
    for name in networks:
        assert torch.equal(state[name]["weights"], source[name]["weights"])
        assert not state[name].get("steps")
    assert not state.get("buffer", {}).get("added")


def test_srma_keeps_its_own_sigma():
    train("mountain_car_srma", output="source", **SMALL["mountain_car_srma"])
    *mean, _ = load_checkpoint(Path("source")).learner["policy"]["weights"].tolist()
    assert any(mean)
    weights = started_from("mountain_car_srma", sigma=0.25).actor.weights
    assert weights.tolist() == pytest.approx([*mean, np.log(0.25)])


def test_sac_skips_its_random_warm_up_and_resumes_without_the_source():
    small = SMALL["reacher_sac"] | {"init_from": "source", "env_steps": 2400}
    train("reacher_sac", output="source", **small | {"init_from": ""})
    train("reacher_sac", output="whole", **small | {"warmup_time": 0})
    train("reacher_sac", output="parts", **small | {"env_steps": 1})
    assert rows("parts") != rows("source")[:1]
    Path("source").rename("gone")
    train(None, resume="parts", env_steps=2400)
    assert_same_run("whole", "parts")


@pytest.mark.parametrize(
    ("experiment", "given", "message"),
    [
        ("mario_srma", {}, r"its actions are from \[-20.0\]"),
        ("mountain_car_srma", {"policy_form": "network"}, "has policy_form linear, not network"),
        ("reacher_ppo", {}, "has algorithm srma, not ppo"),
        ("reacher_ppo", {"init_from": "nowhere"}, "is missing"),
    ],
)
def test_weights_that_do_not_fit_are_refused_before_anything_is_written(experiment, given, message):
    train("mountain_car_srma", output="source", env_steps=1)
    with pytest.raises(InputError, match=message):
        train(experiment, output="run", **{"init_from": "source"} | given)
    assert not Path("run").exists()


def test_what_is_not_given_comes_from_the_source_but_a_real_robot_does_not(examples):
    robot = robot_file(URDFS["panda"])
    source = {"task": "touch:Touch", "task_args": "{force: 9}", "dt": 0.08, "robot_file": robot}
    source |= {"algorithm": "sac", "hidden_sizes": [8], "gamma": 0.5, "history": 1}
    train(None, output="source", duration=1, **source)
    Path(robot).unlink()
    train(None, output="run", init_from="source", task="touch:Touch", duration=1)
    ours, theirs = (load_checkpoint(Path(name)) for name in ("run", "source"))
    assert ours.spec.robot["joints"] == theirs.spec.robot["joints"]
    for name in source.keys() - {"robot_file"}:
        assert ours.settings[name] == theirs.settings[name]
    other = load_experiment(None, {"init_from": "source", "task": "point", "dt": 0.16})
    assert (other.task_args, other.robot, scale_to_dt(other).gamma) == ("", "simulated", 0.25)
    assert other.robot_file == str(Path("source/robot.yaml").absolute())


KEYS = """
import numpy as np, reach
from gymnasium.spaces import Box, Dict
class Keys(reach.Reach):
    observation_space = Dict({"error": Box(-1, 1, (2,)), "tip": Box(-1, 1, (3,))})
    def observe(self, state):
        return {"error": super().observe(state), "tip": state.tip}
"""


def test_a_renamed_key_is_refused_where_it_moves_an_entry(examples, reimport):
    Path("keys.py").write_text(KEYS)
    run = {"task": "keys:Keys", "algorithm": "sac", "hidden_sizes": [8], "duration": 1}
    train(None, output="source", **run)
    options = EvaluationSettings(task="keys:Keys", episodes=1)
    policy = export(Path("source"))
    reimport("keys", '"error"', '"offset"')
    assert evaluate(Path("source"), options, NO_STOP)
    reimport("keys", '"offset"', '"way"')
    for use in (
        lambda: evaluate(Path("source"), options, NO_STOP),
        lambda: evaluate(policy, options, NO_STOP),
        lambda: train(None, init_from="source", **run),
        lambda: train(None, prior_data="source", **run),
        lambda: train(None, resume="source", task="keys:Keys"),
    ):
        with pytest.raises(InputError, match=r"entries \(error, tip\), not \(tip, way\)"):
            use()
