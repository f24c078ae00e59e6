"""Compare our PPO with Stable-Baselines3's (with VecNormalize) on three MuJoCo tasks.

Both use the same settings, one thread and three seeds. A return is the mean over the last tenth of
training. CPU time excludes imports. Needs `pip install mujoco imageio`.
"""

import sys
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from harness import machine
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from threadpoolctl import threadpool_limits

import dt_rl

STEPS = {"InvertedPendulum-v5": 40_000, "Reacher-v5": 80_000, "Hopper-v5": 80_000}
SEEDS, BATCH, MINIBATCH, MAX_NORM = (0, 1, 2), 2048, 64, 0.5
T_95 = 4.303  # Student's t for a 95% interval over three seeds


def ours(task: str, steps: int, seed: int) -> float:
    given = {"batch_size": BATCH, "minibatch_size": MINIBATCH, "max_grad_norm": MAX_NORM}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        given |= {"output": Path(scratch, "run"), "normalize": True}
        return dt_rl.train(task=task, env_steps=steps, seed=seed, **given).summary["final_return"]


def peer(task: str, steps: int, seed: int) -> float:
    monitor = Monitor(gymnasium.make(task))
    env = VecNormalize(DummyVecEnv([lambda: monitor]))
    given = {"n_steps": BATCH, "batch_size": MINIBATCH, "max_grad_norm": MAX_NORM, "vf_coef": 1.0}
    sb3.PPO("MlpPolicy", env, seed=seed, device="cpu", **given).learn(steps)
    ends, returns = np.cumsum(monitor.episode_lengths), np.array(monitor.episode_returns)
    return returns[ends > 0.9 * ends[-1]].mean()


def main() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    ours("Reacher-v5", 3000, 0)  # load the compiled update before measuring
    print(f"{machine()}\n\n| Task | Steps | dt_rl | Stable-Baselines3 | Share of its CPU time |")
    print("|---" * 5 + "|")
    for task in sys.argv[1:] or STEPS:
        cells, times = [], []
        for side in (ours, peer):
            start = time.process_time()
            returns = [side(task, STEPS[task], seed) for seed in SEEDS]
            times.append(time.process_time() - start)
            margin = T_95 * np.std(returns, ddof=1) / len(SEEDS) ** 0.5
            cells.append(f"{np.mean(returns):.1f} ± {margin:.1f}")
        share = times[0] / times[1]
        print(f"| {task} | {STEPS[task]:,} | {' | '.join(cells)} | {share:.2f} |", flush=True)


if __name__ == "__main__":
    main()
