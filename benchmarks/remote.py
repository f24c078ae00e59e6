"""Train `panda_lift_camera` in real time, with the learner here and then behind a bad ssh link.

The link goes to an sshd on loopback. It delays every byte by 50 ms each way, and is cut ten times,
for 2 s each. The argument is "here" or "remote", to run only one of the two.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import torch
from harness import command, machine

from dt_rl.evaluate import evaluate
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.summary import read_summary
from dt_rl_core.settings.commands import EvaluationSettings

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from ssh_host import ssh_host

DELAY, CUTS, OUTAGE, CUT_EVERY = 0.05, 10, 2.0, 16.0  # the last is in seconds of robot time


def train(scratch: str, is_remote: bool) -> str:
    """Return a row of the table."""
    run, log = Path(scratch, "run"), Path(scratch, "log")
    words = command("panda_lift_camera", output=run, **{"learner_host": "lab"} if is_remote else {})
    with ssh_host(scratch, DELAY) as (relay, path), log.open("w") as output:
        process = subprocess.Popen(
            words, stdout=output, stderr=output, env=os.environ | {"PATH": path}
        )
        cuts = 0
        while process.poll() is None:
            time.sleep(0.7)
            done = (
                [row.time for row in read_rows(run)][-1:] if (run / "episodes.csv").exists() else []
            )
            if is_remote and cuts < CUTS and done and done[0] > (cuts + 1) * CUT_EVERY:
                time.sleep(0.35 * cuts)  # so that the cuts fall in resets and in episodes
                relay.cut(OUTAGE)
                cuts += 1
    if process.returncode:
        sys.exit(log.read_text())
    summary, stop = read_summary(run), SimpleNamespace(requested=False)
    learned = torch.load(run / "checkpoint.pt")["learner"]["buffer"]["added"]
    success = evaluate(run, EvaluationSettings(episodes=50), stop)["success_rate"]
    timing, played = summary["timing"], sum(row.length for row in read_rows(run))
    cells = [
        log.read_text().count("has dropped"),
        timing["held_dt"],
        f"{timing['late_fraction']:.2%}",
    ]
    cells += [
        f"{learned} of {played}",
        summary["discarded_episodes"],
        summary["updates"],
        f"{success:.0%}",
    ]
    return " | ".join(map(str, cells))


def main() -> None:
    print(
        f"{machine()}\n\n| Learner | Drops | `held_dt` | Late | Cycles learned | "
        "Discarded episodes | Updates | Success |"
    )
    print("|---" * 8 + "|")
    for place in sys.argv[1:] or ("here", "remote"):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {place} | {train(scratch, place == 'remote')} |", flush=True)


if __name__ == "__main__":
    main()
