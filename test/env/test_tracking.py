"""Which arms and bases count as disobedient and which do not, on a turned clock."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dt_rl_agent.experience import ActionSample, Progress
from dt_rl_agent.rollout import Agent
from dt_rl_core.records import Action, Status
from dt_rl_core.settings.validation import validate
from dt_rl_env.loading import make_cycle
from dt_rl_env.pacing import Realtime
from dt_rl_env.robots.commands import Step
from dt_rl_env.safety.states import PAUSE
from robot_models import Cell, Yard


class Notebook:
    """A learning side that always takes one action, and keeps what it is given."""

    def __init__(self, action):
        self.must_wait = False
        self.actor = SimpleNamespace(
            inputs=lambda observation: observation.values,
            sample=lambda *_: ActionSample(np.float32(action), 0.0, 0),
            to_send=lambda values: values,
            as_sample=lambda values: ActionSample(values, 0.0, 0),
        )
        self.progress, self.unfinished, self.transitions, self.episodes = Progress(), [], [], []
        self.store, self.log = self.transitions.append, self.episodes.append
        self.learn = lambda: None


@settings(max_examples=10)
@given(
    st.sampled_from([0, 0.03, 0.08]),
    st.sampled_from([0, 1e-4, 1e-3]),
    st.sampled_from([100.0, 50.0, 20.0]),
    st.sampled_from([0.9, 1.0, 1.1]),
    st.sampled_from([1, 4, 12]),
    st.integers(0, 99),
)
def test_lag_noise_and_the_slider_are_no_fault(lag, noise, slider, gain, every, seed):
    cell = Cell(lag=lag)
    cell.noise, cell.sensed.speed_scaling, cell.every = noise, slider, every
    cell.motors = lambda speeds: [gain * speed for speed in speeds]
    assert cell.go_home()
    for action in np.random.default_rng(seed).normal(size=(75, 2)):
        cell.run(0.04, action)
    for push in ((1, -1), (-1, 1), (0, 0), (0.03, 0)):
        cell.run(0.8, push)
    assert cell.loop.end()
    cell.loop.prepare([Step(cell.robot.home)])
    assert cell.go_home(), cell.loop.fault


@pytest.mark.parametrize(
    "motors",
    [
        lambda speeds: [-speed for speed in speeds],
        lambda speeds: [3 * speed for speed in speeds],
        lambda speeds: [speeds[2], speeds[1], speeds[0], *speeds[3:]],
        lambda speeds: [speeds[0], speeds[2], speeds[1], *speeds[3:]],
    ],
    ids=["sign", "threefold", "another joint", "exchanged"],
)
def test_an_arm_with_the_wrong_motors_is_a_fault_within_half_a_second_of_motion(motors):
    """A random policy may dither for longer than that, but then it has not gone far."""
    for move in ((0.1, -0.3), (-1, 1), 0, 1, 2, 3, 4):
        cell = Cell(lag=0.016)
        cell.go_home()
        cell.motors, random, start = motors, np.random.default_rng(abs(hash(move))), cell.now
        while not cell.loop.fault:
            cell.run(0.04, random.normal(size=2) if isinstance(move, int) else move)
        assert "_joint moved" in cell.loop.fault.cause and cell.sensed.distance_from_home < 0.1
        assert isinstance(move, int) or cell.now - start <= 0.5


def test_one_joint_that_stays_behind_is_a_fault():
    cell = Cell()
    cell.go_home()
    cell.motors = lambda speeds: [*speeds[:2], 0.0, *speeds[3:]]
    cell.run(0.7, (1, -1))
    assert "elbow_joint does not follow" in cell.loop.fault.cause


def test_a_pose_that_jumps_out_of_the_box_is_a_fault_at_the_next_tick():
    cell = Cell()
    cell.go_home()
    cell.run(0.2, (0, -1))
    cell.angles[0] = 0.0
    cell.angles[1] = -2.9
    cell.tick()
    assert "the tip's x is" in cell.loop.fault.cause


def test_a_creep_too_slow_to_tell_from_noise_still_ends_at_the_limit():
    cell = Cell(lower=(1.587, -3, -3, -7, -7, -7))
    cell.go_home()
    cell.motors = lambda speeds: [-0.0019, *speeds[1:]]
    cell.run(6, (0, 0), bounded=False)
    assert "shoulder_pan_joint is at 1.577 rad, outside" in cell.loop.fault.cause


def test_an_arm_that_is_moving_is_not_taken_over_and_one_that_is_jogged_may_go_on():
    cell = Cell()
    cell.loop.end()
    cell.motors = lambda speeds: [*speeds[:5], 0.1]
    cell.run(0.4)
    cell.loop.prepare([Step(cell.robot.home)])
    cell.run(0.4)
    assert "moving by itself" in cell.loop.waiting and not cell.sent
    cell.motors = list
    assert cell.go_home()
    cell.loop.halt(PAUSE)
    cell.motors = lambda speeds: [*speeds[:5], 0.5]
    cell.run(1)
    cell.motors = list
    cell.loop.prepare([Step(cell.robot.home)])
    assert cell.loop.resume() == "" and cell.go_home()


@pytest.mark.parametrize(
    ("motors", "push", "fault"),
    [
        (lambda v, w: (-v, w), (1, 0), "drive moved against"),
        (lambda v, w: (v, -w), (0, 1), "heading moved against"),
        (lambda v, w: (v, 3 * w), (0, 1), "heading moved faster"),
        (lambda v, w: (w, v), (0, 1), "drive moved with no command"),
        (lambda v, w: (0.4, w), (0, 0), "drive moved with no command"),
    ],
)
def test_a_base_with_the_wrong_motors_is_a_fault_within_half_a_second(motors, push, fault):
    yard = Yard("goal")
    yard.motors = motors
    yard.run(0.5, push)
    assert fault in yard.loop.fault.cause


@pytest.mark.parametrize("task", ["goal", "terrain"])
def test_a_base_that_answers_late_on_any_ground_is_not_called_disobedient(task):
    yard, random = Yard(task, lag=0.2), np.random.default_rng(0)
    for seconds in (0.1, 0.1, 0.3, 1.0) * 12:
        yard.run(seconds, random.uniform(-1.5, 1.5, 2))
    assert not yard.loop.fault


def test_frozen_odometry_is_noticed_in_stop_and_go():
    yard = Yard("goal")
    yard.driver.frozen = True
    for speed in (0.1, 0, 0.1, 0):
        yard.run(0.55, (speed, 0))
    assert "its data are frozen" in yard.loop.fault.cause


def test_a_base_that_dithers_in_its_dead_band_is_not_frozen():
    yard = Yard("goal")
    yard.driver.frozen = True  # as its encoders would show it
    for turn_rate in (0.06, -0.06) * 10:
        yard.run(0.3, (0, turn_rate))
    assert yard.loop.running and yard.loop.end()


@pytest.mark.parametrize(
    ("speed", "freezes_at"), [(0.1, 5.0), (0.04, 5.0), (0.5, 3.0), (0.1, 29.6)], ids=str
)
def test_no_cycle_of_frozen_odometry_reaches_the_learner(speed, freezes_at):
    yard, notebook, seen = Yard("goal"), Notebook([speed, 0.1]), []
    settings = validate({"task": "goal", "mode": "realtime", "dt": 0.1, "env_period": 0.02})
    cycle = make_cycle(settings, loop=yard.loop)
    pace = Realtime(cycle, seen.append, lambda: yard.ticks * 20_000_000)
    agent = Agent(settings, cycle.spec, notebook)
    pace.start(0, 0)
    while not notebook.episodes:
        yard.driver.frozen = cycle.step >= 10 * freezes_at
        yard.run(0.02)
        pace.tick()
        if seen and (action := agent.respond(last := seen.pop())):
            pace.send(action)
            agent.meanwhile(None)
    assert last.status is Status.DISCARDED
    assert 0 < len(notebook.transitions) <= 10 * freezes_at


def test_an_agent_that_ends_its_episode_stops_the_robot():
    yard, seen = Yard("goal"), []
    settings = validate({"task": "goal", "mode": "realtime", "dt": 0.1, "env_period": 0.02})
    cycle = make_cycle(settings, loop=yard.loop)
    pace = Realtime(cycle, seen.append, lambda: yard.ticks * 20_000_000)
    pace.start(0, 0)
    while len(seen) < 2:
        yard.run(0.02)
        pace.tick()
        pace.send(Action(0, 0, np.ones(2), end_episode=True))
    assert seen[1].status is Status.TRUNCATED and not yard.loop.running
