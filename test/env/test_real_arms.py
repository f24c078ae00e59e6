"""Arms that lag, sag, wrap and have play, on the simulated driver and a turned clock."""

from math import pi, tau

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arms import arm
from driven_arm import INTERFACES, DrivenArm, small_arm
from dt_rl_env.robots.commands import Command, Position, Step, Velocity
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.safety.states import PAUSE
from imperfect_arms import FAULTS, ImperfectArm, seconds_until_caught

on_all = pytest.mark.parametrize("interface", INTERFACES)
on_setpoints = pytest.mark.parametrize("interface", INTERFACES[1:])
SCALING = {"speed_scaling_topic": "/scaling"}
PUSH = [0, 0, 0.5]


def unstated(model, **changes):
    """An arm that has this model, under a robot file that states none."""
    real = arm(small_arm(model=model, **changes))
    return DrivenArm(small_arm(**changes), real)


@on_all
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_an_arm_as_its_model_states_has_no_false_fault_and_crosses_no_limit(interface, seed):
    ImperfectArm(interface, seed).exercise()


@on_all
@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_a_wrong_or_blocked_joint_is_caught_whatever_the_model(interface, fault, seed):
    assert seconds_until_caught(interface, fault, seed, steady=True) < 1.3


@on_all
def test_an_ordinary_industrial_arm_needs_no_model(interface):
    model = {"delay": 0.04, "lag": 0.04, "noise": 2e-4, "sag": 0.005, "play": 0.001}
    real = arm(small_arm(model=model, command_interface=interface))
    ImperfectArm(interface, 1, small_arm(command_interface=interface), real).exercise()


@on_all
def test_a_continuous_joint_crosses_pi_and_goes_home_the_short_way(interface):
    rig, turned = DrivenArm(small_arm(command_interface=interface)), []
    rig.begin()
    rig.run(1.0, [0.5, 0, 0])
    assert not rig.loop.fault and rig.sensed.position[0] > 3.4
    assert -pi < rig.driver.angles[rig.driver.names.index("turn")] < -2.7
    rig.loop.halt(PAUSE)
    rig.run(1.0)
    rig.wire(lambda speeds: turned.append(speeds[0] * rig.period) or speeds)
    rig.resume()
    assert np.abs(turned).sum() < 0.6 and rig.angles[0] == pytest.approx(3.0, abs=0.005)


def test_a_first_angle_is_put_on_the_turn_nearest_to_home_and_setpoints_on_the_drivers():
    rig = DrivenArm(small_arm(home=[3.14, 0.4, 1.0]))
    rig.driver.arm.place([3.16, 0.4, 1.0])
    rig.begin()
    assert rig.sensed.position[0] == pytest.approx(3.14, abs=0.005)
    assert [setpoint[0] for setpoint in rig.sent] == pytest.approx(
        [3.15 - tau] * len(rig.sent), abs=0.011
    )


@on_setpoints
@pytest.mark.parametrize("stop", ["pause", "env", "driver"])
def test_a_sagging_arm_sinks_once_and_never_again(interface, stop):
    rig = unstated({"lag": 0.02, "sag": [0, 0.035, 0]}, command_interface=interface)
    first, lowest = rig.angles[1], []
    rig.wire(lambda speeds: lowest.append(rig.angles[1]) or speeds)
    rig.begin(rig.angles.tolist())
    assert rig.angles[1] == pytest.approx(first - 0.035, abs=0.003)
    for _ in range(3):
        rig.run(0.3, [0.3, 0, 0.1])
        rig.loop.halt(PAUSE) if stop == "pause" else rig.silent.add(stop)
        rig.run(0.8)
        rig.silent.clear()
        rig.guard.rearm()
        rig.run(0.1)
        assert rig.loop.resume() == ""
        rig.begin([3.0, first, 1.0])
    assert min(lowest) == pytest.approx(first - 0.035, abs=0.003)


@on_all
@pytest.mark.parametrize("stated", [True, False])
def test_play_and_coarse_encoders_run_if_stated_and_otherwise_the_fault_names_the_key(
    interface, stated
):
    model = {"play": 0.017}
    own = {"command_interface": interface}
    rig = DrivenArm(small_arm(model=model, **own)) if stated else unstated(model, **own)
    rig.sense = lambda angles, speeds: ([0.0015 * round(at / 0.0015) for at in angles], speeds)
    rig.begin()
    for speed in (0.3, -0.1, 0.02, -0.02, 0.1):
        rig.run(0.7, [speed, -speed / 3, speed / 3])
        assert not (stated and rig.loop.faults.tracking.doubtful)
    assert (
        not rig.loop.fault if stated else "play in the robot file's model" in rig.loop.fault.cause
    )


def test_coarse_encoders_do_not_discard_an_episode_that_ends_slowly():
    rig = DrivenArm(small_arm())
    rig.sense = lambda angles, speeds: ([0.0015 * round(at / 0.0015) for at in angles], [])
    rig.begin()
    rig.run(0.5, [0.1, 0, 0])
    for _ in range(100):
        rig.run(0.01, [0.01, 0, 0])
        assert not (rig.loop.faults.tracking.doubtful or rig.loop.fault)


@on_all
def test_an_arm_whose_velocities_never_read_zero_starts_and_check_agrees(interface):
    rig = DrivenArm(small_arm(command_interface=interface))
    rig.sense = lambda angles, speeds: (angles, [0.05] * 3)
    rig.begin()
    rig.run(1.5)
    problems, warnings, _ = rig.sensed.findings(rig.now)
    assert not problems and any("reports a speed of 0.050" in line for line in warnings)


def test_an_arm_that_never_comes_to_rest_says_so_and_check_agrees():
    rig = DrivenArm(small_arm())
    rig.sense = lambda angles, speeds: (np.add(angles, 0.005 * np.sin(15 * rig.now)), speeds)
    rig.run(0.3)
    rig.loop.prepare([Step(rig.robot.home)])
    rig.run(0.05)
    assert "the arm has not come to rest" in rig.loop.waiting
    assert "the arm is moving" in rig.sensed.findings(rig.now)[0][0]


def test_a_stock_trajectory_controller_stalls_an_arm_that_lags_and_is_refused():
    rig = DrivenArm(small_arm(command_interface="trajectory", rate=500, model={"lag": 0.034}))
    rig.begin()
    rig.run(0.6, PUSH)
    assert rig.sensed.speeds[2] == pytest.approx(0.5, abs=0.02)
    rig.driver.interpolate_from_desired_state = False
    rig.run(0.5)
    assert "from its setpoint" in rig.loop.fault.cause

    rig = DrivenArm(small_arm(command_interface="trajectory"))
    parameters = {"interpolate_from_desired_state": False, "open_loop_control": False}
    rig.sensed.listeners[0].parameters = parameters
    rig.loop.prepare([Step(rig.robot.home)])
    assert rig.sends_nothing(1.0)
    assert "set interpolate_from_desired_state: true" in rig.sensed.mismatch()
    parameters["open_loop_control"] = True
    rig.begin()


@on_setpoints
@pytest.mark.parametrize("cause", ["blocked", "one joint blocked", "paused"])
def test_the_target_that_stays_is_where_a_held_arm_is(interface, cause):
    rig = DrivenArm(small_arm(command_interface=interface, model={"sag": 0.02}, **SCALING))
    rig.begin()
    rig.run(0.4, [0.3, 0, 0.7])
    if cause == "paused":
        rig.driver.pause()
    else:
        rig.wire(lambda speeds: [0, 0, 0] if cause == "blocked" else [*speeds[:2], 0])
    rig.run(2.0)
    assert rig.loop.fault and rig.sends_nothing()
    held = rig.angles
    rig.wire(list)
    rig.driver.stop() if cause == "paused" else None
    rig.driver.play()
    rig.run(0.5)
    assert np.subtract(rig.sent[-1], 0.02) == pytest.approx(held, abs=0.002)
    assert rig.angles == pytest.approx(held, abs=0.002)


@on_setpoints
def test_frozen_states_are_never_sent_back_as_a_target(interface):
    rig = DrivenArm(small_arm(command_interface=interface))
    rig.begin()
    rig.run(0.4, PUSH)
    rig.driver.frozen = True
    rig.run(2.0)
    assert "its data are frozen" in rig.loop.fault.cause and rig.sends_nothing()
    assert np.diff([setpoint[2] for setpoint in rig.sent]).min() >= 0


@on_setpoints
def test_the_speed_slider_slows_the_setpoint_with_the_arm(interface):
    slowed = DrivenArm(small_arm(command_interface=interface, **SCALING))
    unaware = DrivenArm(small_arm(command_interface=interface))
    for rig in (slowed, unaware):
        rig.driver.slider = 30
        rig.begin()
        rig.run(0.7, [0, 0, -1])
        assert rig.sensed.speeds[2] == pytest.approx(-0.3, abs=0.02)
    assert not slowed.loop.fault and slowed.sent[-1] == pytest.approx(slowed.angles, abs=0.01)
    assert "over max_tracking_error" in unaware.loop.fault.cause


@on_all
def test_a_long_lag_runs_if_it_is_stated_and_the_arm_stops_short_of_its_limit(interface):
    model = {"delay": 0.15, "lag": 0.15}
    rig = DrivenArm(small_arm(command_interface=interface, model=model))
    rig.begin()
    rig.run(1.0, [0, 0, -1])
    rig.silent.add("env")
    rig.run(1.5)
    assert not rig.loop.fault and 0.22 <= rig.angles[2] < 0.35

    rig = unstated(model, command_interface=interface)
    rig.begin()
    rig.run(1.0, [0, 0, -1])
    assert "state its delay, lag or play in the robot file's model" in rig.loop.fault.cause


@on_all
def test_a_joint_with_4_cm_of_travel_uses_it_and_does_not_slow_the_others(interface):
    rig = DrivenArm(small_arm(slide=True, command_interface=interface, model={"lag": 0.02}))
    rig.begin()
    rig.run(0.25, [0.3, 0, 0.02])
    assert rig.sensed.speeds == pytest.approx([0.3, 0, 0.02], rel=0.05, abs=1e-3)
    rig.run(1.0, [0, 0, 1])
    assert 0.03 < rig.angles[2] < 0.04 and not rig.loop.fault
    rig.begin()
    assert rig.angles[2] == pytest.approx(0.02, abs=3e-4)
    rig.run(0.3)
    rig.wire(lambda speeds: [*speeds[:2], 0.01])
    rig.run(0.3, [0, 0, 0])
    assert "elbow moved with no command" in rig.loop.fault.cause and rig.angles[2] < 0.024


@on_all
@pytest.mark.parametrize("stop", ["pause", "nobody", "env", "end"])
def test_once_the_arm_is_at_rest_nothing_is_sent(interface, stop):
    rig = DrivenArm(small_arm(command_interface=interface, model={"lag": 0.05}))
    rig.begin()
    rig.run(0.4, PUSH)
    match stop:
        case "pause":
            rig.loop.halt(PAUSE)
        case "nobody":
            rig.loop.held = True
        case "env":
            rig.silent.add("env")
        case "end":
            rig.loop.end()
    rig.run(1.0)
    assert np.abs(rig.driver.arm.speeds).max() < 1e-3 and rig.sends_nothing()


def test_a_stop_that_was_lost_is_sent_again_but_not_to_another_controller():
    for interface, stops in (("velocity", True), ("position", False)):
        rig = DrivenArm(small_arm(command_interface="velocity"))
        rig.begin()
        rig.run(0.2, [0.1, 0, 0])
        rig.silent.add("driver")
        rig.driver.controller_active = False  # It hears nothing, and keeps its velocity.
        rig.run(0.6)
        assert rig.loop.fault and rig.sends_nothing()
        rig.sensed.listeners = [Listener("/controller", interface=interface)]
        rig.silent.clear()
        rig.driver.controller_active = True
        assert rig.sends_nothing() != stops
        assert (abs(rig.driver.arm.speeds[0]) < 1e-3) == stops
    assert "takes position commands" in rig.loop.resume()


@on_all
def test_a_jog_starts_from_the_resting_arm_and_its_end_holds_it(interface):
    rig = DrivenArm(small_arm(command_interface=interface, model={"sag": 0.03, "lag": 0.02}))
    rig.begin()
    rig.loop.halt(PAUSE)
    rig.run(1.0)
    before = rig.angles
    rig.loop.jog = lambda state: Command(Velocity, PUSH)
    rig.run(0.5)
    rig.loop.jog = None
    rig.run(1.0)
    assert rig.angles - before == pytest.approx([0, 0, 0.15], abs=0.02)
    assert rig.angles[1] == pytest.approx(before[1], abs=0.002)
    assert rig.loop.fault == PAUSE and rig.sends_nothing()


@on_all
def test_a_position_command_does_not_overshoot_on_an_arm_that_lags(interface):
    rig = DrivenArm(small_arm(command_interface=interface, model={"delay": 0.1, "lag": 0.1}))
    rig.begin()
    rig.wanted, furthest = Command(Position, [3.0, 0.4, 1.3]), 0
    for _ in range(200):
        rig.tick()
        furthest = max(furthest, rig.angles[2])
    assert furthest == pytest.approx(1.3, abs=0.003)


def test_joint_states_at_10_hz_get_advice_that_fits_the_arm():
    def problems(hertz, **changes):
        rig = DrivenArm(small_arm(**changes))
        for step in range(3 * hertz):
            rig.sensed.on_joint_state(rig.robot.joints, rig.robot.home, [0.0] * 3, step / hertz)
        rig.sensed.speed_scaling = 100
        return " ".join(rig.sensed.findings(step / hertz)[0])

    assert "joint_states_topic" in problems(10) and "ur_type" not in problems(10)
    assert "ur_type" in problems(10, **SCALING)
    assert problems(30, rate=500) == problems(1000) == ""
