"""How soon the simulated arm is stopped, under the example task, when a process dies or hangs.

The times are those at which a listener beside the driver hears the commands. Where ur_robot_driver
is installed, a last row has its controller manager on mock hardware, timed by its joint states. It
takes about 25 minutes.
"""

import os
import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median

from harness import machine
from sensor_msgs.msg import JointState

from dt_rl_core.ros.node import BaseNode

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from robot_rig import MODULES, Probe, has_driver, pushing_touch, real_driver
from support import ROOT, Process

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 20
REAL_DRIVER = ("robot:=external", "use_mock_hardware:=true")
Words = tuple[str, ...]
CASES = [
    *((number, victim) for number in (signal.SIGKILL, signal.SIGSTOP) for victim in MODULES),
    (signal.SIGKILL, "env and guard"),
    (signal.SIGINT, "the run"),
    (signal.SIGHUP, "the run"),
]


def trials(words: Words, number: signal.Signals, victim: str) -> list[tuple[float, float]]:
    """From one run: a single trial if the signal ends it, or else all of them."""
    shutil.copytree("pristine", "run", dirs_exist_ok=True)
    namespace, times = f"/stop_{secrets.token_hex(4)}", []
    with (
        Process(*words, f"namespace:={namespace}") as run,
        BaseNode("probe", ["--ros-args", "-r", f"__ns:={namespace}"]) as node,
    ):
        real = REAL_DRIVER[0] in words
        probe = Probe(node, "/joint_states", JointState) if real else Probe(node)
        for _ in range(TRIALS if number == signal.SIGSTOP else 1):
            probe.get_moving(0.49)
            named = [run.child(MODULES[name]) for name in victim.split() if name in MODULES]
            sends = [each.send_signal for each in named] or [run.signal_all]
            times.append(probe.watch_stop(lambda sends=sends: [send(number) for send in sends]))
            assert probe.stays_still(0.2)
            if number == signal.SIGSTOP:
                sends[0](signal.SIGCONT)
    return times


def row(words: Words, number: signal.Signals, victim: str) -> str:
    times: list[tuple[float, float]] = []
    with redirect_stdout(StringIO()):
        while len(times) < TRIALS:
            times += trials(words, number, victim)
    cells = (f"{median(each):.3f}, {max(each):.3f}" for each in zip(*times, strict=True))
    return f"| {number.name} | {victim} | {' | '.join(cells)} |"


def main() -> None:
    # The real driver's topics are global, so no robot must be within reach of them.
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "71"}
    os.environ.pop("ROS_STATIC_PEERS", None)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the runs would ignore it too
    signal.signal(signal.SIGINT, signal.default_int_handler)  # as the driver would, after `&`
    print(f"{machine()}\n\n| Signal | To | Braking starts: median, max s | Zero: median, max s |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with redirect_stdout(StringIO()):
            shutil.copy(ROOT / "examples/touch.py", ".")
            words = pushing_touch("run")
        shutil.copytree("run", "pristine")
        for number, victim in CASES:
            print(row(words, number, victim), flush=True)
        if has_driver():
            with redirect_stdout(StringIO()), real_driver("ur5"):
                last = row((*words, *REAL_DRIVER), signal.SIGKILL, "env (real controller manager)")
            print(last)


if __name__ == "__main__":
    main()
