from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from dt_rl.experiments import load_experiment
from dt_rl.launching.plan import plan_deployment
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.policy import export, load_actor, load_run
from dt_rl_agent.trainer import Trainer
from dt_rl_core.errors import InputError
from support import ROOT, SMALL, train

RUNS = SMALL | {"gymnasium_sac": {"env_steps": 400}}  # whose actions are not within ±1


@pytest.mark.parametrize("experiment", RUNS)
def test_trainer_evaluator_and_onnx_give_the_same_actions(experiment):
    train(experiment, output="run", **RUNS[experiment])
    settings, checkpoint = load_run(Path("run"))
    spec, evaluator = checkpoint.spec, load_actor(settings, checkpoint)
    learner = Trainer(load_experiment(None, {"resume": "run"}), spec).learner
    learner.load_state_dict(checkpoint.learner)
    seen = 3 * np.random.default_rng(0).standard_normal((200, spec.observation_size), np.float32)
    inputs = torch.tensor(learner.normalized(seen))
    with torch.no_grad():
        if settings.algorithm in ("sac", "fast_sac"):
            trained = learner.policy.sample(inputs, torch.zeros(1))[0].numpy() * spec.action_high
        else:
            trained = learner.policy.network(inputs).numpy()
            trained *= spec.action_high if settings.normalize else 1
    trained = trained.clip(spec.action_low, spec.action_high)
    assert trained.std() > 0

    onnx.checker.check_model(export(Path("run")), full_check=True)
    policy = ExportedPolicy("run")
    assert policy._session.run(None, {"observation": seen})[0] == pytest.approx(trained, abs=1e-5)
    for act in (policy.act, evaluator.deterministic):
        assert np.array(list(map(act, seen))) == pytest.approx(trained, abs=1e-5)
    assert (policy.settings["task"], float(policy.settings["dt"])) == (settings.task, settings.dt)


def test_exported_actions_stay_within_the_bounds():
    train("reacher_ppo", output="run", env_steps=1)
    checkpoint = torch.load("run/checkpoint.pt")
    checkpoint["policy"]["weights"] *= 1e4
    torch.save(checkpoint, "run/checkpoint.pt")
    action = ExportedPolicy(export(Path("run"))).act(np.ones(9, np.float32))
    assert np.abs(action).tolist() == [1, 1]


def test_a_deployment_takes_the_files_settings_and_refuses_others():
    train("ur5_ppo", output="run", env_steps=1, ur_type="ur5e", dt=0.02)
    with pytest.raises(InputError, match="write it with `dt-rl export RUN`"):
        plan_deployment({"policy_file": "run"}, "")
    export(Path("run"))
    settings, executables = plan_deployment({"policy_file": "run", "DT": "2e-2"}, "")
    assert (settings.mode, settings.dt, settings.ur_type) == ("realtime", 0.02, "ur5e")
    assert [each.name for each in executables] == ["env", "policy", "ur5_sim", "guard"]
    for given, message in [
        ({"dt": "0.04"}, "trained with dt 0.02, not 0.04"),
        ({"task": "reacher"}, "trained with task ur5_reacher, not reacher"),
        ({"gamma": "0.9"}, "there is no setting gamma"),
        ({"mode": "direct"}, "dt-rl evaluate"),
        ({"policy_file": "run/summary.json"}, "is damaged, or is no ONNX file"),
    ]:
        with pytest.raises(InputError, match=message):
            plan_deployment({"policy_file": "run"} | given, "")


def test_a_deployment_never_drops_a_labs_own_limits():
    train("ur5_ppo", output="run", env_steps=1, robot_file=ROOT / "config/robots/ur5.yaml")
    alone = export(Path("run")).rename("alone.onnx")
    with pytest.raises(InputError, match="give that, or another, as robot_file:="):
        plan_deployment({"policy_file": alone}, "")
