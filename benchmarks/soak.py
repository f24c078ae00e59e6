"""Train `panda_lift_camera` in real time for two hours, with a pause and a protective stop.

The table shows whether the memory of each process stays flat, beside the size of the frames in the
replay buffer. An argument gives another number of minutes.
"""

import json
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import psutil
from harness import command, machine

from dt_rl_agent.run.logs import read_rows
from dt_rl_core.timing import verdict_in_words

SAMPLES = 12
FRAME_BYTES, BUFFER_FRAMES = 48 * 48 * 3, 3600 / 0.08  # the experiment's camera, buffer_time and δt
# After this sample: (the driver's service that causes a fault, those that end it ten seconds later)
FAULTS = {
    4: ("dashboard_client/pause", ["dashboard_client/stop", "dashboard_client/play"]),
    8: (
        "inject/protective_stop",
        [f"dashboard_client/{step}" for step in ("stop", "unlock_protective_stop", "play")],
    ),
}


def call(service: str) -> None:
    subprocess.run([sys.executable, "-m", "dt_rl", "call", service], check=True)


def interrupt(namespace: str, fault: str, recovery: list[str]) -> None:
    call(f"{namespace}/simulated_driver/{fault}")
    time.sleep(10)
    for service in recovery:
        call(f"{namespace}/simulated_driver/{service}")
    time.sleep(3)  # the controller manager reports the controller's state only once a second
    call(f"{namespace}/resume")


def resident_mb(pid: int) -> dict[str, float]:
    """Return the resident memory of a run's launcher, of each node and of the learner.

    Pages of files are left out, because the kernel drops and reloads them at will.
    """
    sizes: dict[str, float] = {}
    for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
        words = process.cmdline()
        if "-m" in words:  # The learner is a fork of the agent node, with the same command line.
            module = words[words.index("-m") + 1]
            memory = process.memory_info()
            sizes["learner" if module in sizes else module] = (memory.rss - memory.shared) / 1e6
    return sizes


def main() -> None:
    seconds = 60 * float(sys.argv[1] if sys.argv[1:] else 120)
    namespace = f"/soak_{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        words = command("panda_lift_camera", namespace=namespace, output=folder, duration=seconds)
        with subprocess.Popen(words, stdout=sys.stderr) as run:
            try:
                while run.poll() is None and not (folder / "episodes.csv").exists():
                    time.sleep(1)
                start = time.monotonic()
                for sample in range(1, SAMPLES + 1):
                    time.sleep(max(0, start + seconds * sample / SAMPLES - time.monotonic()))
                    frames = min(sum(row.length + 1 for row in read_rows(folder)), BUFFER_FRAMES)
                    sizes = resident_mb(run.pid) | {"frames": frames * FRAME_BYTES / 1e6}
                    listed = ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())
                    print(
                        f"MB at minute {(time.monotonic() - start) / 60:.0f}: {listed}", flush=True
                    )
                    if sample in FAULTS:
                        interrupt(namespace, *FAULTS[sample])
            finally:
                run.send_signal(signal.SIGINT)
        summary = json.loads((folder / "summary.json").read_text())
        successes = [row.success for row in read_rows(folder)]
        print(f"\n{machine()}\n{(folder / 'events.csv').read_text()}")
    print(f"{len(successes)} episodes, and {summary['discarded_episodes']} discarded")
    print(f"success in the last 100 episodes: {fmean(successes[-100:]):.0%}")
    print(verdict_in_words(summary["timing"]))


if __name__ == "__main__":
    main()
