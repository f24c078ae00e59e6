"""A base's control loop, filter and guard, over the PyBullet base and on a turned clock."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.records import Action, Status
from dt_rl_env.loading import make_cycle
from dt_rl_env.robots.commands import Step
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.robots.mobile_base.state import MobileBaseState, Scan
from robot_models import PERIOD, ROBOT, Yard
from support import ROOT

BASE = (ROOT / "config/robots/base.yaml").read_text()
LEVEL = (0, 0, 0, 1)


@pytest.mark.parametrize("speed", [0.5, 1.0])
def test_the_base_stops_short_of_an_obstacle_and_can_turn_and_back_away(speed):
    yard = Yard(max_speed=speed)
    yard.face(yard.nearest()[0])
    yard.run(8, (1, 0))
    assert 0.38 < yard.nearest()[1] < 0.5
    yard.run(1, (-1, 0))
    assert yard.nearest()[1] > 0.7 and yard.loop.running


@pytest.mark.parametrize("filtered", [False, True])
def test_behind_the_filter_a_simulated_base_pays_for_the_stop_and_does_not_crash(filtered):
    given = {"mode": "direct", "safety_filter": filtered}
    cycle, rewards = make_cycle(load_experiment("obstacles_ppo", given)), []
    seen = cycle.start(0, 0)
    while seen.status == Status.RUNNING:  # straight at the goal, and so at the first pillar
        _, ahead, left = seen.values[:3]
        turn = math.atan2(left, ahead)
        cycle.send(Action(seen.episode, seen.step, np.float32([abs(turn) < 0.1, 3 * turn])))
        seen = cycle.receive()
        rewards.append(seen.reward)
    ending = (Status.TRUNCATED, -0.1) if filtered else (Status.TERMINATED, -1)
    assert (seen.status, rewards[-1]) == pytest.approx(ending)


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.floats(), st.floats(-0.4, 0.4), st.integers(1, 6)), min_size=1, max_size=4
    )
)
def test_hostile_actions_hit_nothing_and_stay_inside_the_fence(moves):
    yard = Yard(fence=2.5, goal_distances=(1, 2), max_speed=1.0)
    for *action, seconds in [*moves, (1, 0, 4)]:
        yard.run(seconds, action)
    assert yard.loop.running
    yard.world.close()


def test_a_goal_is_relative_to_where_the_base_stands_and_inside_the_fence():
    yard = Yard("goal")
    yard.run(1, (0, 1))
    yard.run(12, (1, 0))
    assert abs(yard.sensed.place) == pytest.approx(5, abs=0.15)
    for _ in range(10):
        goal = yard.begin()
        assert 3.499 <= abs(goal) <= 4.001
        assert abs(yard.sensed.place + goal * np.exp(1j * yard.sensed.yaw)) < 4.65
    yard.run(2, (-1, 0))
    distance = 4 * yard.runner.observe(yard.sensed.state())[0][0]
    assert distance == pytest.approx(abs(goal + 0.93), abs=0.1)


def test_the_policy_sees_the_laser_as_in_training_however_it_is_mounted():
    yard = Yard(laser=(-0.1, 0.05, 2.0))
    yard.face(yard.nearest()[0])
    yard.run(1.5, (1, 0))
    yard.run(1, (0, 0))
    trained, live = np.array(yard.base.scan()), yard.sensed.state().sensors["scan"]
    assert trained[0] < 1.5 and live[0] == pytest.approx(trained[0] - 0.1, abs=0.03)
    assert (np.abs(live - trained) < 0.2).mean() > 0.8


@pytest.mark.parametrize(
    ("broken", "fault", "seconds"),
    [
        ("odom", "odom has gone stale", 0.55),
        ("imu", "imu has gone stale", 0.55),
        ("scan", "scan has gone stale", 0.8),
        ("frozen", "commanded but does not move", 0.85),
        ("env", "", 0.42),
    ],
)
def test_each_fault_stops_the_base(broken, fault, seconds):
    yard = Yard("goal")
    yard.run(1, (1, 0))
    assert yard.command == [0.5, 0]
    yard.broken, yard.driver.frozen = {broken}, broken == "frozen"
    yard.run(seconds, (1, 0))
    assert yard.command == [0, 0]
    assert broken == "env" or fault in yard.loop.fault.cause
    assert yard.guard.latched == (broken == "env")


def test_a_jump_of_the_odometry_waits_for_the_operator():
    yard = Yard("goal")
    yard.sensed.origin = 20
    yard.loop.prepare([Step(None)])
    yard.run(0.5)
    assert "outside its fence" in yard.loop.fault.cause and not yard.loop.resume()
    assert abs(yard.begin()) <= 4.001


def test_odometry_that_jumps_in_an_episode_is_a_fault_at_once():
    yard = Yard("goal")
    yard.run(0.5, (1, 0))
    yard.driver.frozen, yard.driver.place = True, yard.driver.place + 1j
    yard.run(PERIOD, (1, 0))
    assert "sideways position moved with no command" in yard.loop.fault.cause


def sensing(ranges, span=math.tau, orientation=LEVEL, **changes):
    sensed = MobileBaseState(ROBOT.model_copy(update=changes))
    sensed.listeners = [Listener("/base")]
    sensed.on_odometry(0, 0, LEVEL, 0), sensed.on_imu(orientation, 0)
    sensed.on_scan(Scan(-span / 2, span / len(ranges), 0.1, 8.0, ranges), 0)
    return sensed


def test_readings_mean_what_rep_117_says():
    assert sensing([math.inf, 0, -math.inf, math.nan]).obstacles == pytest.approx([0.1])
    assert sensing([9.0, 2.0, 9.0, 9.0]).obstacles == pytest.approx([-2j])
    assert not sensing([math.inf] * 4).problems(0)
    assert "cmd_vel are heard by /base" in sensing([math.inf] * 4).findings(0)[2]
    assert "nothing usable comes on simulated_driver/scan" in sensing([0, math.nan]).problems(0)[0]
    assert "imu" in sensing([1.0], orientation=(0, 0, 0, 0)).problems(0)[0]
    assert "tilts by 0.61" in sensing([1.0], orientation=(0.3, 0, 0, 0.954)).problems(0)[0]
    assert "lacks readings within 30°" in sensing([5.0] * 9, span=0.8).findings(0)[0][0]
    unset = MobileBaseState(ROBOT)
    unset.on_odometry(0, 0, LEVEL, 0), unset.on_scan(Scan(0, 0.1, 0, 0, [1.0]), 0)
    assert "nothing usable comes on simulated_driver/scan" in unset.problems(0)[0]


@pytest.mark.parametrize("no_echo", [0.0, math.nan])
def test_a_laser_that_has_no_inf_can_be_told_that_no_echo_is_free(no_echo):
    ranges = [3.0] * 170 + [no_echo] * 20 + [3.0] * 170
    assert not sensing(ranges).sees_ahead
    sensed = sensing(ranges, no_echo_is_free=True)
    assert sensed.sees_ahead and len(sensed.obstacles) == 340
    assert not sensing([no_echo] * 360, no_echo_is_free=True).problems(0)
    assert "dark or very near things" in sensed.findings(0)[1][0]


@pytest.mark.parametrize("mounting", [(math.pi, 0, 0), (0, -math.pi / 2, math.pi), (0.2, 0.3, 2)])
def test_an_imu_may_be_mounted_any_way(mounting):
    base = Rotation.from_euler("xyz", (0.1, -0.2, 0.7))
    read = (base * Rotation.from_euler("xyz", mounting)).as_quat()
    sensed = sensing([1.0], orientation=read, imu=mounting)
    assert (sensed.roll, sensed.pitch) == pytest.approx((0.1, -0.2))


@pytest.mark.parametrize("delay", [0.0, 0.2], ids=["stamped at its end", "stamped at its start"])
def test_each_beam_of_a_slow_sweep_is_placed_where_the_base_then_was(delay):
    """The base drives and turns inside a round room, whose wall is 2 m from the origin."""
    sensed, times = MobileBaseState(ROBOT), np.linspace(0.8, 1.0, 90)
    for now in np.arange(51) / 50:
        sensed.on_odometry(0.5 * now, 0, (0, 0, math.sin(now / 2), math.cos(now / 2)), now)
    along = 0.5 * times * np.cos(times + np.arange(90) * math.tau / 90)
    ranges = np.sqrt(along**2 + 4 - (0.5 * times) ** 2) - along
    sensed.on_scan(Scan(0, math.tau / 90, 0.1, 8, ranges, 0.2 / 89, 0.2), 1.0, delay)
    assert np.abs(sensed.obstacles) == pytest.approx(np.full(90, 2), abs=1e-3)


@pytest.mark.parametrize(("x", "degrees", "pole"), [(0, 70, 0.32), (0.3, 180, 0.3), (0.3, 358, 0)])
def test_an_obstacle_that_leaves_the_lasers_sight_still_stops_the_base(x, degrees, pole):
    sensed, pole = MobileBaseState(ROBOT.model_copy(update={"laser": (x, 0, 0)})), complex(2, pole)
    safety, travelled = sensed.make_filter(), 0.0
    angles = np.radians(np.arange(-degrees / 2, degrees / 2 + 1))
    for _ in range(400):
        to_pole = pole - travelled - x
        distance = abs(to_pole) if abs(to_pole) > 0.15 else 0
        ranges = np.where(np.abs(angles - np.angle(to_pole)) < 0.01, distance, math.inf)
        sensed.on_odometry(travelled, 0, LEVEL, 0)
        sensed.on_scan(Scan(angles[0], math.radians(1), 0.15, 8, ranges), 0)
        travelled += PERIOD * safety.limit((1, 0), sensed.position, PERIOD)[0]
    assert travelled < 2 and 0.39 < abs(pole - travelled) < 0.5
    assert len(sensed.obstacles) < 20


@pytest.mark.parametrize(
    ("ranges", "span"), [([5.0] * 90, 4.7), ([math.nan] * 5 + [5.0] * 85, math.tau)]
)
def test_the_base_does_not_drive_where_the_laser_is_blind(ranges, span):
    safety = sensing(ranges, span).make_filter()
    assert safety.limit((-1, 0), (0, 0, 0), 0.1) == [0, 0]
    assert safety.limit((1, 0), (0, 0, 0), 0.1) == pytest.approx([0.2, 0])


@pytest.mark.parametrize(
    ("old", "new", "given", "message"),
    [
        ("fence: 5.0", "fence: 3", {}, "goal_distances must rise"),
        ("radius: 0.36", "radius: 36", {}, "radius 36 must be"),
        ("[0.0, 0.0, 0.0]", "[0, 0, 180]", {}, "metres and radians"),
        ("fence:", "imu: [180, 0, 0]\nfence:", {}, "imu looks like degrees"),
        ("scan_topic: /scan", "scan_topic:", {}, "scan_topic has no value"),
        ("TwistStamped", "stamped", {}, "did you mean twiststamped"),
        ("scan_topic: /scan", "", {}, "scan_topic is missing"),
        ("/scan", '""', {"task": "obstacles"}, "needs the robot file's scan_topic"),
        ("", "", {"task": "ur5_reacher"}, "describes no arm"),
        ("", "", {"robot_file": "ur5"}, "describes no base"),
        ("", "", {"robot": "driver"}, "start the base's"),
        ("", "", {"tf_prefix": "a"}, "does not apply to task goal"),
    ],
)
def test_what_does_not_suit_a_base_is_refused(old, new, given, message):
    Path("mine.yaml").write_text(BASE.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_experiment("goal_ppo", {"mode": "realtime", "robot_file": "mine.yaml"} | given)
