import itertools
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from dt_rl_agent.learners.ppo import PPO
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import RunStatus
from support import SMALL, Tiny, assert_same_run, rows, summary, train, train_on, wait_for


class StopAfter:
    """A Ctrl-C that comes after a number of observations."""

    def __init__(self, count):
        self._looks = itertools.count(1 - count)

    @property
    def requested(self):
        return next(self._looks) >= 0


@pytest.mark.parametrize("experiment", SMALL)
def test_a_run_that_is_stopped_moved_and_extended_equals_an_unbroken_one(experiment):
    given = SMALL[experiment]
    train(experiment, output="whole", **given)
    part = given | {"env_steps": given["env_steps"] * 2 // 3}
    assert (
        train(experiment, StopAfter(230), output="parts", **part).outcome is RunStatus.INTERRUPTED
    )
    assert load_checkpoint(Path("parts")).unfinished
    train(None, StopAfter(2), resume="parts")  # again, while the episode is being replayed
    train(None, resume="parts")
    shutil.move("parts", "moved")
    train(experiment, resume="moved", env_steps=given["env_steps"])
    assert_same_run("whole", "moved")
    assert summary("whole") | {"wall_time": 0} == summary("moved") | {"wall_time": 0}


def test_sigkill_at_any_moment_resumes_to_the_same_run(start):
    """The second kill waits for a save. benchmarks/kills.py does this twenty times."""
    given = SMALL["reacher_sac"] | {"checkpoint_interval": 0, "mode": "direct", "env_steps": 1e9}
    words = ["reacher_sac", "output:=killed", *(f"{k}:={v}" for k, v in given.items())]
    moments = random.Random(0)
    for kill in range(2):
        process = start("dt_rl", "train", *words)
        process.says("update: ")
        time.sleep(moments.uniform(0, 0.2))
        while kill and not Path("killed/.checkpoint.pt.partial").exists():
            assert process.popen.poll() is None
        process.signal_all(signal.SIGKILL)
        process.ends()
        words = ["resume:=killed"]
    env_steps = rows("killed")[-1].env_steps + 1200
    train(None, resume="killed", env_steps=env_steps)
    train("reacher_sac", output="whole", **given | {"env_steps": env_steps})
    assert_same_run("whole", "killed")


@pytest.fixture
def run():
    train("reacher_ppo", output="run", env_steps=2400, dt=0.008)
    return Path("run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_rows_after_the_checkpoint_are_dropped_and_redone(run):
    logged = rows(run)
    with (run / "episodes.csv").open("a") as file:
        file.write("2,3600,7.2,999.0,300\n3,48")
    train(None, resume=run, env_steps=3600)
    assert rows(run)[:2] == logged
    assert [row.episode for row in rows(run)] == [0, 1, 2]
    assert rows(run)[2].episode_return != 999


def test_a_resume_keeps_the_runs_overrides_and_says_so(run, capsys):
    train("reacher_ppo", resume=run, env_steps=3600)
    assert "dt stays at the run's 0.008, not the file's 0.016" in capsys.readouterr().err
    assert rows(run)[-1].length == 300


@pytest.mark.parametrize(
    ("experiment", "overrides", "message"),
    [
        ("reacher_ppo", {"dt": 0.016}, "dt 0.016 differs from the 0.008"),
        ("reacher_ppo", {"hidden_sizes": "[32]"}, r"hidden_sizes \[32\] differs"),
        ("pendulum_ppo", {}, "task double_pendulum differs"),
        ("reacher_sac", {}, "algorithm sac differs"),
        ("reacher_ppo", {"output": "elsewhere"}, "continues in place"),
        ("reacher_ppo", {"resume": "nowhere"}, "not a run folder"),
    ],
)
def test_a_changed_run_is_refused_by_name(run, experiment, overrides, message):
    before = contents(run)
    with pytest.raises(InputError, match=message):
        train(experiment, **{"resume": run} | overrides)
    assert contents(run) == before


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def flip_a_bit(data):
    return data[:30_000] + bytes([data[30_000] ^ 1]) + data[30_001:]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("checkpoint.pt", Path.unlink, "is missing"),
        ("checkpoint.pt", lambda path: rewrite(path, lambda data: data[:5000]), "is damaged"),
        ("checkpoint.pt", lambda path: rewrite(path, flip_a_bit), "is damaged"),
        ("checkpoint.pt", lambda path: torch.save({"format": 9}, path), "newer format 9"),
        ("checkpoint.pt", lambda path: torch.save(Trap(), path), "holds more than data"),
        ("episodes.csv", lambda path: rewrite(path, lambda data: data[:-40]), "before the checkp"),
        ("params.yaml", lambda p: rewrite(p, lambda d: d.replace(b"0.008", b"0.004")), "dt 0.004"),
    ],
)
def test_a_damaged_run_is_refused_and_left_as_it_is(run, file, damage, message):
    damage(run / file)
    before = contents(run)
    with pytest.raises(InputError, match=message):
        train(None, resume=run, env_steps=1e4)
    assert contents(run) == before
    assert not Path("sprung").exists()


def test_two_runs_cannot_write_one_folder(start):
    start("dt_rl", "train", "reacher_ppo", "mode:=direct", "output:=run")
    wait_for(lambda: rows("run"))
    with pytest.raises(InputError, match="another run is writing"):
        train(None, resume="run")


class Blinding(Tiny):
    def step(self, action):
        state, *rest = super().step(action)
        return state * (np.nan if len(self.actions) > 22 else 1), *rest


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "actor_critic"])
@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Blinding, "the observation at step 3 of episode 4 is not finite"),
        (lambda: Tiny(reward=lambda _, n: np.inf if n > 22 else 0), "the reward at step 3"),
        (lambda: Tiny(reward=lambda _, n: 3e38 * (n > 22)), "is not finite after update"),
    ],
)
def test_a_bad_number_stops_the_run_and_the_last_good_checkpoint_stays(algorithm, task, message):
    sizes = {"ppo": {"batch_size": 5, "minibatch_size": 5}, "sac": {"minibatch_size": 4}}
    given = {"algorithm": algorithm, "hidden_sizes": [4], "checkpoint_interval": 0}
    with pytest.raises(RunError, match=message):
        train_on(task(), output="run", env_steps=100, **given, **sizes.get(algorithm, {}))
    assert summary("run")["status"] == "failed"
    assert message in summary("run")["reason"]
    assert load_checkpoint(Path("run")).progress.episodes >= 4
    parts = [part for part in load_checkpoint(Path("run")).learner.values() if type(part) is dict]
    assert all(part["weights"].isfinite().all() for part in parts if "weights" in part)


def test_a_bad_weight_is_never_saved(monkeypatch):
    monkeypatch.setattr(PPO, "store", lambda self, _: self.adam.weights[-1:].fill_(np.nan))
    with pytest.raises(RunError, match="a weight of the networks is not finite"):
        train_on(Tiny(), output="run", env_steps=5)
    assert load_checkpoint(Path("run")).learner["networks"]["weights"].isfinite().all()


def test_a_write_that_fails_stops_the_run_and_the_last_good_checkpoint_stays(start):
    """A file-size limit fails a write as a full disk does, and needs no root."""
    given = SMALL["reacher_sac"] | {"output": "run", "checkpoint_interval": 0}
    train("reacher_sac", **given | {"env_steps": 2400})
    limit = Path("run/checkpoint.pt").stat().st_size + 30_000
    process = start(
        *("dt_rl", "train", "resume:=run", "env_steps:=1e6"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert process.ends() == 1
    assert "error: cannot write to run: File too large" in process.output
    assert not list(Path("run").glob("*.partial"))
    assert train(None, resume="run", env_steps=12_000).outcome is RunStatus.FINISHED
