import resource
from pathlib import Path

import pytest
import torch

from dt_rl_core.memory import free_in_cgroups
from support import SMALL, train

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


def test_a_buffer_past_the_processs_limit_is_refused_and_a_policy_needs_none(start):
    train("reacher_sac", output="run", **SMALL["reacher_sac"] | {"env_steps": 1})
    checkpoint = torch.load("run/checkpoint.pt")
    checkpoint["settings"]["buffer_size"] = 50_000_000  # 4.4 GB
    torch.save(checkpoint, "run/checkpoint.pt")
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 * GB, 3 * GB))}
    refused = start("dt_rl", "train", "reacher_sac", "mode:=direct", "buffer_size:=5e7", **limited)
    assert refused.ends() == 2 and "buffer_size 50000000 in force needs 4.4 GB" in refused.output
    assert start("dt_rl", "export", "run", **limited).ends() == 0
    assert start("dt_rl", "evaluate", "run", "episodes:=1", **limited).ends() == 0
