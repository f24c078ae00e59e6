"""Check `dt-rl choose-dt` against full sweeps with other seeds, on pairs of task and hidden arm.

Each hidden arm is identified, and `choose-dt` gets only the fitted model. The sweep trains on the
hidden arm itself. A loss is the share of the gain, from an untrained policy to the sweep's best δt,
that another δt gives up. The arguments are a folder and, optionally, the names of pairs. The runs
are kept in the folder, so the benchmark can continue after an interruption.
"""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from unittest.mock import patch

import yaml
from choice_tasks import SpringyServo
from robot_time import EXAMPLES

from dt_rl.choose_dt.command import choose_dt
from dt_rl.identify.command import identify
from dt_rl.studies.runs import DETERMINISTIC, scores_of
from dt_rl.studies.study import expand, run_folder
from dt_rl.studies.study_file import StudyFile
from dt_rl.studies.sweep import finish_runs
from dt_rl_core.files import shipped
from dt_rl_core.settings.commands import SweepSettings

SWEEP_SEEDS, USUAL, MIN_DT = list(range(1000, 1005)), 0.04, 0.01
GO_ON = SimpleNamespace(requested=False)
AGILE = {"max_acceleration": 10, "stop_acceleration": 15}
ARMS = {
    "quick": AGILE | {"model": {"delay": 0.004, "lag": 0.006, "noise": 0.0001}},
    "usual": {"model": {"delay": 0.02, "lag": 0.03, "noise": 0.0002}},
    "slow": {"model": {"delay": 0.1, "lag": 0.1, "gain": 1.5}},
    "loose": {"model": {"delay": 0.05, "lag": 0.02, "gain": 0.8, "play": 0.02, "noise": 0.001}},
    "springy": AGILE | {"model": {"delay": 0.02}},
}
FAST_SAC = {"algorithm": "fast_sac", "duration": 40}
PPO = {"algorithm": "ppo", "duration": 300}
PAIRS = {
    "chase_quick": ("quick", {"task": "choice_tasks:Chase"} | FAST_SAC),
    "chase_springy": ("springy", {"task": "choice_tasks:Chase"} | FAST_SAC),
    "reach_usual": ("usual", {"task": "reach:Reach"} | FAST_SAC),
    "reach_slow": ("slow", {"task": "reach:Reach"} | FAST_SAC),
    "find_loose": ("loose", {"task": "choice_tasks:Find"} | PPO),
    "find_usual": ("usual", {"task": "choice_tasks:Find"} | PPO | {"duration": 150}),
}


def check(folder: Path, arm: str, settings: dict) -> tuple[dict, dict[float, float]]:
    """Return the result of `choose-dt`, and the sweep's mean return at each δt."""
    folder.mkdir(parents=True, exist_ok=True)
    hidden, fitted = folder / "hidden.yaml", folder / "fitted.yaml"
    hidden.write_text(
        yaml.safe_dump(yaml.safe_load(shipped("robots")["ur5"].read_bytes()) | ARMS[arm])
    )
    as_it_is = (
        patch("dt_rl_env.robots.arm.sim.Servo", SpringyServo) if arm == "springy" else nullcontext()
    )
    with as_it_is:
        if not fitted.exists():
            identify({"robot_file": hidden, "output": fitted, "mode": "direct"}, GO_ON)
    own = {"robot_file": fitted, "output": folder / "choice", "min_dt": MIN_DT}
    choice = choose_dt([], settings | own, GO_ON)
    grid = {"dt": [row["dt"] for row in choice["candidates"]]}
    file = StudyFile(
        Path("sweep"), "", SWEEP_SEEDS, settings | {"robot_file": hidden}, grid, {}, {}
    )
    with as_it_is:
        finish_runs(study := expand(file, []), folder / "sweep", SweepSettings(), GO_ON)
    return choice, {
        condition.settings.dt: fmean(
            scores_of(run_folder(folder / "sweep", condition.name, seed))[DETERMINISTIC]
            for seed in SWEEP_SEEDS
        )
        for condition in study.conditions
    }


def main() -> None:
    sys.path.append(str(EXAMPLES))
    print("| Pair | Best δt | Advice | As good | Its loss | Loss at 40 ms |\n" + "|---" * 6 + "|")
    losses = []
    for name in sys.argv[2:] or PAIRS:
        with redirect_stdout(sys.stderr):
            choice, means = check(Path(sys.argv[1], name).absolute(), *PAIRS[name])
        best = max(means, key=means.get)
        gain = means[best] - choice["untrained_return"]
        losses.append([(means[best] - means[dt]) / gain for dt in (choice["dt"], USUAL)])
        advice = f"{1000 * choice['dt']:g}{'' if choice['conclusive'] else ' (cannot tell)'}"
        span = " to ".join(f"{1000 * dt:g}" for dt in sorted(set(choice["range"])))
        shares = " | ".join(f"{loss:.1%}" for loss in losses[-1])
        print(f"| {name} | {1000 * best:g} | {advice} | {span} | {shares} |", flush=True)
    print("| mean | | | | {:.1%} | {:.1%} |".format(*map(fmean, zip(*losses, strict=True))))


if __name__ == "__main__":
    main()
