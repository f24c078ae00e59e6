"""`dt-rl identify` through the nodes: on a driver, and from what a run recorded."""

from pathlib import Path

import pytest

from arms import arm, edited
from dt_rl.identify.command import identify
from robot_rig import Probe, stand_in
from support import NO_STOP, ROOT

UR5 = ROOT / "config/robots/ur5.yaml"
MODEL = {"delay": 0.04, "lag": 0.03, "gain": 1.1}


def test_it_asks_before_it_moves_from_an_odd_pose_and_a_pause_ends_it(start, node, namespace):
    pose = [1.8, *arm("ur5").home[1:]]
    start(*stand_in(namespace, pose=pose, gain=1.6, lag=0.15))
    probe = Probe(node, "forward_velocity_controller/commands")
    place = "robot:=external", f"driver_namespace:={namespace}", f"namespace:={namespace}"
    run = start("dt_rl", "identify", "robot_file:=ur5", "output:=out.yaml", *place)
    probe.until(lambda: "from its start pose" in run.output)
    assert probe.stays_still()
    probe.until_operated(lambda: probe.health.get("robot") == "running" and probe.speed > 0.05)
    probe.trigger("pause")
    assert run.ends() == 1 and "the motion was cut short" in run.output
    assert not Path("out.yaml").exists() and max(speed for _, speed in probe.commands) <= 0.25


@pytest.mark.no_motion
def test_lockstep_gives_the_file_of_direct(start):
    file = edited(UR5, model=MODEL)
    run = start("dt_rl", "identify", f"robot_file:={file}", "output:=nodes.yaml", "mode:=lockstep")
    identify({"robot_file": file, "output": "direct.yaml", "mode": "direct"}, NO_STOP)
    assert run.ends() == 0 and Path("nodes.yaml").read_text() == Path("direct.yaml").read_text()


@pytest.mark.parametrize(
    "mode", ["realtime", pytest.param("lockstep", marks=pytest.mark.no_motion)]
)
def test_a_runs_motion_is_fitted_from_its_folder_or_its_recording(start, node, namespace, mode):
    words = f"robot_file:={edited(UR5, model=MODEL)}", "duration:=12", "updates_per_second:=1"
    words += f"mode:={mode}", f"record:={mode == 'lockstep'}", f"namespace:={namespace}"
    run = start("dt_rl", "train", "ur5_fast_sac", "output:=run", "update:=torch", *words)
    Probe(node).until_operated(lambda: run.popen.poll() is not None)
    assert identify({"run": "run", "output": "out.yaml", "robot_file": "ur5"}, NO_STOP) == 0
    pan, _, elbow, *_ = arm("out.yaml").joint_models
    assert (pan.delay, pan.gain) == (0, 1)
    assert elbow.delay + elbow.lag == pytest.approx(0.07, abs=0.02)
    assert elbow.gain == pytest.approx(1.1, rel=0.05)
