from pathlib import Path

import numpy as np
import pytest
import torch

from dt_rl.experiments import load_experiment
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_agent.trainer import Trainer
from dt_rl_core.errors import InputError
from support import ROOT, SMALL, assert_same_run, rows, train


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


def test_a_real_robot_never_loses_the_sources_own_limits():
    train("ur5_ppo", output="source", env_steps=1, robot_file=ROOT / "config/robots/ur5.yaml")
    with pytest.raises(InputError, match="give that, or another, as robot_file:="):
        started_from("ur5_ppo", robot="external", action_jitter=0)
