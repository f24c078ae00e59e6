"""fast_sac, and learning from a teacher, from earlier runs and from files made elsewhere."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from arms import edited
from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment, with_derived_defaults
from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.learners.replay import Replay
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.stored import read_stored
from dt_rl_core.settings.validation import validate
from support import (
    NO_STOP,
    ROOT,
    Tiny,
    assert_same_run,
    feed,
    prior,
    rows,
    spec_of,
    summary,
    train,
    train_on,
)

TINY = {"hidden_sizes": [8], "minibatch_size": 8, "updates_per_second": 5}
DOUBLED = """
import touch
class Doubled(touch.Touch):
    def reward(self, state, seconds):
        return 2 * super().reward(state, seconds)
"""


def fast_sac(observations=3, actions=2, **given):
    settings = validate({"algorithm": "fast_sac", "buffer_time": 10} | given)
    return make_learner(scale_to_dt(settings), spec_of(observations, actions))


@settings(max_examples=12)
@given(st.lists(st.integers(3, 20), min_size=1, max_size=3), st.integers(1, 5), st.integers(1, 3))
def test_the_fast_update_equals_the_torch_one(hidden, observations, actions):
    given = {"hidden_sizes": hidden, "minibatch_size": 16, "dt": 0.1, "updates_per_second": 20}
    given |= {"n_step_time": 0.3, "target_time": 0.5}
    fast, plain = (
        fast_sac(observations, actions, update=way, **given) for way in ("auto", "torch")
    )
    assert fast.compiled and not plain.compiled
    feed([fast, plain], 12)
    for each in (fast, plain):
        each.buffer.columns["source"][::2] = 1
    metrics = plain.update_if_due()
    assert fast.update_if_due() == pytest.approx(metrics, rel=1e-3, abs=1e-4)
    assert fast.updates == 4
    for name in ("policy", "critics", "temperature"):
        ours, theirs = fast.parts[name], plain.parts[name]
        torch.testing.assert_close(ours.mean, theirs.mean, rtol=1e-2, atol=1e-4)
    torch.testing.assert_close(
        *(each.target_weights.weights for each in (fast, plain)), rtol=0, atol=2e-3
    )


def test_a_sample_sums_its_rewards_and_stops_at_an_episodes_end():
    replay = Replay(4, "", spec_of(1, 1))
    for step, first in enumerate((True, False, False, False, True, False)):
        seen, action = np.float32([step]), ActionSample(np.zeros(1), 0, 0)
        replay.store(Transition(seen, action, 10.0**step, seen + 1, 0.5, first, False, True), [0])
    spans = replay.sample(np.random.default_rng(0), 50, 3)
    found = set(
        zip(
            spans.observations[:, 0],
            spans.rewards,
            spans.next_observations[:, 0],
            spans.discounts,
            strict=True,
        )
    )
    assert found == {(2, 600, 4, 0.25), (3, 1e3, 4, 0.5), (4, 6e4, 6, 0.25), (5, 1e5, 6, 0.5)}


@pytest.mark.parametrize("dt", [0.01, 0.05])
def test_its_time_constants_do_not_depend_on_dt(dt):
    learner, second = fast_sac(dt=dt, horizon=2, noise_time=0.2, **TINY), round(1 / dt)
    assert learner.settings.cycle_discount**second == pytest.approx(np.exp(-0.5))
    feed([learner], 3 * second)
    learner.update_if_due()
    assert learner.updates == 10
    noise = np.random.default_rng(0)
    draws = np.array([learner.actor._draw(noise)[0] for _ in range(400 * second)])
    lag = second // 5
    assert np.corrcoef(draws[lag:], draws[:-lag])[0, 1] == pytest.approx(np.exp(-1), abs=0.06)


def test_a_teacher_is_copied_within_seconds_and_is_code_that_a_resume_must_name(examples):
    train(
        "ur5_fast_sac",
        output="run",
        teacher="teacher:jacobian",
        warmup_time=16,
        duration=16,
        dt=0.04,
    )
    assert summary("run")["teacher_cycles"] == 400 and rows("run")[0].episode_return > 300
    assert evaluate(Path("run"), EvaluationSettings(episodes=10), NO_STOP)["mean_return"] > 200
    with pytest.raises(InputError, match="if you trust it, add teacher:=teacher:jacobian"):
        train(None, resume="run")
    with pytest.raises(RunError, match="teacher teacher:jacobian failed with"):
        train("ur5_point", teacher="teacher:jacobian")


def test_a_bag_and_a_run_folder_give_the_same_cycles_and_todays_rewards(start, examples):
    Path("doubled.py").write_text(DOUBLED)
    run = {"task": "touch:Touch", "algorithm": "fast_sac", "dt": 0.02, "duration": 8} | TINY
    words = [f"{name}:={value}" for name, value in run.items()]
    assert start("dt_rl", "train", *words, "record:=true", "output:=bag").ends() == 0
    train(None, output="folder", **run)
    logged = [each.episode_return for each in rows("bag")]
    new = run | {"task": "doubled:Doubled", "dt": 0.04}
    from_bag, from_folder = (
        prior(None, prior_data=[name], **new) for name in ("bag/recording", "folder")
    )
    assert len(from_bag.reward) == len(from_folder.reward) == 200
    assert from_bag.action == pytest.approx(from_folder.action, abs=1e-6)
    assert (from_bag.observation == from_folder.observation).all()
    assert (from_bag.reward == from_folder.reward).all()
    assert from_bag.reward[:100].sum() == pytest.approx(2 * logged[0])

    words = [f"{name}:={value}" for name, value in new.items()]
    nodes = start("dt_rl", "train", *words, "prior_data:=[bag, folder]", "output:=nodes")
    train(None, output="parts", prior_data="bag,folder", **new | {"duration": 4})
    assert nodes.ends() == 0
    Path("bag").rename("gone")
    train(None, resume="parts", task=new["task"], duration=8)
    assert_same_run("nodes", "parts")
    assert summary("parts")["updates"] == 40, "from the first cycle on"


def test_sacs_buffer_is_prior_data_too_and_what_does_not_fit_is_refused():
    small = {"hidden_sizes": [8], "minibatch_size": 8, "duration": 4.8}
    train("reacher_sac", output="old", **small)
    cycles = prior("reacher_fast_sac", prior_data="old")
    assert np.flatnonzero(cycles.first).tolist() == [0, 150]
    train("reacher_sac", output="new", prior_data="old", **small)
    assert summary("new")["updates"] == 300
    train("reacher_ppo", output="ppo", env_steps=1)
    for experiment, more, message in [
        ("reacher_fast_sac", {"dt": 0.008}, "dt 0.016 s does not divide"),
        ("ur5_fast_sac", {}, "it has 9 observations, not 8"),
        ("reacher_fast_sac", {"prior_data": "ppo"}, "ppo keeps no experience"),
        ("reacher_fast_sac", {"prior_data": "none"}, "neither a run folder nor a bag"),
    ]:
        with pytest.raises(InputError, match=message):
            prior(experiment, **{"prior_data": "old"} | more)


def test_a_stable_baselines3_export_is_evaluated_and_deployed(start):
    import gymnasium
    from stable_baselines3 import SAC

    actor = SAC("MlpPolicy", gymnasium.make("dt_rl/Reacher-v0"), buffer_size=9, seed=0).actor
    network = torch.nn.Sequential(actor.latent_pi, actor.mu, torch.nn.Tanh())
    torch.onnx.export(network, (torch.zeros(1, 9),), "theirs.onnx", dynamo=False)
    task = ("task:=reacher", "dt:=0.016", "episodes:=2")
    played = start("dt_rl", "deploy", "theirs.onnx", *task, "mode:=lockstep")
    unfit = start("dt_rl", "deploy", "theirs.onnx", "task:=ur5_reacher", "dt:=0.04")
    scored = start("dt_rl", "evaluate", "theirs.onnx", *task, "--json")
    assert scored.ends() == played.ends() == 0
    result = json.loads(scored.output)
    assert f"mean return {result['mean_return']:.2f} over 2" in played.output
    assert unfit.ends() == 2 and "its input is [1, 9], not 8 observations" in unfit.output
    with pytest.raises(InputError, match="give task:= and dt:="):
        evaluate(Path("theirs.onnx"), EvaluationSettings(task="reacher"), NO_STOP)


def test_a_foreign_file_that_gives_infinity_or_lacks_its_weights_is_an_error():
    network = torch.nn.Linear(9, 2)
    torch.nn.init.constant_(network.bias, np.inf)
    torch.onnx.export(network, (torch.zeros(1, 9),), "theirs.onnx", dynamo=False)
    options = EvaluationSettings(task="reacher", dt=0.016)
    with pytest.raises(RunError, match="the action at step 0 of episode 0 is not finite"):
        evaluate(Path("theirs.onnx"), options, NO_STOP)
    apart = {"save_as_external_data": True, "location": "theirs.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load("theirs.onnx"), "theirs.onnx", **apart)
    Path("theirs.onnx.data").unlink()
    with pytest.raises(InputError, match=r"weights in theirs\.onnx\.data, which is missing"):
        evaluate(Path("theirs.onnx"), options, NO_STOP)


def test_evaluate_reports_how_much_the_action_changes():
    train("mario_srma", output="run", env_steps=1, policy="gaussian", sigma=0.01)
    calm, noisy = (
        evaluate(Path("run"), EvaluationSettings(deterministic=each), NO_STOP)["action_change"]
        for each in (True, False)
    )
    assert calm < 0.002 and noisy == pytest.approx(49 / 5 * 0.02 / np.sqrt(np.pi), rel=0.05)


@pytest.mark.parametrize(
    ("experiment", "expected"),
    [
        ("ur5_fast_sac", (0.5, 0.08, 400, 128)),
        ("ur5_insert", (1.0, 0.25, 150, 128)),
        ("panda_lift_camera", (2.0, 0.25, 40, 32)),
    ],
)
def test_the_defaults_follow_the_task_unless_they_are_given(experiment, expected):
    names = "horizon", "n_step_time", "updates_per_second", "minibatch_size"
    shown = with_derived_defaults(load_experiment(experiment, {}))
    train(experiment, output="run", duration=0.1, n_step_time=0.01)
    stored = read_stored(Path("run"))
    assert tuple(getattr(shown, name) for name in names) == expected
    assert tuple(getattr(stored, name) for name in names) == (expected[0], 0.01, *expected[2:])


def test_the_defaults_allow_for_an_arm_that_responds_late():
    file = edited(ROOT / "config/robots/ur5.yaml", model={"delay": 0.1, "lag": [0.1] + [0] * 5})
    shown = with_derived_defaults(load_experiment("ur5_fast_sac", {"robot_file": file}))
    assert (shown.horizon, shown.n_step_time, shown.noise_time) == (0.7, 0.38, 0.3)


@pytest.mark.parametrize("update", ["auto", "torch"])
def test_the_guess_loses_its_weight_where_the_last_reward_says_nothing(update):
    given = {"algorithm": "fast_sac", "env_steps": 400, "update": update, "minibatch_size": 32}
    task = Tiny(50, lambda action, steps: -(action**2) + np.sin(steps**2))
    assert train_on(task, updates_per_second=100, **given).parts["extrapolation"].weights < 0.2


def test_an_episodes_first_action_is_learned():
    given = {"algorithm": "fast_sac", "env_steps": 400, "warmup_time": 1, "minibatch_size": 32}
    assert train_on(Tiny(1), **given).actor.deterministic(Tiny.state) == pytest.approx(
        0.5, abs=0.15
    )


def test_the_torch_update_reads_nothing_back_between_its_steps(monkeypatch):
    """On a GPU, each such read would wait for the device."""

    def counted(method, calls):
        return lambda tensor: calls.append(tensor.is_floating_point()) or method(tensor)

    def reads(rate):
        given = {"algorithm": "fast_sac", "update": "torch", "updates_per_second": rate, "dt": 0.5}
        learner, calls = make_learner(scale_to_dt(validate(given)), spec_of(3, 2)), []
        feed([learner], 4)
        with monkeypatch.context() as patch:
            for name in "item", "tolist", "cpu", "numpy", "__float__", "__bool__":
                patch.setattr(torch.Tensor, name, counted(getattr(torch.Tensor, name), calls))
            learner.update_if_due()
        return learner.updates, sum(calls)

    assert reads(2) == (2, reads(20)[1])


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "fast_sac"])
def test_nothing_compiles_after_the_warm_up(algorithm):
    code = f"""
from numba.core import dispatcher
from support import *
from dt_rl_agent.learners import make_learner, warm_up
from dt_rl_core.settings.dt_rules import scale_to_dt
settings = scale_to_dt(validate({{"algorithm": "{algorithm}", "dt": 0.04}}))
learner = make_learner(settings, spec_of(3, 2))
learner.actor.compiled_sample = None  # as in the agent node
warm_up(settings, spec_of(3, 2))
dispatcher.Dispatcher.compile = None
feed([learner], 900)
assert learner.update_if_due()
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "test", check=True)
