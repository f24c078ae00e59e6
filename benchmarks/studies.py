"""Time a sweep on one core and on two, and a report on 1,000 full-length runs."""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from harness import machine

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from study_rig import lay_out, load, write

SWEPT = "experiment: reacher_ppo\nseeds: 6\nsettings: {env_steps: 1e6}"
REPORTED = """\
experiment: reacher_ppo
seeds: 50
grid: {dt: [0.004, 0.008, 0.016, 0.032, 0.064], dt_rule: [aware, baseline, scaled, batch_only]}
"""
EPISODES = 8334  # in 10 million env steps


def seconds(*words: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "dt_rl", *words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # Training these would take days, so their returns are random numbers.
        random = np.random.default_rng(0)
        output = lay_out(load(REPORTED), lambda *_: random.normal(size=EPISODES).tolist())
        duration = seconds("report", str(output))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1.024e-3
        print(f"a report over 1,000 runs: {duration:.1f} s, {peak:.0f} MB", flush=True)
        study = write(SWEPT)
        seconds("sweep", study, "seeds:=1", "env_steps:=2e4")  # compile before measuring
        one, two = (seconds("sweep", study, f"workers:={n}", f"output:={n}") for n in (1, 2))
        print(f"a sweep: {one:.1f} s with one worker, {two:.1f} s with two: {two / one:.2f}")


if __name__ == "__main__":
    main()
