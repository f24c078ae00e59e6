"""Sweeps on a real Ray cluster of two nodes, all on loopback."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from arms import URDFS, robot_file
from dt_rl.evaluate import evaluate
from dt_rl_core.settings.commands import EvaluationSettings
from study_rig import SMALL_STUDY, tables, write
from support import NO_STOP, PATIENCE, ROOT, Process, assert_same_run, train, wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    # Not tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as home, socket.socket() as deaf:
        # Without these Ray asks a cloud metadata address who it is, and tells its makers that
        # usage statistics are off.
        deaf.bind(("127.0.0.1", 0))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        monkeypatch.setenv("HOME", home)
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "http://{}:{}".format(*deaf.getsockname()))
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        monkeypatch.setenv("RAY_TMPDIR", home)
        # Ray's client proxy forks amid gRPC's threads, whose fork handlers then kill the child.
        monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")
        port, client_port = free_port(), free_port()
        words = (Path(sys.executable), ROOT / "test/ray_cluster.py", port, client_port)
        with Process(*words, cwd=home, stdin=subprocess.PIPE, bufsize=0) as nodes:
            nodes.says("the cluster is up")
            yield SimpleNamespace(
                address=f"127.0.0.1:{port}",
                from_outside=f"ray://127.0.0.1:{client_port}",
                workers_disk=Path(home, "worker"),
                lose_worker=lambda: nodes.popen.stdin.write(b"\n"),
            )
            nodes.popen.communicate(timeout=PATIENCE)


def test_a_cluster_gives_the_same_results_though_a_node_is_lost(cluster, start, swept):
    write(SMALL_STUDY)
    process = start("dt_rl", "sweep", "study.yaml", "output:=out", f"cluster:={cluster.address}")
    wait_for(lambda: any(cluster.workers_disk.glob("*/run/episodes.csv")) or process.popen.poll())
    cluster.lose_worker()
    assert process.ends() == 0
    assert tables("out") == tables(swept)
    assert_same_run("out/dt=0.016/seed_1", swept / "dt=0.016/seed_1")

    if " " in sys.executable:
        pytest.skip("Ray's ray:// server does not start from a path with a space")
    # A run that was begun here goes on there, and takes its robot file and URDF along.
    given = {"env_steps": 1600, "hidden_sizes": [8], "minibatch_size": 8, "eval_interval": 12}
    given |= {"robot_file": str(robot_file(URDFS["iiwa"]))}
    write(f"experiment: ur5_point\nsettings: {given}")
    train("ur5_point", output="alone", **given)
    words = ("dt_rl", "sweep", "study.yaml", "output:=arm")
    assert start(*words, f"cluster:=127.0.0.1:{free_port()}").ends() == 2
    train("ur5_point", output="arm/all/seed_0", **given | {"env_steps": 800})
    Path("arm/all/seed_0/summary.json").unlink()
    assert start(*words, f"cluster:={cluster.from_outside}").ends() == 0
    assert "resuming at 900" in Path("arm/all/seed_0.log").read_text()
    assert_same_run("arm/all/seed_0", "alone")
    for name in ("states/3.npz", "robot.urdf", "best/robot.urdf"):
        assert Path("arm/all/seed_0", name).stat().st_size == Path("alone", name).stat().st_size
    assert evaluate(Path("arm/all/seed_0/best"), EvaluationSettings(episodes=1), NO_STOP)[
        "mean_return"
    ]
