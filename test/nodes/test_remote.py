"""`learner_host` in real time, through OpenSSH on loopback."""

import os
import time

import pytest
import torch
from ssh_host import SSHD, ssh_host

from robot_rig import Probe
from support import rows, summary

if not SSHD:
    pytest.skip("OpenSSH's server is not installed", allow_module_level=True)


def test_the_arm_finishes_its_episode_waits_for_the_link_and_goes_on(
    start, node, namespace, examples
):
    words = "task:=reach:Reach", "algorithm:=fast_sac", "mode:=realtime", "duration:=8"
    words += "updates_per_second:=25", "learner_host:=lab", "output:=run", f"namespace:={namespace}"
    with ssh_host(".", delay=0.02) as (relay, path):
        run, probe = start("dt_rl", "train", *words, env=os.environ | {"PATH": path}), Probe(node)
        probe.until_operated(lambda: len(rows("run")) == 1)
        probe.get_moving(0.05)
        relay.cut(1e9)
        probe.until(lambda: "has dropped" in run.output and probe.health.get("robot") != "running")
        probe.until(lambda: not probe.speed and time.monotonic() > probe.commands[-1][0] + 0.3)
        assert probe.stays_still(1.5) and len(rows("run")) <= 2
        relay.cut(0)
        probe.until_operated(lambda: run.popen.poll() is not None)
    assert run.ends() == 0 and "is back" in run.output and summary("run")["updates"] > 100
    if not summary("run")["discarded_episodes"]:  # a busy machine may cause a real fault
        assert torch.load("run/checkpoint.pt")["learner"]["buffer"]["added"] == 200
