from pathlib import Path

import pytest
import torch

from dt_rl.evaluate import evaluate
from dt_rl_agent.run.policy import export
from dt_rl_core.errors import RunError
from dt_rl_core.settings.commands import EvaluationSettings
from support import NO_STOP, read_bag, train


def test_a_deployed_policy_plays_the_evaluators_episodes(start):
    train("reacher_ppo", output="run", env_steps=4000, batch_size=200)
    assert start("dt_rl", "export", "run").ends() == 0
    process = start("dt_rl", "deploy", "run", "mode:=lockstep", "episodes:=3", "record:=true")
    expected = evaluate(Path("run"), EvaluationSettings(episodes=3), NO_STOP)
    assert process.ends() == 0
    assert f"mean return {expected['mean_return']:.2f} over 3 episodes" in process.output
    returns = [each.episode_return for each in read_bag("run/recording")["/episode"]]
    assert returns == pytest.approx(expected["returns"], abs=1e-3)


def test_the_node_refuses_an_env_at_another_dt_and_leaves_it_free(start, start_node, namespace):
    for folder, dt in (("slow", 0.016), ("fast", 0.008)):
        train("reacher_ppo", output=folder, env_steps=1, dt=dt)
        export(Path(folder))
    env = start_node("env", "dt:=0.008", "mode:=realtime")
    node = ("dt_rl_agent.policy_node", "--ros-args", "-r", f"__ns:={namespace}")
    refused = start(*node, "-p", "policy_file:=slow")
    assert refused.ends() == 2 and "trained with dt 0.016, not 0.008" in refused.output
    Path("policy.yaml").write_text("policy:\n  ros__parameters: {policy_file: fast, episodes: 1}")
    played = start(*node, "--params-file", "policy.yaml")
    assert played.ends() == env.ends() == 0
    assert "cycles were late" in played.output


def test_a_policy_that_gives_nan_stops_with_the_cause(start):
    train("reacher_ppo", output="run", env_steps=1)
    checkpoint = torch.load("run/checkpoint.pt")
    checkpoint["policy"]["weights"][:] = torch.nan
    torch.save(checkpoint, "run/checkpoint.pt")
    process = start("dt_rl", "deploy", export(Path("run")), "mode:=lockstep")
    with pytest.raises(RunError, match=r"the action at step 0 .* is not finite"):
        evaluate(Path("run"), EvaluationSettings(episodes=1), NO_STOP)
    assert process.ends() == 1 and "error: the action at step 0" in process.output
