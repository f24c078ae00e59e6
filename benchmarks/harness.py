"""What the benchmarks share: real `dt-rl train` runs, each in a scratch folder."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


def train(experiment: str, *, watch_memory: bool = False, **overrides: object) -> dict[str, Any]:
    """A run's summary.json; under `peak_mb`, if asked, each process's peak resident memory."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        folder = Path(scratch, "run")
        words = [f"{name}:={value}" for name, value in (overrides | {"output": folder}).items()]
        command = [sys.executable, "-m", "dt_rl", "train", experiment, *words]
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        peaks: dict[str, float] = {}
        while watch_memory and process.poll() is None:
            peaks |= _peaks(process)
            time.sleep(0.02)
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
        return json.loads((folder / "summary.json").read_text()) | {"peak_mb": peaks}


def _peaks(root: psutil.Process) -> dict[str, float]:
    """The kernel's own high-water marks, so that a spike between two looks still counts."""
    peaks = {}
    try:
        for process in [root, *root.children(recursive=True)]:
            words, status = process.cmdline(), Path(f"/proc/{process.pid}/status").read_text()
            peaks[words[words.index("-m") + 1]] = (
                int(status.split("VmHWM:")[1].split()[0]) * 1.024e-3
            )
    except (psutil.Error, OSError, ValueError, IndexError):
        pass  # a process is starting or ending
    return peaks
