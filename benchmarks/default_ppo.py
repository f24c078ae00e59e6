"""Measure PPO's success rate on examples/reach.py with only the task, δt and duration set."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import dt_rl
from dt_rl.evaluate import evaluate
from dt_rl_core.settings.commands import EvaluationSettings

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"
TASK, DTS = "reach:Reach", (0.01, 0.04, 0.16)


def success(dt: float, duration: float, seed: int) -> tuple[float, float]:
    """Return the deterministic success rate over 100 episodes, and training's final success."""
    with tempfile.TemporaryDirectory() as folder, chdir(EXAMPLES), redirect_stdout(StringIO()):
        result = dt_rl.train(task=TASK, dt=dt, duration=duration, seed=seed, output=folder)
        stop = SimpleNamespace(requested=False)
        score = evaluate(Path(folder), EvaluationSettings(task=TASK), stop)
    return score["success_rate"], result.summary["final_success"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=600)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    options = parser.parse_args()
    print("| δt | Deterministic: median | Each seed | Exploring: median |\n|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for dt in DTS:
            results = pool.map(partial(success, dt, options.duration), options.seeds)
            rates, exploring = zip(*results, strict=True)
            per_seed = ", ".join(f"{100 * rate:.0f}" for rate in rates)
            cells = f"{median(rates):.0%} | {per_seed} | {median(exploring):.0%}"
            print(f"| {1000 * dt:g} ms | {cells} |", flush=True)


if __name__ == "__main__":
    main()
