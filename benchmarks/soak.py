"""Run real-time SAC on the simulated arm for half an hour, with a pause and a protective stop.

The output also shows whether the memory of each process stays constant.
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

MINUTES = 30
# minute: (driver service that causes the fault, recovery services called ten seconds later)
FAULTS = {
    10: ("dashboard_client/pause", ["dashboard_client/stop", "dashboard_client/play"]),
    20: (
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


def resident_mb(pid: int) -> dict[str, int]:
    sizes = {}
    for process in psutil.Process(pid).children(recursive=True):
        words = process.cmdline()
        name = words[words.index("-m") + 1] if "-m" in words else "helper"
        sizes[f"{name} {process.pid}"] = round(process.memory_info().rss / 1e6)
    return sizes


def main() -> None:
    namespace = f"/soak_{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as scratch:
        folder, start = Path(scratch, "run"), time.monotonic()
        with subprocess.Popen(command("ur5_sac", namespace=namespace, output=folder)) as run:
            try:
                for minute in range(5, MINUTES + 1, 5):
                    time.sleep(start + 60 * minute - time.monotonic())
                    print(f"\nMB at minute {minute}: {resident_mb(run.pid)}", flush=True)
                    if minute in FAULTS:
                        interrupt(namespace, *FAULTS[minute])
            finally:
                run.send_signal(signal.SIGINT)
        summary = json.loads((folder / "summary.json").read_text())
        returns = [row.episode_return for row in read_rows(folder)]
    print(f"\n{machine()}")
    print(f"{len(returns)} episodes, and {summary['discarded_episodes']} discarded")
    print(f"mean return: first 25 {fmean(returns[:25]):.0f}, last 25 {fmean(returns[-25:]):.0f}")


if __name__ == "__main__":
    main()
