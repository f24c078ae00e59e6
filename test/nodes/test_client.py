import multiprocessing
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from dt_rl_core.errors import InputError, RunError
from support import PATIENCE, ROOT, read_bag


@pytest.fixture
def serve(start, namespace):
    return lambda *words: start(
        "dt_rl", "train", *words, "start_agent:=false", f"namespace:={namespace}"
    )


@pytest.fixture
def connect(namespace):
    return lambda **given: gymnasium.make(
        "dt_rl/Remote-v0", **{"namespace": namespace, "timeout": PATIENCE} | given
    )


@pytest.mark.filterwarnings("ignore:.*A Box observation space")
@pytest.mark.no_motion
def test_the_client_is_a_gymnasium_env_and_ends_the_run(serve, connect):
    run = serve("reacher_ppo")
    with pytest.raises(InputError, match="differs from the env node's"):
        connect(dt=0.008)
    with connect(record=".") as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
        env.reset(seed=1)
        with pytest.raises(InputError, match="must be finite"):
            env.step([np.nan, 0])
        steps = [env.step([0.1, 0]) for _ in range(150)]
        with pytest.raises(InputError, match="already has an agent"):
            connect()
        helper = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
        helper.start()  # it inherits the recorder's pipe
    helper.kill()
    assert [step[3] for step in steps] == [False] * 149 + [True]
    recorded = read_bag("recording")["/episode"][-1].episode_return
    assert recorded == pytest.approx(sum(step[1] for step in steps), rel=1e-12)
    assert env.unwrapped.timing is None
    assert run.ends() == 0


@pytest.mark.no_motion
def test_in_real_time_a_slow_learner_loses_no_reward_and_fails_the_verdict(serve, connect):
    run = serve("reacher_ppo", "mode:=realtime")
    with connect(record=".") as env:
        env.reset()
        steps = [env.step([0.1, 0])]
        time.sleep(0.3)
        while not steps[-1][3]:
            steps.append(env.step([0.1, 0]))
    (episode,) = read_bag("recording")["/episode"]
    assert steps[1][4]["cycles"] > 1
    assert sum(step[4]["cycles"] for step in steps) == episode.length
    assert sum(step[1] for step in steps) == pytest.approx(episode.episode_return)
    assert env.unwrapped.timing["held_dt"] is False
    assert run.ends() == 0


def test_a_learner_that_falls_silent_loses_its_episode_on_the_arm(serve, connect):
    run = serve("ur5_ppo")
    with connect() as env:
        first, _ = env.reset()
        time.sleep(0.5)
        seen, _, terminated, truncated, info = env.step([1, 1])
        assert (terminated, truncated, info["discarded"]) == (False, True, True)
        assert seen[:2] == pytest.approx(first[:2], abs=0.01)
        run.child("dt_rl_env.node").kill()
        with pytest.raises(RunError, match="the env node died"):
            env.reset()
    assert run.ends() == 1


def test_a_missing_env_node_is_named(connect):
    with pytest.raises(RunError, match="no env node answers in namespace /test_"):
        connect(timeout=0.2)


@pytest.mark.no_motion
def test_the_stable_baselines3_example_runs(serve, start, namespace):
    run = serve("reacher_ppo")
    example = start(
        Path(sys.executable),
        ROOT / "examples/sb3_client.py",
        namespace,
        "--cycles=1",
        "--episodes=2",
    )
    assert example.ends() == run.ends() == 0
    assert "return after: " in example.output
