"""Real nodes in real time. The tests count and order; none depends on this machine's speed."""

import itertools
import multiprocessing
import os
import random
import shutil
import signal
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock

from dt_rl_agent import learner_process, learner_watch
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_agent.run.real_time import read_record
from dt_rl_core.errors import RunError
from dt_rl_core.records import Action
from dt_rl_core.ros import messages, wire
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.settings.validation import validate
from dt_rl_env.loading import make_cycle
from dt_rl_msgs import msg
from support import (
    NO_STOP,
    PATIENCE,
    ROOT,
    listen,
    rows,
    run_node,
    spec_of,
    summary,
    train,
    wait_for,
)

LIVE = ("mode:=realtime", "dt:=0.1")
COARSE = "env_period:=0.1"  # 24 cycles an episode
QUICK = (*LIVE, COARSE, "real_time_factor:=10", "base_dt:=0.1")


def health(heard, namespace):
    """The env's latest figures on /diagnostics."""
    ours = [each.status[0] for each in heard if each.status[0].name == f"{namespace}/env"]
    return {pair.key: pair.value for pair in ours[-1].values} if ours else {}


def test_a_learner_learns_in_its_own_process(start):
    sizes = ("minibatch_size:=8", "hidden_sizes:=[8]", "warmup_time:=1")
    process = start(
        "dt_rl", "train", "reacher_sac", *QUICK, *sizes, "env_steps:=120", "output:=run"
    )
    assert process.ends() == 0
    result = summary("run")
    assert 0 < result["updates"] <= result["agent_steps"]
    assert result["update_ratio"] == result["updates"] / result["agent_steps"]
    assert result["timing"]["cycles"] == result["agent_steps"] + result["timing"]["skipped_cycles"]
    assert load_checkpoint(Path("run")).real_time.cycles == result["agent_steps"]
    assert "cycles were late" in process.output
    assert Path("run/timing.png").exists()


def test_new_weights_reach_the_acting_side(start):
    sizes = ("batch_size:=24", "minibatch_size:=24", "checkpoint_interval:=0")
    start("dt_rl", "train", "reacher_ppo", *QUICK, *sizes, "output:=run")
    wait_for(lambda: rows("run"))

    def acted_with_new_weights():
        record = load_checkpoint(Path("run")).real_time
        # With the first weights all along, the summed age would be 24 · (0 + 1 + …).
        return record.updates > 3 and record.age < 6 * record.updates * (record.updates - 1)

    wait_for(acted_with_new_weights)


def test_a_learner_slowed_to_5_dt_an_update_delays_no_action(start, start_node, node, namespace):
    """The test is the clock, and moves it on as soon as each action is out."""
    shared = (*LIVE, "use_sim_time:=true")
    clock_topic = ("-r", f"/clock:={namespace}/clock")
    clock = node.create_publisher(Clock, "clock", 10)
    seen, sent = (
        listen(node, msg.Observation, "observation"),
        listen(node, msg.Action, "action"),
    )
    env = start_node("env", *shared, COARSE, ros=clock_topic)
    env.says("waiting for /clock")
    own = (
        "algorithm:=sac",
        "minibatch_size:=2",
        "hidden_sizes:=[4]",
        "env_steps:=96",
        "output:=run",
    )
    words = [word for override in (*shared, *own) for word in ("-p", override)]
    place = ("--ros-args", "-r", f"__ns:={namespace}")
    agent = start("slow_agent", *place, *words, env=os.environ | {"PYTHONPATH": str(ROOT / "test")})
    agent.says("update: ")
    ticks = itertools.count(1)
    while len(seen) < 100:
        before, message = len(seen), Clock()
        message.clock.sec, message.clock.nanosec = divmod(next(ticks) * 100_000_000, 10**9)
        clock.publish(message)
        running = seen and not seen[-1].status
        if node.spin_for(PATIENCE if running else 0.3, lambda n=before: len(seen) > n):
            answered = sum(not each.status for each in seen)
            assert node.spin_for(PATIENCE, lambda n=answered: len(sent) == n)
    assert (agent.ends(), env.ends()) == (0, 0)
    assert [action.step for action in sent] == list(range(24)) * 4
    result = summary("run")
    assert 0 < result["updates"] < 96 / 2, "the actions did not wait for the updates"
    assert (result["timing"]["cycles"], result["timing"]["skipped_ticks"]) == (96, 0)
    assert load_checkpoint(Path("run")).learner["buffer"]["added"] == 96


def test_a_paused_agent_gives_held_dt_false(start, node, namespace):
    seen, heard = (
        listen(node, msg.Observation, "observation"),
        listen(node, DiagnosticArray, "/diagnostics"),
    )
    words = ("reacher_ppo", "mode:=realtime", "dt:=0.04", "env_steps:=2400")
    process = start("dt_rl", "train", *words, f"namespace:={namespace}", "output:=run")
    assert node.spin_for(PATIENCE, lambda: seen)
    agent = process.child("dt_rl_agent.node")
    agent.suspend()
    assert node.spin_for(PATIENCE, lambda: seen[-1].step - seen[-1].action_step > 12)
    agent.resume()
    assert node.spin_for(PATIENCE, lambda: health(heard, namespace).get("held_dt") == "false")
    assert process.ends() == 0
    timing = summary("run")["timing"]
    assert timing["held_dt"] is False
    assert timing["late_cycles"] >= 12
    assert "δt WAS NOT HELD" in process.output
    assert summary("run")["env_steps"] == 2400


def test_a_stale_foreign_or_malformed_action_is_dropped_and_counted(start_node, node, namespace):
    heard = listen(node, DiagnosticArray, "/diagnostics")
    start_node("env", *LIVE)
    stranger = node.create_publisher(msg.Action, "action", messages.EVERY_CYCLE)
    client = EnvClient(node, 0.1, NO_STOP)
    client.connect()
    seen, push = client.start(5, 0), np.ones(2, np.float32)
    stranger.publish(wire.action_bytes("stranger", Action(5, 0, push)))
    client.send(Action(4, 0, push))
    client.send(Action(5, 0, np.ones(3, np.float32)))
    while not seen.status:
        seen = client.receive()
        assert seen.action_step == -1
    counts = {f"dropped_{cause}_actions": "1" for cause in ("stale", "foreign", "malformed")}
    counts["dropped_actions"] = "3"
    assert node.spin_for(PATIENCE, lambda: counts.items() <= health(heard, namespace).items())


def test_10_cold_starts_in_any_order_all_record_step_0(namespace):
    """Each node is a new process with a new DDS participant; only the imports are done ahead."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "dt_rl_agent.ros.agent_node",
            "dt_rl_agent.trainer",
            "dt_rl_agent.learners.ppo",
            "dt_rl_env.ros.env_node",
            "rosidl_generator_py",
            # What each process imports only because a test starts it.
            "pytest",
            "psutil",
            "mcap.reader",
            "mcap_ros2.decoder",
            "dt_rl.training",
            "dt_rl.experiments",
            "unittest.mock",
        ]
    )
    first = make_cycle(validate({"dt": 0.1, "env_period": 0.1})).start(0, 0).values
    chance = random.Random(0)

    def cold_start(index):
        own = {
            "env": (COARSE, "real_time_factor:=20"),
            "agent": ("env_steps:=1", "normalize:=false", f"output:={index}"),
        }
        nodes = []
        for role in chance.sample(sorted(own), 2):
            words = [word for override in (*LIVE, *own[role]) for word in ("-p", override)]
            place = ["--ros-args", "-r", f"__ns:={namespace}_{index}"]
            nodes.append(context.Process(target=run_node, args=(role, place + words)))
            nodes[-1].start()
            time.sleep(chance.choice([0, 0, 0.05, 0.2]))
        return nodes

    for group in range(0, 10, 5):
        nodes = [node for index in range(group, group + 5) for node in cold_start(index)]
        for node in nodes:
            node.join(PATIENCE)
            node.kill()
        assert [node.exitcode for node in nodes] == [0] * 10
    for index in range(10):
        buffer = load_checkpoint(Path(str(index))).learner["buffer"]
        assert buffer["observation"][0].tolist() == first.tolist()
        assert buffer["added"] == rows(str(index))[0].length


def resumes(start, folder):
    logged = rows(folder)
    more = f"env_steps:={logged[-1].env_steps + 1}"
    assert start("dt_rl", "train", f"resume:={folder}", more).ends() == 0
    assert rows(folder)[:-1] == logged
    assert rows(folder)[-1].episode == len(logged)
    assert summary(folder)["timing"]["cycles"] > 0


def test_a_second_ctrl_c_still_leaves_a_checkpoint_that_resumes(start):
    process = start("dt_rl", "train", "reacher_ppo", *QUICK, "output:=run")
    wait_for(lambda: rows("run"))
    for _ in range(2):
        process.signal_all(signal.SIGINT)
        time.sleep(0.05)
    assert process.ends() == 130
    logged = rows("run")
    assert load_checkpoint(Path("run")).progress.episodes == len(logged)
    train(None, resume="run", env_steps=logged[-1].env_steps + 1)
    assert rows("run")[:-1] == logged


def learner_of(agent):
    """Its fork. Under real-time priority it also has a watcher."""
    return next(child for child in agent.children() if child.cmdline() == agent.cmdline())


def test_a_dead_learner_stops_the_run_and_erases_no_logged_episode_and_no_late_cycle(start):
    process = start("dt_rl", "train", "reacher_ppo", *QUICK, "output:=run")
    wait_for(lambda: rows("run"))
    agent = process.child("dt_rl_agent.node")
    learner = learner_of(agent)
    while not read_record(Path("run")).timing.late_cycles:
        agent.suspend(), time.sleep(0.2), agent.resume(), time.sleep(0.3)
    learner.kill()
    assert process.ends() == 1
    assert "the learner process died" in process.output
    before = summary("run")
    assert before["status"] == "failed" and before["timing"]["late_cycles"]
    assert load_checkpoint(Path("run")).progress.episodes == 0
    shutil.copytree("run", "as_format_1", ignore=shutil.ignore_patterns("timing.json"))
    resumes(start, "run")
    after = summary("run")
    assert after["timing"]["late_cycles"] >= before["timing"]["late_cycles"]
    assert after["timing"]["cycles"] >= after["agent_steps"]
    assert "unmeasured_cycles" not in after["timing"]

    train(None, resume="as_format_1", env_steps=1)
    timing = summary("as_format_1")["timing"]
    assert (timing["held_dt"], timing["unmeasured_cycles"]) == (False, before["agent_steps"])


def test_a_frozen_learner_is_named_saves_what_it_was_given_and_leaves(start):
    process = start("dt_rl", "train", "reacher_ppo", *QUICK, "output:=run")
    wait_for(lambda: rows("run"))
    learner = learner_of(process.child("dt_rl_agent.node"))
    learner.suspend()
    logged = len(rows("run"))
    assert process.ends() == 1
    assert "the learner process is frozen" in summary("run")["reason"]
    assert load_checkpoint(Path("run")).progress.episodes == len(rows("run")) > logged


def test_a_learner_that_never_wakes_is_killed(monkeypatch):
    monkeypatch.setattr(learner_watch, "FROZEN_AFTER", 0.3)
    monkeypatch.setattr(learner_process, "_serve", lambda *_: time.sleep(PATIENCE))
    with closing(learner_process.LearnerProcess()) as learner, pytest.raises(RunError, match="-9"):
        learner.training(
            validate({}), spec_of(1, 1), [], lambda: None, lambda: None, False
        ).__enter__()


def test_a_starved_learner_is_named_while_it_runs_and_at_the_end(start, start_node, namespace):
    start_node("env", *QUICK[:4])
    own = (*LIVE, "algorithm:=sac", "minibatch_size:=2", "hidden_sizes:=[4]", "output:=run")
    words = [word for override in own for word in ("-p", override)]
    place = ("--ros-args", "-r", f"__ns:={namespace}")
    agent = start("slow_agent", *place, *words, env=os.environ | {"PYTHONPATH": str(ROOT / "test")})
    agent.says("warning: the learner is starved")
    agent.signal_all(signal.SIGINT)
    assert agent.ends() == 130 and "warning: the learner was starved" in agent.output


def test_the_learner_saves_and_leaves_when_the_agent_is_killed(start):
    process = start("dt_rl", "train", "reacher_ppo", *QUICK, "output:=run")
    wait_for(lambda: rows("run"))
    process.child("dt_rl_agent.node").kill()
    assert process.ends() == 1
    assert summary("run")["reason"] == "the agent node died"
    assert load_checkpoint(Path("run")).progress.episodes == len(rows("run"))


def test_a_hung_learner_stops_the_run_and_no_cycle_is_dropped_in_silence(monkeypatch):
    monkeypatch.setattr(learner_process, "BACKLOG", 10)
    learner = learner_process.LearnerProcess()
    with closing(learner), pytest.raises(RunError, match="fell 10 cycles behind"):
        for _ in range(11):
            learner.store(None)
