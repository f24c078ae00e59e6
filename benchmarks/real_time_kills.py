"""Kill a real-time run thirty times, and check that no resume loses a logged episode."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import torch
from harness import command

from dt_rl_agent.run.logs import read_rows

KILLS = 30
TARGETS = ("learner", "agent", "everything")
GIVEN = {"mode": "realtime", "dt": 0.1, "real_time_factor": 8, "updates_per_second": 10}


def start(words: list[str]) -> subprocess.Popen:
    """Start a run, and wait until it has written its first checkpoint."""
    run = subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )
    assert any(line.startswith("update: ") for line in run.stdout), "the run did not start"
    return run


def kill(run: subprocess.Popen, target: str) -> None:
    children = psutil.Process(run.pid).children()
    agent = next(child for child in children if "dt_rl_agent.node" in child.cmdline())
    if target == "everything":
        os.killpg(run.pid, signal.SIGKILL)
    else:
        (agent if target == "agent" else agent.children()[0]).kill()
    run.communicate()  # wait until the last process has closed its output


def require_in_buffer(folder: Path, logged: dict[int, int]) -> None:
    stored = Counter(torch.load(folder / "checkpoint.pt")["learner"]["buffer"]["episode"].tolist())
    assert not (lost := [e for e, length in logged.items() if stored[e] < length]), f"lost {lost}"


def main() -> None:
    moments, logged = random.Random(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        run = start(command("reacher_fast_sac", output=folder, duration=1e5, **GIVEN))
        for index in range(KILLS):
            time.sleep(moments.uniform(0, 2))
            kill(run, TARGETS[index % len(TARGETS)])
            logged = {row.episode: row.length for row in read_rows(folder)}
            run = start(command(None, resume=folder))
            require_in_buffer(folder, logged)
        kill(run, "everything")
    print(f"{KILLS} kills: each of the {len(logged)} logged episodes was in the buffer")


if __name__ == "__main__":
    main()
