"""DDS as users have it, with no range set, in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import summary

ISOLATED = ("--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def test_a_real_time_run_on_the_arm_finds_its_nodes(start):
    unshare = shutil.which("unshare")
    if not unshare or subprocess.run([unshare, *ISOLATED, "true"], check=False).returncode:
        pytest.skip("a network namespace cannot be made here")
    variables = {k: v for k, v in os.environ.items() if k != "ROS_AUTOMATIC_DISCOVERY_RANGE"}
    words = ("-m", "dt_rl", "train", "ur5_point", "duration:=3", "output:=run")
    assert start(Path(unshare), *ISOLATED, sys.executable, *words, env=variables).ends() == 0
    assert summary("run")["timing"]["cycles"] >= 75
