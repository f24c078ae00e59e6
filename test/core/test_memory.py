import resource
from pathlib import Path

import pytest

from dt_rl.evaluate import evaluate
from dt_rl_agent.run.policy import export
from dt_rl_core.memory import free_in_cgroups
from dt_rl_core.settings.commands import EvaluationSettings
from support import NO_STOP, train

GB = 10**9


@pytest.mark.parametrize(
    ("line", "mount", "limit", "stat", "none"),
    [
        ("0::/lab/job", "", "memory.max", "anon", "max"),
        ("4:memory:/lab/job", "memory", "memory.limit_in_bytes", "total_rss", str(2**63)),
    ],
    ids=["v2", "v1"],
)
def test_a_limit_on_a_cgroup_above_ours_counts(line, mount, limit, stat, none):
    Path("proc/self").mkdir(parents=True)
    Path("proc/self/cgroup").write_text(f"5:cpu:/\n{line}\n")
    for folder, value in (("lab/job", none), ("lab", "1000")):
        (place := Path("sys/fs/cgroup", mount, folder)).mkdir(parents=True, exist_ok=True)
        (place / limit).write_text(f"{value}\n")
        (place / "memory.stat").write_text(f"file 600\n{stat} 300\n")
    assert min(free_in_cgroups(Path())) == 700


def test_a_buffer_past_the_processs_limit_is_refused(start):
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 * GB, 3 * GB))}
    refused = start("dt_rl", "train", "reacher_sac", "mode:=direct", "buffer_size:=5e7", **limited)
    assert refused.ends() == 2 and "buffer_size 50000000 in force needs 5.1 GB" in refused.output


def test_export_and_evaluation_need_no_buffer(monkeypatch):
    train("reacher_sac", output="run", env_steps=1, hidden_sizes=[4])
    monkeypatch.setattr("dt_rl_agent.learners.learner.free_memory", lambda: 10_000)
    assert export(Path("run")).exists()
    assert evaluate(Path("run"), EvaluationSettings(episodes=1), NO_STOP)["episodes"] == 1
