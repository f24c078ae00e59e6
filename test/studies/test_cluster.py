"""Sweeps on a real Ray cluster of two nodes, all on loopback."""

import os
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from dt_rl_core.shipped import shipped
from study_rig import SMALL_STUDY, tables, write
from support import Process, assert_same_run, train, wait_for

RAY = Path(sys.executable).with_name("ray")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    """The address, and a function that starts a node. Each node has a disk of its own."""
    with ExitStack() as started:
        home = Path(started.enter_context(tempfile.TemporaryDirectory()))  # short, for sockets
        # Without these, Ray asks a cloud metadata address and DNS who it is.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        port = free_port()

        def node(name, *words):
            (disk := home / name).mkdir()
            own = ("--node-ip-address=127.0.0.1", "--num-cpus=1", "--object-store-memory=100000000")
            environment = os.environ | {"TMPDIR": str(disk)}
            process = Process(RAY, "start", "--block", *own, *words, cwd=disk, env=environment)
            started.callback(end, started.enter_context(process))
            process.says("will now block")
            return process, disk

        node("head", "--head", f"--port={port}", "--include-dashboard=false")
        yield f"127.0.0.1:{port}", *node("worker", f"--address=127.0.0.1:{port}")


def end(node):
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(node.popen.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_cluster_gives_the_same_results_though_a_node_is_lost(cluster, start, swept):
    address, worker, disk = cluster
    write(SMALL_STUDY)
    process = start("dt_rl", "sweep", "study.yaml", "output:=out", f"cluster:={address}")
    wait_for(lambda: any(disk.glob("*/run/episodes.csv")))
    end(worker)
    assert process.ends() == 0
    assert tables("out") == tables(swept)
    assert_same_run("out/dt=0.016/seed_1", swept / "dt=0.016/seed_1")

    # A run that was begun here goes on there, and takes its robot file along.
    robot = shipped("robots")["ur5"].read_text().replace("max_speed: 1.0", "max_speed: 0.5")
    given = {"env_steps": 1600, "batch_size": 100, "robot_file": write(robot, "arm.yaml")}
    write(f"experiment: ur5_ppo\nsettings: {given}")
    train("ur5_ppo", output="alone", **given)
    words = ("dt_rl", "sweep", "study.yaml", "output:=arm")
    assert start(*words, f"cluster:=127.0.0.1:{free_port()}").ends() == 2
    train("ur5_ppo", output="arm/all/seed_0", **given | {"env_steps": 800})
    Path("arm/all/seed_0/summary.json").unlink()
    assert start(*words, f"cluster:={address}").ends() == 0
    assert "resuming at 800" in Path("arm/all/seed_0.log").read_text()
    assert_same_run("arm/all/seed_0", "alone")
    assert start("dt_rl", "evaluate", "arm/all/seed_0", "episodes:=1").ends() == 0
