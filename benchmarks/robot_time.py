"""Plot deterministic return against robot time: fast_sac at each δt, its ablations, and sac.

Each value is the median over five seeds of the mean of 30 episodes. The arguments are a folder and,
optionally, the names of cases. The runs are kept in the folder, so the benchmark can continue after
an interruption. All cases together take an hour.
"""

import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dt_rl
from dt_rl_agent.run.summary import read_summary

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"  # holds the teacher module
SEEDS = range(5)
UR5, TEACHER = {"experiment": "ur5_fast_sac", "dt": 0.01}, {"teacher": "teacher:jacobian"}
TAUGHT = UR5 | TEACHER | {"dt": 0.02, "warmup_time": 20}
FAST = {"algorithm": "fast_sac"}
# name: (robot times in seconds at which the policy is evaluated, settings)
CASES = {
    "10ms": ((22, 44, 66), UR5),
    "20ms": ((22, 44, 66), UR5 | {"dt": 0.02}),
    "40ms": ((22, 44, 66), UR5 | {"dt": 0.04}),
    "teacher": ((14, 28), TAUGHT),
    "bag": ((14, 28), UR5 | {"dt": 0.02, "prior_data": "bag"}),
    "no_extrapolation": ((44,), UR5 | {"extrapolate": False}),
    "no_weight_decay": ((44,), UR5 | {"weight_decay": 0}),
    "no_n_step": ((44,), UR5 | {"n_step_time": 0}),
    "white_noise": ((44,), UR5 | {"noise_time": 0}),
    "no_normalize": ((44,), UR5 | {"normalize": False}),
    "no_imitation": ((14,), TAUGHT | {"imitation": 0}),
    "reacher": ((24, 48), {"experiment": "reacher_fast_sac"}),
    "reacher_sac": ((24, 48), {"experiment": "reacher_sac", "warmup_time": 8}),
    "pendulum": ((24, 48), {"experiment": "pendulum_sac"} | FAST),
    "pendulum_sac": ((24, 48), {"experiment": "pendulum_sac", "warmup_time": 8}),
    "ur5_sac": (tuple(range(40, 241, 40)), {"experiment": "ur5_sac"}),
}
DRAWN = ("10ms", "20ms", "40ms", "teacher", "bag")


def run(output: Path, experiment: str, **given: object) -> Path:
    if read_summary(output).get("status") != "finished":
        place = {"resume" if (output / "params.yaml").exists() else "output": output}
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()), chdir(EXAMPLES):
            dt_rl.train(experiment, **{"mode": "direct"} | given | place)
    return output


def curve(folder: Path, name: str, seed: int) -> np.ndarray:
    """Train one case, and return a row of (robot time, return) for each evaluation.

    An evaluation waits for the end of an episode, so its time may be later than requested.
    """
    times, given = CASES[name]
    if "prior_data" in given:  # record 60 s of the teacher, in a run that barely learns
        shown = UR5 | TEACHER | {"dt": 0.02, "warmup_time": 60, "updates_per_second": 1}
        bag = run(
            folder / f"bag_{seed}",
            mode="lockstep",
            record=True,
            seed=1000 + seed,
            duration=60,
            **shown,
        )
        given = given | {"prior_data": [str(bag / "recording")]}
    scoring = {"duration": times[-1], "eval_interval": times[0], "eval_episodes": 30}
    output = run(folder / name / str(seed), seed=seed, **given | scoring)
    scores = np.loadtxt(output / "evaluations.csv", delimiter=",", skiprows=1, ndmin=2)
    return scores[: len(times), 1:]


def main() -> None:
    folder, figure = Path(sys.argv[1]).absolute(), Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(
        xlabel="robot time (s)", ylabel="deterministic return", title="fast_sac on ur5_reacher"
    )
    axes.grid(alpha=0.3)
    print("| Case | Median return, after so many seconds | Each seed's last |\n|---|---|---|")
    for name in sys.argv[2:] or CASES:
        curves = np.array([curve(folder, name, seed) for seed in SEEDS])
        times, returns = np.median(curves, 0).T
        medians = ", ".join(
            f"{mean:.4g} at {time:.0f}" for time, mean in zip(times, returns, strict=True)
        )
        print(
            f"| {name} | {medians} | {', '.join(f'{score:.4g}' for score in curves[:, -1, 1])} |",
            flush=True,
        )
        if name in DRAWN:
            axes.plot(times, returns, "o-", label=name)
            axes.fill_between(times, curves[..., 1].min(0), curves[..., 1].max(0), alpha=0.12)
            axes.legend(loc="lower right")
            figure.savefig(folder / "robot_time.png", dpi=110)


if __name__ == "__main__":
    main()
