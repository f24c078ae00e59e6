"""Measure the peak force of a press under `max_force`, by the contact's stiffness and the speed.

A UR5 with 30 ms of lag presses on an ideal spring. The clock is simulated.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from pressing import PressingArm, pressing_file

from driven_arm import INTERFACES

STIFFNESSES, SPEEDS = (1, 10, 30, 100), (1, 2, 5, 10, 20)  # kN/m, and cm/s


def peak(stiffness: float, speed: float) -> float:
    """Return the highest force of any interface, wherever between two ticks the contact begins."""
    peaks = []
    for interface in INTERFACES:
        for share in (0, 0.25, 0.5, 0.75):
            rig = PressingArm(pressing_file(interface), stiffness, speed * (0.4 + share / 125))
            rig.move([0, 0, -speed], 2 + 40 / stiffness / speed)
            peaks.append(rig.peak)
    return max(peaks)


def main() -> None:
    print(f"| Peak N, with max_force 40 | {' | '.join(f'{speed} cm/s' for speed in SPEEDS)} |")
    print("|---" * (1 + len(SPEEDS)) + "|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for stiffness in STIFFNESSES:
            peaks = (f"{peak(1000 * stiffness, speed / 100):.0f}" for speed in SPEEDS)
            print(f"| {stiffness} kN/m | {' | '.join(peaks)} |", flush=True)


if __name__ == "__main__":
    main()
