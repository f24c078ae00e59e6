"""What the benchmarks share: real `dt-rl train` runs, each in a scratch folder."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


@contextmanager
def busy(count: int) -> Iterator[None]:
    """For the block, that many processes spin."""
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for each in spinners:
            each.kill()
            each.wait()


def command(experiment: str | None, **overrides: object) -> list[str]:
    words = [f"{name}:={value}" for name, value in overrides.items()]
    return [sys.executable, "-m", "dt_rl", "train", *filter(None, [experiment]), *words]


def train(experiment: str, *, watch_memory: bool = False, **overrides: object) -> dict[str, Any]:
    """A run's summary.json, and under `exit_time` the seconds from that file to the run's exit.

    Under `peak_mb`, if asked, is each process's peak resident memory.
    """
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        folder = Path(scratch, "run")
        words = command(experiment, output=folder, **overrides)
        process = psutil.Popen(words, stdout=log, stderr=subprocess.STDOUT)
        peaks: dict[str, float] = {}
        while watch_memory and process.poll() is None:
            peaks |= _peaks(process)
            time.sleep(0.02)
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{log.read()}")
        summary = folder / "summary.json"
        measured = {"peak_mb": peaks, "exit_time": time.time() - summary.stat().st_mtime}
        return json.loads(summary.read_text()) | measured


def peak_mb(pid: int) -> float:
    """The kernel's own high-water mark, so that a spike between two looks still counts."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1.024e-3


def _peaks(root: psutil.Process) -> dict[str, float]:
    peaks = {}
    with suppress(psutil.Error, OSError, ValueError, IndexError):  # one is starting or ending
        for process in [root, *root.children(recursive=True)]:
            words = process.cmdline()
            peaks[words[words.index("-m") + 1]] = peak_mb(process.pid)
    return peaks
