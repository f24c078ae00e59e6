"""Measure how soon the simulated arm stops when a process dies or hangs in the example task.

Times are measured by a subscriber to the driver's command topic. The options are `--trials`,
`--interfaces` and `--busy`; five trials on one interface take about five minutes.
"""

import argparse
import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median

from harness import busy, machine

from dt_rl_core.ros.node import GraphNode

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from arms import arm, ur5_on
from robot_rig import MODULES, Probe, SetpointProbe, pushing_touch
from support import ROOT, Process

Words = tuple[str, ...]
CASES = [
    *((number, victim) for number in (signal.SIGKILL, signal.SIGSTOP) for victim in MODULES),
    (signal.SIGKILL, "env and guard"),
    (signal.SIGINT, "the run"),
    (signal.SIGHUP, "the run"),
]


def trials(
    words: Words, number: signal.Signals, victim: str, count: int
) -> list[tuple[float, float, float]]:
    """Start one run and time its stops: `count` trials for SIGSTOP, one for a fatal signal."""
    shutil.copytree("pristine", "run", dirs_exist_ok=True)
    namespace, times, robot = f"/stop_{secrets.token_hex(4)}", [], arm("arm.yaml")
    with (
        Process(*words, f"namespace:={namespace}") as run,
        GraphNode("probe", ["--ros-args", "-r", f"__ns:={namespace}"]) as node,
    ):
        probe = SetpointProbe(node, robot) if robot.takes_positions else Probe(node)
        for _ in range(count if number == signal.SIGSTOP else 1):
            probe.get_moving(0.499)
            named = [run.child(MODULES[name]) for name in victim.split() if name in MODULES]
            sends = [process.send_signal for process in named] or [run.signal_all]
            stop = probe.watch_stop(lambda sends=sends: [send(number) for send in sends])
            assert probe.stays_still(0.2)
            times.append((*stop, getattr(probe, "jump", 0.0)))
            if number == signal.SIGSTOP:
                sends[0](signal.SIGCONT)
    return times


def row(words: Words, number: signal.Signals, victim: str, count: int) -> str:
    times: list[tuple[float, float, float]] = []
    with redirect_stdout(StringIO()):
        while len(times) < count:
            times += trials(words, number, victim, count)
    *stops, jumps = zip(*times, strict=True)
    cells = (f"{median(durations):.3f}, {max(durations):.3f}" for durations in stops)
    return f"{number.name} | {victim} | {' | '.join(cells)} | {max(jumps):.4f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--interfaces", nargs="+", default=["velocity", "position", "trajectory"])
    parser.add_argument("--busy", type=int, default=0, help="processes that spin meanwhile")
    options = parser.parse_args()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the runs would ignore it too
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(
        f"{machine()}\n\n| Interface | Signal | To | Braking: median, max s | At rest | Jump, rad |"
    )
    print("|---" * 6 + "|")
    for interface in options.interfaces:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            with redirect_stdout(StringIO()):
                shutil.copy(ROOT / "examples/touch.py", ".")
                words = pushing_touch("run", robot_file=ur5_on(interface))
            shutil.copytree("run", "pristine")
            for number, victim in CASES:
                # Without env and guard, only a velocity controller gets commands to time.
                if interface == "velocity" or victim != "env and guard":
                    with busy(options.busy):
                        print(
                            f"| {interface} | {row(words, number, victim, options.trials)}",
                            flush=True,
                        )


if __name__ == "__main__":
    main()
