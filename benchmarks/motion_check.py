"""Count false faults, and time the detection of real ones, on arms with random dynamics.

The clock is simulated, so the results do not depend on the machine.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from driven_arm import INTERFACES
from imperfect_arms import FAULTS, ImperfectArm, seconds_until_caught

ARMS = [(interface, seed) for interface in INTERFACES for seed in range(20)]


def is_sound(interface: str, seed: int) -> bool:
    try:
        ImperfectArm(interface, seed).exercise()
    except AssertionError:
        return False
    return True


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        failed = [arm for arm in ARMS if not is_sound(*arm)]
        print(f"{len(failed)} of {len(ARMS)} arms had a fault or crossed a limit {failed or ''}")
        print("\n| Joint | Steady: median, worst | Random: median, worst |\n|---|---|---|")
        for fault in FAULTS:
            cells = []
            for steady in (True, False):
                times = [seconds_until_caught(way, fault, seed, steady) for way, seed in ARMS]
                cells.append(f"{np.median(times):.2f}, {max(times):.2f}")
            print(f"| {fault} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
