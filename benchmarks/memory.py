"""Measure each process's peak memory: a short and a ten times longer PPO run, and SAC's buffer."""

import os
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from harness import machine, peak_mb, train

from dt_rl.experiments import load_experiment
from dt_rl_agent.trainer import training
from dt_rl_core.records import RunResult, RunStatus
from dt_rl_env.loading import make_cycle


def save_a_full_buffer(rows: int = 10_000_000) -> str:
    """Save a checkpoint with a full replay buffer, and describe the peak memory in MB.

    The buffer's arrays are filled directly, since filling them by training would take a day.
    """
    with tempfile.TemporaryDirectory() as scratch:
        given = {"mode": "direct", "buffer_size": rows, "output": str(Path(scratch, "run"))}
        settings = load_experiment("reacher_sac", given)
        with (
            redirect_stdout(StringIO()),
            training(settings, make_cycle(settings).spec) as trainer,
        ):
            buffer = trainer.learner.buffer
            for column in buffer.columns.values():
                column.fill(0.5)
            buffer.added, trainer.learner._updates_due = rows, 1
            trainer.learn()
            trainer.finish(RunResult(RunStatus.FINISHED), [])
    return f"{peak_mb(os.getpid()):.0f}, of which the buffer is {buffer.bytes / 1e6:.0f}"


def main() -> None:
    train("reacher_ppo", env_steps=2e4, mode="direct")  # compile before measuring
    train("reacher_sac", env_steps=3600, mode="direct")
    print(f"{machine()}\n\n| Run | Env steps | Peak MB |\n|---|---|---|")
    runs = [
        ("reacher_ppo", mode, steps)
        for mode in ("direct", "lockstep")
        for steps in (100_000, 1_000_000)
    ]
    for experiment, mode, steps in [*runs, ("reacher_sac", "lockstep", 10_000)]:
        peaks = train(experiment, watch_memory=True, mode=mode, env_steps=steps)["peak_mb"]
        shown = ", ".join(f"{name} {peak:.0f}" for name, peak in peaks.items())
        print(f"| {experiment}, {mode} | {steps:,} | {shown} |", flush=True)
    print(f"| reacher_sac, saving a full buffer | | {save_a_full_buffer()} |")


if __name__ == "__main__":
    main()
