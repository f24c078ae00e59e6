"""The two tasks on a line, and the mobile base's three."""

import gymnasium
import numpy as np
import pytest

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError

CAR, MARIO = "dt_rl/PathologicalMountainCar-v0", "dt_rl/Mario1D-v0"


@pytest.mark.parametrize(
    ("id", "position", "action", "observation", "reward", "over", "success"),
    [
        (CAR, 2.26, -3, 1.96 / 4, -0.009, False, False),
        (CAR, 2.26, 4, 2.66 / 4, 10 - 0.016, True, False),
        (CAR, 2.26, 4.5, 2.71 / 4, -0.02025, False, False),  # past the near goal
        (CAR, 3.5, 1000, 3.709 / 4, -0.4, False, False),
        (CAR, -3.5, -10, -1, 500 - 0.1, True, True),
        (CAR, -4 / 3, 0, -1 / 3, 0, False, False),  # as high as the near goal
        (MARIO, 0.9, -5, 0.8, 0, False, False),
        (MARIO, 0.95, 0.1, 1, 0, False, False),
        (MARIO, 0.05, -0.06, 0, 1, True, True),
    ],
)
def test_a_step_on_a_line(id, position, action, observation, reward, over, success):
    for env_period in (0.1, 0.05)[: 1 + (not over)]:
        env = gymnasium.make(id, env_period=env_period)
        env.reset(options={"position": [position]})
        values, paid, terminated, _, info = env.step(np.float32([action]))
        assert (*values, paid) == pytest.approx((observation, reward), abs=1e-6)
        assert (terminated, info["is_success"]) == (over, success)


def test_a_task_with_no_window_says_so():
    with pytest.raises(InputError, match="has no window for gui"):
        load_experiment("mario_srma", {"gui": True})


def drive(scenario, policy, seed=0, **options):
    """The observations and rewards of an episode, and whether it reached the goal."""
    with gymnasium.make(f"dt_rl/Navigate{scenario}-v0") as env:
        observations, rewards, over = [env.reset(seed=seed, options=options)[0]], [], False
        while not over:
            values, reward, terminated, truncated, info = env.step(policy(observations[-1]))
            observations.append(values), rewards.append(reward)
            over = terminated or truncated
    return np.array(observations), np.array(rewards), info["is_success"]


def test_the_base_drives_at_the_speed_asked_for_and_is_paid_at_milestones_only():
    seen, rewards, success = drive("Goal", lambda _: np.float32([0.5, 0]), target=[3.2, 0])
    assert 4 * (seen[10, 0] - seen[30, 0]) == pytest.approx(2 * 0.5, rel=0.02)
    assert success and rewards[rewards != 0].tolist() == [1] * 5 + [10]


def test_the_base_turns_at_the_rate_asked_for_until_the_time_limit():
    seen, rewards, success = drive("Goal", lambda _: np.float32([0, 5]), target=[40, 0])
    errors = np.unwrap(np.arctan2(seen[:, 2], seen[:, 1]))
    assert errors[10] - errors[30] == pytest.approx(2 * 1.0, rel=0.05)
    assert (len(rewards), success, rewards.any()) == (300, False, False)


def test_leaving_the_arena_ends_the_episode():
    _, rewards, success = drive("Goal", lambda _: np.float32([-1, 0]), target=[3, 0])
    assert rewards[rewards != 0].tolist() == [-1] and len(rewards) < 65 and not success


def at_the_goal(values):
    return np.float32([1, 3 * values[2]])


def test_the_laser_sees_the_pillar_that_the_base_then_hits():
    seen, rewards, success = drive("Obstacles", at_the_goal, seed=4, target=[4, 0])
    assert (rewards[-1], success) == (-1, False)
    ranges = 2 * (1 - seen[:, 5:])
    assert ranges[0].min() > 1.4 and ranges[-1].min() < 0.45
    assert ranges[-1].argmin() in (20, 21, 22, 23, 0, 1, 2, 3, 4)  # ahead


def test_the_base_feels_the_mound_that_then_tips_it_too_far():
    seen, rewards, success = drive("Terrain", at_the_goal, target=[4, 0])
    assert (rewards[-1], success) == (-1, False)
    assert np.hypot(*seen[-1, 5:]) == pytest.approx(1, abs=0.1)
    assert seen[-1, 6] < 0  # nose up
