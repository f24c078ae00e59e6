"""Helpers for the benchmarks, which start real `dt-rl train` runs in temporary folders."""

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
    """Keep `count` processes spinning on the CPU during the `with` block."""
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def command(experiment: str | None, **overrides: object) -> list[str]:
    words = [f"{name}:={value}" for name, value in overrides.items()]
    return [sys.executable, "-m", "dt_rl", "train", *filter(None, [experiment]), *words]


def train(experiment: str, *, watch_memory: bool = False, **overrides: object) -> dict[str, Any]:
    """Train one run, and return its summary.json with two more keys.

    `exit_time` is the seconds from writing that file to the run's exit. With `watch_memory`,
    `peak_mb` holds each process's peak resident memory.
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
    """Return a process's peak memory as the kernel records it, so no spike is missed."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1.024e-3


def _peaks(root: psutil.Process) -> dict[str, float]:
    peaks = {}
    # A process is starting or exiting.
    with suppress(psutil.Error, OSError, ValueError, IndexError):
        for process in [root, *root.children(recursive=True)]:
            words = process.cmdline()
            peaks[words[words.index("-m") + 1]] = peak_mb(process.pid)
    return peaks
