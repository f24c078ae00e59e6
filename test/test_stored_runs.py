"""What a release stored keeps opening. A failure here calls for a migration, not for new files."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from dt_rl.evaluate import evaluate
from dt_rl.studies.report import report
from dt_rl.studies.sweep import sweep
from dt_rl.studies.tune import load_study
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_agent.run.policy import export
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.stored import read_stored
from support import NO_STOP, ROOT, prior, rows, summary, train

STORED = ROOT / "test/stored"
# As the release gave them: the action at observation 0.5, and the deterministic return.
FORMAT_1 = {
    "ppo": (0.04538523, 9.999824),
    "sac": (0.37521827, -3.198615),
    "actor_critic": (0.0412291, 9.999841),
    "srma": (-0.52198374, 499.934357),
}

# For each run on a PyBullet task: those, and the return of the first episode after a resume.
ON_TASKS = json.loads((STORED / "format_1_tasks/expected.json").read_text())
FORMAT_2 = json.loads((STORED / "format_2/expected.json").read_text())
FORMAT_3 = json.loads((STORED / "format_3/expected.json").read_text())
TRAJECTORIES = json.loads((STORED / "format_1_trajectories.json").read_text())


@pytest.fixture
def study():
    return shutil.copytree(STORED / "format_1", Path("study"))


@pytest.mark.parametrize("algorithm", FORMAT_1)
def test_a_stored_run_is_evaluated_exported_and_resumed(study, algorithm):
    run, (action, score) = study / f"variant={algorithm}/seed_0", FORMAT_1[algorithm]
    result = evaluate(run, EvaluationSettings(episodes=2), NO_STOP)
    assert result["mean_return"] == pytest.approx(score, abs=1e-3)
    for policy in (ExportedPolicy(run), ExportedPolicy(export(run))):
        assert policy.act(np.float32([0.5])) == pytest.approx([action], abs=1e-5)

    before, logged = summary(run), rows(run)
    train(None, resume=run, env_steps=1200)
    after = summary(run)
    assert rows(run)[: len(logged)] == logged
    assert after["env_steps"] >= 1200 and after["updates"] > before["updates"] > 0
    # A percentile is a bin's edge, a power of ten, whose last bit depends on the processor.
    timing = before.get("timing", {})
    assert {name: after["timing"][name] for name in timing} == pytest.approx(timing)


@pytest.mark.parametrize("name", ON_TASKS)
def test_a_stored_run_on_a_pybullet_task_scores_and_goes_on_as_in_its_release(name):
    run, expected = shutil.copytree(STORED / "format_1_tasks" / name, Path(name)), ON_TASKS[name]
    params = run / "params.yaml"  # format 1 names a lab's robot file by its path, and has no copy
    params.write_text(params.read_text().replace("/tmp/lab", str(STORED / "format_1_tasks")))
    result = evaluate(run, EvaluationSettings(episodes=2), NO_STOP)
    assert result["returns"] == pytest.approx(expected["returns"], abs=0.01)
    seen = np.full(load_checkpoint(run).spec.observation_size, 0.5, np.float32)
    for policy in (ExportedPolicy(run), ExportedPolicy(export(run))):
        assert policy.act(seen) == pytest.approx(expected["action"], abs=1e-5)

    logged = rows(run)
    assert bool(load_checkpoint(run).unfinished) == name.endswith("stopped")
    train(None, resume=run, env_steps=logged[-1].env_steps + 1)
    assert rows(run)[:-1] == logged
    assert rows(run)[-1].episode_return == pytest.approx(expected["next_return"], abs=0.05)


@pytest.mark.parametrize(
    ("folder", "name", "expected"),
    [
        pytest.param(folder, name, expected, id=f"{folder}/{name}")
        for folder, runs in (("format_2", FORMAT_2), ("format_3", FORMAT_3))
        for name, expected in runs.items()
    ],
)
def test_a_run_keeps_its_defaults_when_scored_repeated_and_resumed(
    folder, name, expected, examples
):
    run = shutil.copytree(STORED / folder / name, Path("run"))
    stored = read_stored(run)
    task = {"task": stored.task} if ":" in stored.task else {}
    for policy in (run, run / "policy.onnx"):
        result = evaluate(policy, EvaluationSettings(episodes=2, **task), NO_STOP)
        assert result["returns"] == pytest.approx(expected["returns"], abs=0.01)
    logged = [row[:5] for row in rows(run)]
    if stored.mode != "realtime":
        train(f"{run}/params.yaml", output="again", record=False, **task)
        again = np.array([row[:5] for row in rows("again")])
        assert again == pytest.approx(np.array(logged), abs=0.05)
    train(None, resume=run, env_steps=logged[-1][1] + 1, **task)
    assert [row[:5] for row in rows(run)[:-1]] == logged
    assert rows(run)[-1].episode_return == pytest.approx(expected["next_return"], abs=0.05)


@pytest.mark.parametrize(
    ("run", "task", "dt"),
    [
        ("format_1_tasks/reacher_sac_stopped", "reacher", 0.016),
        ("format_2/ur5_fast_sac", "ur5_reacher", 0.04),
        ("format_2/reach_sac", "reach:Reach", 0.1),
        ("format_2/reach_ppo", "reach:Reach", 0.1),
        ("format_3/reach_ppo", "reach:Reach", 0.2),
        ("format_3/look", "look:Look", 0.4),
    ],
)
def test_a_stored_run_serves_as_prior_data(run, task, dt, examples):
    given = {"task": task, "dt": dt, "algorithm": "fast_sac", "prior_data": [STORED / run]}
    if task == "look:Look":
        given["robot_file"] = STORED / run / "robot.yaml"
    cycles, logged = prior(None, **given), rows(STORED / run)
    whole = logged[1:] if "stopped" in run else logged  # its buffer has overwritten the first
    assert cycles.first.sum() == len(whole)
    assert cycles.reward.sum() == pytest.approx(sum(row.episode_return for row in whole), rel=1e-4)


def test_a_stored_study_is_reported_and_counts_as_done(study):
    files = {path: path.read_bytes() for path in study.glob("*/*/*")}
    stored, options = load_study(str(STORED / "learners.yaml"), {}, tuning=False)
    assert sweep(stored, study, options, NO_STOP) == 0
    assert files == {path: path.read_bytes() for path in study.glob("*/*/*")}
    report(study)
    with (study / "summary.csv").open(encoding="utf-8-sig") as file:
        means = {row["variant"]: float(row["average_return"]) for row in csv.DictReader(file)}
    assert means == pytest.approx(
        {name: summary(study / f"variant={name}/seed_0")["average_return"] for name in FORMAT_1},
        rel=1e-5,
    )


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_a_task_answers_the_same_seed_and_actions_as_in_its_release(name):
    """Stored are the return so far, and the sum of the observation's sizes, every 25 cycles."""
    env, random, found = gymnasium.make(name), np.random.default_rng(0), []
    for seed in range(3):
        env.reset(seed=seed)
        total = 0.0
        for step in range(300):
            if step % 10 == 0:
                action = random.uniform(-1.2, 1.2, env.action_space.shape).astype(np.float32)
            seen, reward, *ends, _ = env.step(action)
            total += reward
            if step % 25 == 24 or any(ends):
                found.append([total, np.abs(seen).sum()])
            if any(ends):
                break
    env.close()
    assert np.array(found) == pytest.approx(np.array(TRAJECTORIES[name]), abs=1e-5)
