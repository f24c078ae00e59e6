"""Count false faults in half an hour of real-time SAC on a lagging, noisy, slowed-down arm.

None of these imperfections should cause a fault. Nothing resumes the run, so no more episodes
follow a false fault.
"""

import json
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import command, machine

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from robot_rig import stand_in

MINUTES = 30
ARM = {"lag": 0.03, "noise": 5e-4, "slider": 50, "interface": "velocity", "model": "ur5"}


def main() -> None:
    namespace = f"/lagging_{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        folder = Path(scratch, "run")
        words = command("ur5_sac", robot="external", driver_namespace=namespace, output=folder)
        with subprocess.Popen(stand_in(namespace, **ARM)) as arm:
            try:
                with subprocess.Popen(words, stderr=errors) as run:
                    try:
                        time.sleep(60 * MINUTES)
                    finally:
                        run.send_signal(signal.SIGINT)
            finally:
                arm.kill()
        errors.seek(0)
        log = errors.read()
        summary = json.loads((folder / "summary.json").read_text())
    print(f"{log}\n{machine()}\nthe arm: {ARM}")
    print(
        f"{log.count('the arm is stopped')} faults; {summary['episodes']} episodes, "
        f"and {summary['discarded_episodes']} discarded"
    )


if __name__ == "__main__":
    main()
