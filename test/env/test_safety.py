"""Hostile actions and faults against the control loop and the guard, on a turned clock."""

import math
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dt_rl_env.robots.arm.filter import ArmFilter
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.commands import Command, Step, Velocity
from dt_rl_env.safety.guard import Guard
from dt_rl_env.safety.states import PAUSE, State
from robot_models import Cell
from support import robot

NAMES = ("ur5", "ur5e")


number = st.sampled_from([1.0, -1.0, 0.0, 1e30, -1e30]) | st.floats(-1.5, 1.5, width=32)
nonsense = st.sampled_from([[math.nan, 1], [-math.inf, 1], [], [1, 1, 1]])
pair = st.tuples(number, number)
alternating = st.tuples(pair, pair, st.integers(1, 40)).map(
    lambda d: lambda step: d[step // d[2] % 2]
)
moves = st.lists(
    st.tuples(st.floats(0.05, 3), pair | pair | alternating | nonsense), min_size=1, max_size=6
)
faults = st.sampled_from(["agent", "env", "guard", "stale", "frozen"])


@settings(max_examples=20)
@given(st.sampled_from(NAMES), st.sampled_from([0, 0.05]), moves, faults)
def test_no_actions_and_no_fault_take_the_arm_past_a_limit_or_out_of_its_box(
    name, lag, moves, fault
):
    cell = Cell(name, lag)
    assert cell.go_home()
    for seconds, action in moves:
        cell.run(seconds, action)
    assert not cell.loop.fault
    cell.broken.add(fault)
    cell.run(1.0, moves[-1][1])
    assert max(map(abs, cell.command)) < (0.05 if fault == "frozen" else 1e-300)


@pytest.mark.parametrize(
    "push", [(1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)]
)
@pytest.mark.parametrize("fault", ["env", "frozen"])
def test_a_fault_at_any_point_on_the_way_to_a_bound_still_stops_short_of_it(push, fault):
    cell = Cell(lag=0.05)
    cell.go_home()
    for _ in range(25):
        cell.run(0.16, push)
        branch = copy_of(cell)
        branch.broken.add(fault)
        branch.run(0.8, push)
        assert max(map(abs, branch.command)) < 0.05


def copy_of(cell):
    branch = deepcopy(cell)
    branch.loop._clock = lambda: branch.now
    return branch


@settings(max_examples=10)
@given(st.sampled_from(NAMES), st.lists(st.tuples(st.floats(0.5, 3), pair), min_size=1, max_size=4))
def test_from_wherever_an_agent_leaves_it_the_arm_gets_home_slowly(name, moves):
    cell = Cell(name, lag=0.03)
    cell.go_home()
    for seconds, action in moves:
        cell.run(seconds, action)
    cell.loop.end()
    cell.run(0.4)
    cell.loop.prepare([Step(cell.robot.home)])
    cell.sent.clear()
    assert cell.go_home()
    assert cell.sensed.distance_from_home < 0.003
    assert np.abs(cell.sent).max(initial=0) <= cell.robot.reset_speed + 1e-9


@given(st.lists(st.floats(), max_size=7), st.lists(st.floats(), max_size=7))
def test_the_filter_sends_six_finite_numbers_whatever_it_is_given(wanted, angles):
    safety = ArmFilter(robot())
    for state in (robot().home, angles, [*angles, *robot().home][:6]):
        command = safety.limit(wanted, state, 0.008)
        assert len(command) == 6 and max(map(abs, command)) <= 0.05


def test_the_agent_gets_the_thesiss_speed_and_acceleration():
    cell = Cell()
    cell.go_home()
    cell.run(0.248, (0.5, -7))
    assert cell.command == pytest.approx([0, 0.248, -0.496, 0, 0, 0])
    cell.run(0.32, (0.5, -7))
    assert cell.command == [0, 0.5, -1, 0, 0, 0]


@pytest.mark.parametrize("name", NAMES)
def test_an_arm_far_from_home_waits_for_the_operator(name):
    cell = Cell(name, start=[0, -1.57, 0, -1.57, 0, 0])  # where the driver's mock hardware starts
    assert not cell.go_home(bounded=False)
    cell.run(1, bounded=False)
    assert "from its start pose" in cell.loop.fault.cause and not cell.sent
    assert cell.loop.resume() == ""
    assert cell.go_home(bounded=False), cell.loop.fault


def test_a_reset_is_bounded_in_time():
    cell = Cell(start=np.add(robot().home, 0.09).tolist(), reset_timeout=0.2)
    assert not cell.go_home()
    assert "from its start pose after 0.2 s" in cell.loop.fault.cause


def test_a_reset_waits_for_a_state_newer_than_its_last_motion():
    cell = Cell(start=np.add(robot().home, 0.05).tolist())
    while not (cell.sent and cell.loop.at_rest and cell.sensed.distance_from_home < 0.002):
        cell.tick()
    cell.sensed.speeds, cell.broken = [0.0] * 6, {"stale"}
    cell.run(0.08)
    assert cell.loop.state is State.HOMING
    cell.broken.clear()
    assert cell.go_home()


def test_after_a_pause_the_arm_holds_zero_and_goes_on_from_where_it_is():
    cell = Cell()
    cell.go_home()
    cell.run(0.6, (0, -1))
    cell.sensed.speed_scaling = 0.0
    cell.run(0.5, (0, -1))
    assert "stop its program" in cell.loop.resume()
    cell.sensed.speed_scaling = 40.0
    cell.loop.prepare([Step(cell.robot.home)])
    cell.run(1.1, (0, -1))
    assert not any(cell.command) and "40%" in cell.sensed.warning()
    assert cell.loop.resume() == ""
    assert cell.go_home()


def test_a_silent_agent_ends_its_episode_and_needs_no_operator():
    cell = Cell()
    cell.go_home()
    cell.run(0.6, (0, -1))
    cell.run(0.128)
    assert cell.loop.running
    cell.run(0.016)
    assert not cell.loop.running and cell.command[2] > -1
    cell.loop.prepare([Step(cell.robot.home)])
    assert cell.go_home()


def test_the_guard_stays_latched_until_it_is_rearmed_and_not_before_the_stop():
    guard = Guard(robot())
    guard.on_heartbeat([0.0] * 6, 0.0)
    assert guard.tick(5.0) is None
    guard.on_heartbeat([0, 1, -0.5, 0, 0, 0], 5.0)
    assert guard.tick(5.1) is None
    assert guard.tick(5.2) == pytest.approx([0, 0.7, -0.35, 0, 0, 0])
    assert not guard.rearm()
    guard.on_heartbeat([1.0] * 6, 5.25)
    assert [guard.tick(5.3 + 0.1 * step) for step in range(5)][-1] == [0.0] * 6
    assert guard.rearm() and guard.tick(9.0) is None


def test_the_guard_covers_a_zero_that_may_never_have_been_sent():
    guard = Guard(robot())
    guard.on_heartbeat([0.02] * 6, 1.0)
    guard.on_heartbeat([0.0] * 6, 1.008)
    assert guard.tick(1.2) == [0.0] * 6


def test_a_guard_that_wakes_from_a_stall_does_not_replay_an_old_speed():
    guard = Guard(robot())
    guard.on_heartbeat([1.0] * 6, 1.0)
    assert guard.tick(1.0) is None
    assert guard.tick(2.0) == [0.0] * 6


def test_consent_is_not_given_in_advance_and_does_not_cover_another_pose():
    cell = Cell(start=[*robot().home[:2], 0.5, *robot().home[3:]])
    cell.loop.end()
    cell.run(0.1)
    cell.loop.halt(PAUSE)
    assert cell.loop.resume() == ""
    cell.loop.prepare([Step(cell.robot.home)])
    assert not cell.go_home()
    assert cell.loop.resume() == ""
    cell.angles[2] = 0.8
    assert not cell.go_home() and not cell.sent


def test_a_faster_driver_than_the_files_is_taken_for_another_arm():
    sensed = ArmState(robot("ur5"))
    for step in range(600):
        sensed.on_joint_state(robot().joints, robot().home, [0.0] * 6, step / 500)
    assert "500 Hz, not the robot file's 125; check ur_type" in sensed.problems(1.2)[0]


def test_a_slow_command_does_not_undo_the_guards_stop():
    cell = Cell()
    cell.go_home()
    cell.run(0.6, (0, -1))

    def slow(state):
        cell.now += 0.5
        return Command(Velocity, [0, 0, -1, 0, 0, 0])

    cell.loop.follow(slow)
    assert not any(cell.loop.tick(cell.period)) and "stalled for 0.51 s" in cell.loop.fault.cause


def test_a_run_that_is_ending_cannot_be_resumed():
    cell = Cell(start=np.add(robot().home, 0.09).tolist())
    cell.run(0.1)
    cell.loop.shut_down()
    assert cell.loop.resume() == "the run is ending"
    cell.run(0.2)
    assert cell.loop.at_rest and cell.sensed.distance_from_home > 0.05
