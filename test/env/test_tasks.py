from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.records import Action
from dt_rl_env.cycle import hold
from dt_rl_env.loading import make_cycle
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.tasks import TASKS

every_task = pytest.mark.parametrize("name", TASKS)

# Measured on the thesis's own tasks: github.com/homayoonfarrahi/cycle-time-study, 3939d1f.
# (id, dt, start state, actions, summed reward, last observation, tolerance)
RECORDED = [
    (
        "dt_rl/Reacher-v0",
        0.1,
        {"joints": [0.5, 1], "target": [0.1, -0.1]},
        [[0.5, -0.25]],
        -2.0439,
        [0.1, -0.1, 0.0155, 0.27456, 0.60637, 0.79518, 0.90382, 0.04122, -1.93369],
        1e-4,
    ),
    (
        "dt_rl/Reacher-v0",
        0.064,
        {
            "joints": [-1.9599812592577304, -2.793679180348332],
            "target": [0.05405428402145318, 0.12342268447836913],
        },
        "0.189 -0.523 -0.413 -2.441 1.8 1.144 -0.325 0.774 0.281 -0.554 0.978 -0.311 -0.329 -0.792 "
        "0.455 -0.099 0.545 -0.607 0.127 -0.892 0.841 0.188 0.331 0.411 -1.011 0.783 2.057 -1.638 "
        "-1.729 -1.505 0.841 0.129 1.078 0.722 0.211 0.284 -0.17 0.868 -1.13 -0.422 0.243 1.801 "
        "-0.764 -1.079 -0.563 0.969 -0.235 1.324 -1.873 1.129 1.035 -1.419 0.154 1.216 0.088 1.0 "
        "2.375 0.274 -0.28 -0.771 0.648 -0.197 -0.179 -0.105 0.65 -1.066 -1.53 -2.434 1.199 0.074 "
        "1.51 -0.009 -0.742 0.478 -0.077 -1.254",
        -22.050308,
        [
            0.054054,
            0.123423,
            0.058303,
            -0.006265,
            0.033575,
            0.999436,
            0.178525,
            -0.444821,
            2.096174,
        ],
        1e-5,
    ),
    (
        "dt_rl/DoublePendulum-v0",
        0.2,
        {"joints": [0, 0.05, -0.05]},
        [[0.1]],
        116.9877,
        [0.02814, 0.2791, 0.03474, 0.99959, 0.02876, -0.22152, 0.99797, -0.06374, -0.13436],
        1e-4,
    ),
    (
        "dt_rl/DoublePendulum-v0",
        0.032,
        {"joints": [0.0, 0.06025489304127937, 0.016432407212873562]},
        "0.612 -0.767 0.125 -0.17 -0.136 -0.065 -0.606 -0.07 -0.26 0.997 0.068 -0.106 -0.084 -0.2 "
        "-0.317 -0.117 0.145",
        306.766732,
        [
            -0.211117,
            -0.80692,
            0.191118,
            0.655238,
            0.755423,
            4.076412,
            0.522545,
            -0.852612,
            -5.258997,
        ],
        1e-5,
    ),
]


@pytest.mark.parametrize(("id", "dt", "start", "actions", "total", "last", "within"), RECORDED)
def test_a_task_replays_the_thesis(id, dt, start, actions, total, last, within):
    env = gymnasium.make(id, dt=dt)
    env.reset(options=start)
    numbers = np.array(actions.split() if isinstance(actions, str) else actions, float)
    steps = [env.step(action) for action in numbers.reshape(-1, *env.action_space.shape)]
    assert sum(step[1] for step in steps) == pytest.approx(total, abs=within)
    assert steps[-1][0] == pytest.approx(last, abs=within)
    assert [step[2] or step[3] for step in steps[:-1]] == [False] * (len(steps) - 1)


@every_task
@pytest.mark.filterwarnings("ignore:.*Box (observation|action) space")
def test_gymnasium_accepts_it(name):
    env = gymnasium.make(TASKS[name].gymnasium_id, render_mode="rgb_array").unwrapped
    check_env(env, skip_render_check=True)  # that check would open the "human" window
    picture = env.render()
    assert (picture.dtype, picture.shape) == (np.uint8, (360, 480, 3))
    assert len(np.unique(picture)) > 10


def play(cycle, episode, scale=1.0):
    seen, trace = cycle.start(episode, seed=7), []
    actions = np.random.default_rng(episode)
    while not seen.status and seen.step < 40:
        values = scale * actions.standard_normal(cycle.spec.action_size, np.float32)
        cycle.send(Action(episode, seen.step, values))
        seen = cycle.receive()
        trace.append((seen.values.tolist(), seen.reward))
    return trace


@every_task
def test_an_episode_depends_on_nothing_before_it_and_not_on_rendering(name):
    settings = load_experiment(None, {"task": name, "dt": TASKS[name].dt})
    used, fresh = make_cycle(settings), make_cycle(settings, "rgb_array")
    for episode in range(2):
        play(used, episode, scale=5.0)
    assert play(used, 5) == play(fresh, 5) != play(fresh, 6)


@every_task
def test_a_tasks_own_hold_equals_its_single_steps(name):
    one, other = (
        make_cycle(load_experiment(None, {"task": name, "dt": 0.2})).task for _ in range(2)
    )

    @settings(max_examples=8)
    @given(
        st.integers(0, 99),
        st.floats(-3, 3),
        st.integers(1, 200 if TASKS[name].robot == "base" else 1300),
    )
    def check(seed, value, steps):
        action = np.full(one.action_space.shape, value, np.float32)
        one.reset(seed=seed), other.reset(seed=seed)
        if isinstance(one, RobotEnv):
            one.follow(action)
            advanced = one.advance(steps)
            held = one.observe(), *advanced
        else:
            held = getattr(one, "hold", partial(hold, one))(action, steps)
        stepped = hold(other, action, steps)
        assert held[0].tolist() == stepped[0].tolist()
        assert held[1:] == pytest.approx(stepped[1:], abs=1e-9)

    check()


def test_bad_arguments_are_refused_by_name():
    with pytest.raises(InputError, match=r"try 0\.004 or 0\.006"):
        gymnasium.make("dt_rl/Reacher-v0", dt=0.005, env_period=0.002)
    with pytest.raises(InputError, match="needs a display"):
        gymnasium.make("dt_rl/Reacher-v0", render_mode="human")
    env = gymnasium.make("dt_rl/Reacher-v0").unwrapped
    with pytest.raises(InputError, match="did you mean joints"):
        env.reset(options={"joint": [0, 0]})
    env.reset()
    with pytest.raises(InputError, match="2 finite numbers"):
        env.step([np.nan, 0])
