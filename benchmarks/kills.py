"""Check that a two-node SAC run that is killed twenty times equals an uninterrupted run.

Half of the kills come while a checkpoint is being written.
"""

import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from harness import command

KILLS = 20
GIVEN = {
    "hidden_sizes": [64, 64],
    "minibatch_size": 64,
    "warmup_time": 10,
    "checkpoint_interval": 0,
}


def kill_once(words: list[str], folder: Path, delay: float, in_a_save: bool) -> bool:
    """Start the run and kill it. Return whether the kill interrupted a checkpoint write."""
    partial = folder / ".checkpoint.pt.partial"
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as run:
        assert any(line.startswith("update: ") for line in run.stdout), "the run did not resume"
        time.sleep(delay)
        while in_a_save and not partial.exists():
            assert run.poll() is None
        os.killpg(run.pid, signal.SIGKILL)
    time.sleep(0.3)  # the nodes exit, and release the lock, just after their launcher
    return partial.exists()


def main() -> None:
    moments, in_saves = random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        killed, whole = Path(scratch, "killed"), Path(scratch, "whole")
        words = command("reacher_sac", output=killed, env_steps=1e9, **GIVEN)
        for kill in range(KILLS):
            in_saves += kill_once(words, killed, moments.uniform(0, 0.5), kill % 2 == 1)
            words = command(None, resume=killed)
        env_steps = int((killed / "episodes.csv").read_text().split()[-1].split(",")[1]) + 1200
        for words in (
            command(None, resume=killed, env_steps=env_steps),
            command("reacher_sac", output=whole, env_steps=env_steps, mode="direct", **GIVEN),
        ):
            subprocess.run(words, check=True, capture_output=True)
        assert (killed / "episodes.csv").read_text() == (whole / "episodes.csv").read_text()
        one, other = (torch.load(run / "checkpoint.pt")["learner"] for run in (killed, whole))
        assert one.pop("random") == other.pop("random")
        torch.testing.assert_close(one, other, rtol=0, atol=0)
    print(f"{KILLS} kills, {in_saves} in a save: {env_steps:,} env steps equal an unbroken run's")


if __name__ == "__main__":
    main()
