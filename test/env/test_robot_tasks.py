"""Whatever a task does, the arm is safe, and a broken hook is named with its line."""

import math
import time
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st

from driven_arm import DrivenArm, small_arm
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import RunError
from dt_rl_env import Position, RobotTask, TipVelocity, Velocity
from dt_rl_env.loading import make_cycle
from dt_rl_env.robots.commands import Command, Step
from dt_rl_env.tasks import hooks
from robot_models import Cell
from support import robot


class Puppet(RobotTask):
    """Its command is whatever the test has set."""

    episode_time = 60.0
    action_space = observation_space = Box(-1.0, 1.0, (1,))
    wanted = Velocity([0.0] * 6)

    def reset(self, rng):
        return self.robot.home

    def command(self, action, state):
        state.position[:] = self.robot.home[:] = self.robot.upper[:] = 99  # only copies
        return self.wanted() if callable(self.wanted) else self.wanted

    def observe(self, state):
        return [0.0]

    def reward(self, state, seconds):
        return 0.0


@pytest.fixture(scope="module")
def env():
    cycle = make_cycle(load_experiment(None, {"task": f"{__name__}:Puppet", "dt": 0.01}))
    yield cycle.task
    cycle.close()


def play(env, wanted, seconds):
    env.runner.task.wanted = wanted
    for _ in range(round(100 * seconds)):
        env.step(np.zeros(1))
        yield env.loop.robot.state()


number = st.sampled_from([0.0, 1.0, -1.0, 1e308, -1e308, 1e-308]) | st.floats(-7, 7)
six, three = (st.lists(number, min_size=size, max_size=size) for size in (6, 3))
commands = st.builds(Velocity, six, st.none()) | st.builds(Position, six, st.none())
commands |= st.builds(TipVelocity, three, st.none() | three, st.none())
moves = st.lists(st.tuples(commands, st.floats(0.05, 3)), min_size=1, max_size=5)


@settings(max_examples=20)
@given(moves)
def test_no_task_takes_a_six_joint_arm_past_a_limit_or_out_of_its_box(env, moves):
    env.reset(seed=0)
    for wanted, seconds in moves:
        for state in play(env, wanted, seconds):
            assert not robot().limit_violation(state.position.tolist())
            assert np.abs(state.velocity).max() <= 1.01 * robot().max_speed, "PyBullet's error"
            assert max(map(abs, env.loop.safety.command)) <= robot().max_speed + 1e-9


@settings(max_examples=30)
@given(moves, st.sampled_from(["", "env", "frozen", "stale"]))
def test_nor_behind_a_late_driver_and_from_there_it_gets_home(moves, fault):
    cell = Cell(lag=0.04)
    cell.go_home()
    for wanted, seconds in moves:
        cell.run(seconds, last := Command(type(wanted), wanted[0]))
    assert not cell.loop.fault
    if fault:
        cell.broken.add(fault)
        cell.run(1.0, last)
    else:
        cell.loop.prepare([Step(cell.robot.home)])
        assert cell.go_home(), cell.loop.fault


def test_a_position_is_reached_and_a_tip_velocity_is_followed(env):
    env.reset(seed=0)
    goal = np.add(robot().home, [0.1, 0.2, -0.2, 0.3, 0, -0.5])
    *_, there = play(env, Position(goal), 2.5)
    assert there.position == pytest.approx(goal, abs=1e-3)
    *_, start = play(env, TipVelocity([0, 0.05, -0.03]), 0.5)
    *_, end = play(env, TipVelocity([0, 0.05, -0.03]), 1.0)
    assert end.tip - start.tip == pytest.approx([0, 0.05, -0.03], abs=2e-3)


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (Velocity([math.nan] * 6), "6 finite numbers"),
        (Velocity([1.0] * 5), "6 finite numbers"),
        (Position([[0.0] * 6]), "6 finite numbers"),
        (TipVelocity([math.inf, 0, 0]), "3 finite numbers"),
        (Velocity("fast"), "could not convert"),
        ([0.0] * 6, "the arm takes a Velocity or Position or TipVelocity"),
        (None, "returned None"),
        (lambda: 1 / 0, r"\(`.*1 / 0.*`\) with ZeroDivisionError"),
        (lambda: time.sleep(60), r"hangs at .*\(`.*time.sleep"),
    ],
)
def test_a_bad_command_ends_the_run_and_names_the_tasks_line(env, wanted, message, monkeypatch):
    monkeypatch.setattr(hooks, "HANGS_AFTER", 0.2)
    env.reset(seed=0)
    with pytest.raises(RunError, match=message) as error:
        list(play(env, wanted, 0.01))
    assert f"{Path(__file__).name}:" in str(error.value)
    assert env.loop.at_rest


def test_on_a_driver_ready_is_obeyed_without_a_pad_and_the_wait_is_named():
    rig = DrivenArm(small_arm())
    given = {"task": f"{__name__}:Puppet", "robot_file": "small.yaml", "mode": "realtime"}
    env = make_cycle(load_experiment(None, given), loop=rig.loop).robot_env
    asked = []
    env.runner.task.ready = lambda state: asked.append(state) or len(asked) > 20
    env.prepare(0)
    while not env.ready():
        waiting = env.waiting
        rig.run(0.1)
    env.close()
    assert len(asked) == 21 and waiting == "the task's ready returns False"
