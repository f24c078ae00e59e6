"""Train the manipulation experiments on five seeds, and print the success of each final policy.

Success is over 50 deterministic episodes. The arguments are a folder and, optionally, the names of
cases. The results are kept in the folder, so the benchmark can continue after an interruption. All
cases together take an hour.
"""

import json
import sys
from contextlib import closing
from pathlib import Path
from statistics import fmean, median
from types import SimpleNamespace

from robot_time import EXAMPLES, SEEDS, run

from dt_rl_agent.rollout import Player
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.policy import load_actor, load_run
from dt_rl_core.records import Frames, Observation
from dt_rl_env.loading import make_cycle
from dt_rl_env.task_settings import for_task

EPISODES = 50
ONLY_IMITATION = {"duration": 80, "imitation": 1000, "imitation_time": 1e6}
LOOK = {"algorithm": "fast_sac", "dt": 0.08, "duration": 200}
CASES = {
    "lift": {"experiment": "panda_lift"},
    "lift_40ms": {"experiment": "panda_lift", "dt": 0.04},
    "lift_160ms": {"experiment": "panda_lift", "dt": 0.16},
    "push": {"experiment": "ur5_push"},
    "insert": {"experiment": "ur5_insert"},
    "insert_imitation": {"experiment": "ur5_insert"} | ONLY_IMITATION,
    "point": {"experiment": "ur5_point_fast_sac", "duration": 120},
    "lift_camera": {"experiment": "panda_lift_camera"},
    "look": {"experiment": None, "task": "look:Look", "robot_file": "panda"} | LOOK,
}
SEEING = ("lift_camera", "look")


def blanked(observation: Observation) -> Observation:
    return observation._replace(frames=Frames(0 * observation.pixels))


def score(folder: Path) -> dict[str, float]:
    """Return the success of a run's teacher and of its policy, and the policy's peak force."""
    settings, checkpoint = load_run(folder)
    actor, reports = load_actor(settings, checkpoint), []
    player = Player(lambda observation: actor.deterministic(actor.inputs(observation)), 0, EPISODES)
    with closing(make_cycle(for_task(settings))) as cycle:
        cycle.report_to(reports.append)
        player.run(cycle, SimpleNamespace(requested=False))
        played = len(reports)
        blind = Player(lambda seen: actor.deterministic(actor.inputs(blanked(seen))), 0, EPISODES)
        if cycle.spec.images:
            blind.run(cycle, SimpleNamespace(requested=False))
    return {
        "teacher": fmean(
            row.success for row in read_rows(folder) if row.time <= settings.warmup_time
        ),
        "policy": player.successes / EPISODES,
        "force": max(report.forces[:, 1].max(initial=0) for report in reports[:played]),
        "blind": (blind.successes or 0) / EPISODES,
    }


def main() -> None:
    sys.path.append(str(EXAMPLES))
    print("| Case | The teacher | The policy: median, and each seed | Peak force (N) | Blanked |")
    print("|---|---|---|---|---|")
    for name in sys.argv[2:] or CASES:
        scores = []
        for seed in SEEDS:
            folder = Path(sys.argv[1], name, str(seed)).absolute()
            if not (kept := folder / "score.json").exists():
                kept.write_text(json.dumps(score(run(folder, seed=seed, **CASES[name]))))
            scores.append(json.loads(kept.read_text()))
        teacher, policy, force = (
            [each[key] for each in scores] for key in ("teacher", "policy", "force")
        )
        blind = f"{median(each['blind'] for each in scores):.0%}" if name in SEEING else ""
        seeds = ", ".join(f"{100 * share:.0f}" for share in policy)
        shares = f"{median(teacher):.0%} | {median(policy):.0%} ({seeds})"
        print(
            f"| {name} | {shares} | {max(force):.0f} | {blind} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
