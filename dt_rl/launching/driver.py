"""Run ur_robot_driver's launch file for `robot:=driver`, and keep it up until the arm stops.

Launch signals all its processes at once, and a driver that exits first cuts the braking ramp short.
The driver therefore runs in a separate launch, which Ctrl-C does not reach.

Arguments: the seconds that the arm needs to stop, the namespace, and then the driver's launch
arguments as `name:=value`.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from dt_rl.launching.tied import tied
from dt_rl_core.errors import RunError
from dt_rl_core.process import StopRequest, run_main
from dt_rl_core.ros.profile import dds_profile

LAUNCH = [sys.executable, "-P", "-m", "dt_rl.launching.driver_launch", "ur_control.launch.py"]
PATIENCE = 15.0  # seconds; launch itself escalates to SIGTERM after 5, and SIGKILL after 10


def _run(early: StopRequest) -> int:
    stop = StopRequest((signal.SIGTERM,))  # sent when the run is over or the launcher has died
    if early.requested:
        return 0
    stopping_time, *arguments = sys.argv[1:]
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # the child unblocks it later
    # With shared memory, a `ros2` command that joins the graph can silence the driver for 0.33 s.
    with dds_profile(shared_memory=False):
        launch = subprocess.Popen(tied([*LAUNCH, *arguments], signal.SIGINT), process_group=0)
    try:
        while not stop.requested:
            if launch.poll() is not None:
                raise RunError(f"the driver's launch ended with status {launch.returncode}")
            time.sleep(0.05)
        time.sleep(float(stopping_time))
        launch.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            launch.wait(PATIENCE)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(launch.pid, signal.SIGKILL)
        launch.wait()
    return 0


if __name__ == "__main__":
    sys.exit(run_main(_run))
