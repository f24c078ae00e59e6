"""Recordings, read with the MCAP project's own reader."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from dt_rl_agent.prior.read import read_episodes
from dt_rl_core.errors import RunError
from dt_rl_core.ros.bag import Recording
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from support import read_bag, rows, spec_of, wait_for


def assert_holds(folder, logged):
    bag, returns = read_bag(folder), Counter()
    for seen in bag["/observation"]:
        returns[seen.episode] += seen.reward
    assert logged and bag["/spec"][0].task == "reacher"
    assert [returns[row.episode] for row in logged] == [row.episode_return for row in logged]
    episodes = [(each.episode, each.episode_return, each.length) for each in bag["/episode"]]
    assert episodes == [(row.episode, row.episode_return, row.length) for row in logged]
    assert len(bag["/action"]) == sum(row.length for row in logged)
    assert len(bag["/action"][0].values) == 2


def test_rewards_add_up_to_the_episode_log_in_each_mode_and_after_a_resume(start):
    first = start("dt_rl", "train", "reacher_ppo", "output:=run", "record:=true", "env_steps:=6000")
    assert first.ends() == 0
    assert start("dt_rl", "train", "resume:=run", "mode:=realtime", "env_steps:=7000").ends() == 0
    assert_holds("run/recording", rows("run")[:5])
    assert_holds("run/recording_1", rows("run")[5:])
    ((_, episodes),), _ = read_episodes(next(Path("run/recording").glob("*.mcap")), lambda: None)
    assert len(episodes) == 5, "a bare .mcap file is a bag too"


def test_a_killed_agent_leaves_a_closed_bag(start):
    process = start("dt_rl", "train", "reacher_ppo", "output:=run", "record:=true")
    wait_for(lambda: len(rows("run")) > 10)
    process.child("dt_rl_agent.node").kill()
    assert process.ends() == 1
    assert "the agent process was killed by SIGKILL" in process.output
    metadata = Path("run/recording/metadata.yaml")
    wait_for(lambda: metadata.exists() and metadata.stat().st_size)
    described = yaml.safe_load(metadata.read_text())["rosbag2_bagfile_information"]
    assert described["storage_identifier"] == "mcap"
    assert described["message_count"] == sum(map(len, read_bag("run/recording").values())) > 300


def test_a_bases_motion_has_names_and_is_not_on_a_drivers_topic():
    settings = {"mode": "lockstep", "task": "goal", "dt": 0.1, "env_period": 0.1}
    axes = load_robot(validate(settings)).axes
    recording = Recording(Path(), replace(spec_of(1, 1), settings=settings, axes=axes), "")
    recording.add_motion(np.array([[0.0, 1, 2, np.pi / 2, 0.4, 0.2, 0.5, 0.3]]))
    recording.close()
    bag = read_bag("recording")
    assert "/joint_states" not in bag
    (state,), (command,) = bag["/recorded_joint_states"], bag["/commands"]
    assert state.name == ["x", "y", "yaw"] and state.position == pytest.approx([1, 2, np.pi / 2])
    assert state.velocity == pytest.approx([0, 0.4, 0.2])
    assert dict(zip(command.name, command.velocity, strict=True)) == {"forward": 0.5, "turn": 0.3}


def test_a_folder_that_cannot_be_written_is_named():
    Path("file").touch()
    with pytest.raises(RunError, match=r"cannot record to file/recording: .*Not a directory"):
        Recording(Path("file"), replace(spec_of(1, 1), settings={"mode": "lockstep"}), "")
