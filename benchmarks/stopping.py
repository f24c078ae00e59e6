"""How soon the simulated arm is stopped from full speed, when a process dies or hangs.

The times are those at which a listener beside the driver hears the commands. It takes about a
quarter of an hour.
"""

import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median

from harness import machine

from dt_rl_core.ros.graph import running_node

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from robot_rig import MODULES, Probe, pushing_run
from support import Process

TRIALS = 20
CASES = [
    *((number, victim) for number in (signal.SIGKILL, signal.SIGSTOP) for victim in MODULES),
    (signal.SIGINT, "the run"),
    (signal.SIGHUP, "the run"),
]


def trials(
    words: tuple[str, ...], number: signal.Signals, victim: str
) -> list[tuple[float, float]]:
    """From one run: a single trial if the signal ends it, or else all of them."""
    shutil.copytree("pristine", "run", dirs_exist_ok=True)
    namespace, times = f"/stop_{secrets.token_hex(4)}", []
    with (
        Process(*words, f"namespace:={namespace}") as run,
        running_node("probe", ["--ros-args", "-r", f"__ns:={namespace}"]) as spinner,
    ):
        probe = Probe(spinner)
        for _ in range(TRIALS if number == signal.SIGSTOP else 1):
            probe.get_moving()
            send = run.child(MODULES[victim]).send_signal if victim in MODULES else run.signal_all
            times.append(probe.watch_stop(partial(send, number)))
            assert probe.stays_still(0.2)
            if number == signal.SIGSTOP:
                send(signal.SIGCONT)
    return times


def main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the runs would ignore it too
    print(f"{machine()}\n\n| Signal | To | Braking starts: median, max s | Zero: median, max s |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with redirect_stdout(StringIO()):
            words = pushing_run("run")
        shutil.copytree("run", "pristine")
        for number, victim in CASES:
            times: list[tuple[float, float]] = []
            with redirect_stdout(StringIO()):
                while len(times) < TRIALS:
                    times += trials(words, number, victim)
            cells = (f"{median(each):.3f}, {max(each):.3f}" for each in zip(*times, strict=True))
            print(f"| {number.name} | {victim} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
