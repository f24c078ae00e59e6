"""Cameras and images over DDS: a camera's topic, lockstep, a recording, and real time."""

import time
from array import array
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image as Picture
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from dt_rl_agent.run.policy import export
from dt_rl_core.ros.messages import stamped
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.ros.arm.topics import ArmTopics
from robot_rig import Probe
from support import PATIENCE, prior, rows, summary, train

SMALL = {"hidden_sizes": "[16]", "minibatch_size": 8, "updates_per_second": 5, "teacher_noise": 0}
WORDS = [f"{name}:={value}" for name, value in SMALL.items()]


@pytest.mark.no_motion
@pytest.mark.parametrize(("kind", "qos"), [(Image, qos_profile_sensor_data), (CompressedImage, 5)])
def test_either_kind_of_camera_is_found_and_a_wrong_frame_is_named(node, kind, qos):
    place = {"mode": "realtime", "robot": "external", "driver_namespace": node.get_namespace()}
    topics = ArmTopics(node, load_robot(validate({"task": "lift_camera"} | place)))
    topics.use_cameras()
    publish = node.create_publisher(kind, "wrist/image_raw", qos).publish
    picture = Picture.new("RGB", (640, 480), (10, 200, 30))
    picture.save(png := BytesIO(), "PNG")
    message = CompressedImage(format="png", data=array("B", png.getvalue()))
    if kind is Image:
        layout = {"height": 480, "width": 640, "step": 1920, "encoding": "rgb8"}
        message = Image(data=array("B", picture.tobytes()), **layout)

    def until(condition):
        assert node.spin_for(
            PATIENCE, lambda: topics.survey() or publish(stamped(message)) or condition()
        )

    until(lambda: topics.robot.state().images["wrist"].any())
    assert topics.robot.state().images["wrist"].tolist() == [[[10, 200, 30]] * 48] * 48
    message.data = message.data[:50]
    until(
        lambda: (
            "wrist/image_raw cannot be used" in " ".join(topics.robot.problems(time.monotonic()))
        )
    )


@pytest.mark.no_motion
def test_lockstep_equals_direct_and_its_recording_has_the_frames(start, namespace):
    own = (
        "mode:=lockstep",
        "duration:=3",
        "record:=true",
        "output:=nodes",
        f"namespace:={namespace}",
    )
    run = start("dt_rl", "train", "panda_lift_camera", *own, *WORDS)
    train("panda_lift_camera", output="direct", duration=3, **SMALL)
    assert run.ends() == 0 and rows("nodes") == rows("direct")
    policies = (
        torch.load(f"{run}/checkpoint.pt")["policy"]["weights"] for run in ("nodes", "direct")
    )
    assert torch.equal(*policies)
    from_bag, from_run = (
        prior("panda_lift_camera", prior_data=data) for data in ("nodes/recording", "direct")
    )
    assert len(from_bag.frames) > 30 and np.array_equal(from_bag.frames, from_run.frames)


def test_a_real_time_run_reports_its_frames_age_resumes_and_deploys(start, node):
    place, probe = f"namespace:={node.get_namespace()}", Probe(node)
    run = start("dt_rl", "train", "panda_lift_camera", "output:=run", place, *WORDS)
    probe.until_operated(lambda: len(rows("run")) == 2)
    run.signal_all(9)  # so the episodes are only in their own files
    logged = len(rows("run"))
    assert [row.success for row in rows("run")[:2]] == [True, True]
    train(None, resume="run", duration=rows("run")[-1].time + 1)
    assert len(rows("run")) == logged + 1 and 0 < summary("run")["timing"]["frame_age_p50"] < 0.1
    cycles = torch.load("run/checkpoint.pt")["learner"]["buffer"]["added"]
    assert cycles == sum(row.length for row in rows("run"))
    deployed = start("dt_rl", "deploy", export(Path("run")), "episodes:=1", "mode:=lockstep")
    assert deployed.ends() == 0 and "over 1 episodes" in deployed.output
