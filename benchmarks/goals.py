"""Measure how often policies reach their task's goal in 100 new episodes.

python benchmarks/goals.py DIR    # each run of a study; also writes DIR/goals.csv
python benchmarks/goals.py        # untrained baseline policies
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np

from dt_rl.evaluate import evaluate
from dt_rl.studies.results import read_results
from dt_rl.studies.study import label
from dt_rl_core.process import StopRequest
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_env.tasks import TASKS

EPISODES = 100
SOLVED = 0.8  # a run has solved its task if its success rate with sampled actions is higher


def of_a_study(folder: Path) -> None:
    with (folder / "goals.csv").open("w", newline="") as file:
        table, stop = csv.writer(file), StopRequest()
        table.writerow(["condition", "seed", "sampled", "deterministic"])
        for condition in read_results(folder).conditions:
            rates = [
                [success_rate(run.folder, d, stop) for d in (False, True)]
                for run in condition.finished
            ]
            for run, pair in zip(condition.finished, rates, strict=True):
                table.writerow([label(condition.point), run.seed, *pair])
            sampled, best = zip(*rates, strict=True)
            print(
                f"{label(condition.point)}: sampled {fmean(sampled):.0%}, "
                f"deterministic {fmean(best):.0%}; "
                f"{sum(rate > SOLVED for rate in sampled)} of {len(condition.runs)} seeds solved it"
            )


def success_rate(run: Path, deterministic: bool, stop: StopRequest) -> float:
    result = evaluate(run, EvaluationSettings(episodes=EPISODES, deterministic=deterministic), stop)
    return result["success_rate"] if result else sys.exit(130)


def untrained() -> None:
    noise = np.random.default_rng(0)

    def straight(values: np.ndarray) -> np.ndarray:
        """Turn toward the goal and drive at it, ignoring obstacles."""
        cos, sin = values[1:3]
        return np.array([max(cos, 0), 3 * sin if cos > 0 else np.sign(sin)])

    for task in ("goal", "obstacles", "terrain"):
        print(f"{task}, uniformly random: {play(task, lambda _: noise.uniform(-1, 1, 2)):.0%}")
        print(f"{task}, straight at the goal: {play(task, straight):.0%}")
    print(
        f"mario, Cauchy at σ 0.05: {play('mario', lambda _: 0.05 * noise.standard_cauchy(1)):.0%}"
    )


def play(task: str, policy: Callable[[np.ndarray], np.ndarray]) -> float:
    successes = 0
    with gymnasium.make(TASKS[task].gymnasium_id) as env:
        for seed in range(EPISODES):
            values, over = env.reset(seed=seed)[0], False
            while not over:
                values, _, terminated, truncated, info = env.step(policy(values))
                over = terminated or truncated
            successes += info["is_success"]
    return successes / EPISODES


if __name__ == "__main__":
    of_a_study(Path(sys.argv[1])) if sys.argv[1:] else untrained()
