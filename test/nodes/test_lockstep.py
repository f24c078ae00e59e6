"""Real nodes, in their own processes, over DDS."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters, GetParameters

from dt_rl_core.ros import messages
from dt_rl_msgs import msg
from support import (
    PATIENCE,
    ROOT,
    SMALL,
    assert_same_run,
    call,
    listen,
    rows,
    summary,
    train,
    wait_for,
)

FILE = ("--params-file", ROOT / "config/reacher_ppo.yaml")


# The nodes know no learner. These cover a robot with jitter, a replay buffer, and an agent
# that ends its own episodes.
@pytest.mark.parametrize("experiment", ["ur5_ppo", "reacher_fast_sac", "mountain_car_srma"])
def test_lockstep_equals_direct(start, experiment):
    words = [f"{name}:={value}" for name, value in SMALL[experiment].items()]
    process = start("dt_rl", "train", experiment, "mode:=lockstep", "output:=lockstep", *words)
    train(experiment, output="direct", **SMALL[experiment])
    assert process.ends() == 0
    assert "update: " in process.output
    assert_same_run("lockstep", "direct")


def test_two_runs_at_once_keep_apart(start):
    words = ("dt_rl", "train", "reacher_ppo", "env_steps:=6e3", "batch_size:=300")
    runs = [start(*words, f"output:={name}") for name in ("one", "other")]
    train("reacher_ppo", output="direct", env_steps=6e3, batch_size=300)
    assert [run.ends() for run in runs] == [0, 0]
    assert_same_run("one", "direct")
    assert_same_run("other", "direct")


def test_on_a_busy_machine_both_nodes_wait_on_one_core(start):
    def dds_cores(module):
        threads = run.child(module).threads()
        receivers = [each.id for each in threads if "dds.shm" in psutil.Process(each.id).name()]
        usual = [each for each in receivers if os.sched_getscheduler(each) == os.SCHED_OTHER]
        return {frozenset(os.sched_getaffinity(each)) for each in usual}

    def on_one_core():
        env, agent = dds_cores("dt_rl_env.node"), dds_cores("dt_rl_agent.node")
        return any(len(cores) == 1 for cores in env & agent)

    Path("spin.py").write_text("while True: pass")
    run = start("dt_rl", "train", "reacher_ppo", "output:=run")
    wait_for(lambda: rows("run"))
    for core in os.sched_getaffinity(0):
        os.sched_setaffinity(start("spin").popen.pid, {core})
    wait_for(on_one_core)
    episodes = len(rows("run"))
    wait_for(lambda: len(rows("run")) > episodes)
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130


@pytest.mark.parametrize("first", ["env", "agent"])
def test_either_node_may_start_first_and_ends_when_its_peer_dies(start_node, namespace, first):
    overrides = {"env": (), "agent": ("output:=run",)}
    early = start_node(first, *overrides.pop(first), ros=FILE)
    early.says(f"{first}: waiting for")
    assert namespace in early.output
    role, words = overrides.popitem()
    late = start_node(role, *words, ros=FILE)
    wait_for(lambda: rows("run"))
    late.signal_all(signal.SIGKILL)
    assert early.ends() == 1
    assert f"the {role} node died" in early.output


def test_parameters_hold_the_values_in_force(start_node, node):
    start_node("agent", "dt:=4e-3", "gamma:=1", ros=FILE)
    names = ["batch_size", "gamma"]
    size, gamma = call(node, GetParameters, "agent/get_parameters", names=names).values
    assert (size.integer_value, gamma.double_value) == (8000, 1.0)
    (dt,) = call(node, DescribeParameters, "agent/describe_parameters", names=["dt"]).descriptors
    assert dt.read_only and "[s]" in dt.description and dt.floating_point_range[0].to_value == 1


def test_a_dt_that_the_two_disagree_on_is_refused(start_node):
    start_node("env", "dt:=0.008")
    agent = start_node("agent", "dt:=0.016", "output:=run")
    assert agent.ends() == 2
    assert "dt 0.016 s differs from the env node's 0.008 s" in agent.output
    assert not rows("run")


def test_a_second_agent_or_env_is_refused_and_the_run_goes_on(start_node):
    start_node("env"), start_node("agent", "output:=run", "env_steps:=1e9")
    wait_for(lambda: rows("run"))
    # In turn: started together, the second agent might meet either env.
    agent = start_node("agent", "output:=second")
    assert agent.ends() == 2
    assert "already has an agent" in agent.output
    env = start_node("env")
    assert env.ends() == 2
    assert "already has an env node" in env.output
    logged = len(rows("run"))
    wait_for(lambda: len(rows("run")) > logged)
    assert not rows("second")


def test_train_fails_when_the_env_node_dies(start):
    process = start("dt_rl", "train", "reacher_ppo", "output:=run")
    wait_for(lambda: rows("run"))
    process.child("dt_rl_env.node").kill()
    assert process.ends() == 1
    assert "the env process was killed by SIGKILL" in process.output
    assert summary("run")["status"] == "failed"


def test_the_nodes_save_and_leave_when_the_launcher_is_killed(start):
    process = start("dt_rl", "train", "reacher_ppo", "output:=run")
    wait_for(lambda: rows("run"))
    process.popen.kill()
    process.ends()
    assert summary("run")["status"] == "interrupted"


def test_the_topics_for_people_match_the_log(start_node, node, namespace):
    episodes, rewards = (
        listen(node, msg.Episode, "episode"),
        listen(node, msg.Reward, "reward"),
    )
    specs = listen(node, msg.Spec, "spec", messages.LATCHED)
    health = listen(node, DiagnosticArray, "/diagnostics")
    env = start_node("env")
    assert node.spin_for(
        PATIENCE, lambda: specs and any(h.status[0].name == f"{namespace}/env" for h in health)
    )
    assert (specs[0].task, specs[0].dt, len(specs[0].action_low)) == ("reacher", 0.016, 2)
    agent = start_node("agent", "output:=run", "env_steps:=3600")
    assert node.spin_for(PATIENCE, lambda: len(episodes) == 3 and rewards)
    assert (agent.ends(), env.ends()) == (0, 0)
    assert [each.episode_return for each in episodes] == [row.episode_return for row in rows("run")]
    assert rewards[0].header.stamp.sec > 1e9
