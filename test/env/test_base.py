"""A base's pilot, filter and guard, over the PyBullet base and on a turned clock."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_env.robots.base.pilot import BasePilot
from dt_rl_env.robots.base.simulated_driver import SimulatedBase
from dt_rl_env.robots.base.view import BaseView, Scan
from dt_rl_env.robots.guard import Guard
from dt_rl_env.robots.loading import load_robot
from dt_rl_env.tasks import make_task
from support import ROOT

BASE = (ROOT / "config/robots/base.yaml").read_text()
ROBOT = load_robot(load_experiment("goal_ppo", {"mode": "realtime"}))
PERIOD, LEVEL = 1 / ROBOT.rate, (0, 0, 0, 1)


class Yard:
    def __init__(self, task="obstacles", **changes):
        self.robot, self.now, self.ticks = ROBOT.model_copy(update=changes), 0.0, 0
        self.scenario = make_task(task, PERIOD)
        self.scenario.reset(seed=0)
        self.driver, self.view = SimulatedBase(self.robot, self.scenario.base), BaseView(self.robot)
        self.view.listeners, self.broken, self.command = 1, set(), [0.0, 0.0]
        self.pilot, self.guard = BasePilot(self.view, 0.1, lambda: self.now), Guard(self.robot)
        self.goal = self.begin()

    def begin(self):
        self.pilot.prepare()
        self.run(1.0)
        assert self.pilot.ready, self.pilot.fault
        return self.pilot.begin(np.random.default_rng(self.ticks))

    def run(self, seconds, action=None):
        driver, view = self.driver, self.view
        for _ in range(round(seconds / PERIOD)):
            self.now, self.ticks, before = self.now + PERIOD, self.ticks + 1, self.command
            driver.step()
            if "odom" not in self.broken:
                view.on_odometry(driver.place.real, driver.place.imag, driver.orientation, self.now)
            if "imu" not in self.broken:
                view.on_imu(driver.orientation, self.now)
            if "scan" not in self.broken and self.ticks % 5 == 0:
                view.on_scan(driver.scan(), self.now)
            if action is not None:
                self.pilot.engage(np.array(action))
            self.pilot.on_guard("")
            if "env" not in self.broken and (command := self.pilot.tick()):
                self.guard.on_heartbeat(command, self.now)
                self.command = command
            self.command = self.guard.tick(self.now) or self.command
            driver.on_command(*self.command)
            assert abs(self.command[0]) <= self.robot.max_speed
            assert np.abs(np.subtract(self.command, before)).max() <= 2 * PERIOD + 1e-9
            assert not self.scenario._crashed()
            assert abs(driver.place) < self.robot.fence + 0.15

    def face(self, place):
        for _ in range(60):
            error = np.angle((place - self.view.place) / np.exp(1j * self.view.yaw))
            self.run(0.1, (0, 3 * error))

    def nearest(self):
        around = self.view.obstacles - self.view.place
        return self.view.obstacles[np.abs(around).argmin()], np.abs(around).min()


@pytest.mark.parametrize("speed", [0.5, 1.0])
def test_the_base_stops_short_of_an_obstacle_and_can_turn_and_back_away(speed):
    yard = Yard(max_speed=speed)
    yard.face(yard.nearest()[0])
    yard.run(8, (1, 0))
    assert 0.38 < yard.nearest()[1] < 0.5
    yard.run(1, (-1, 0))
    assert yard.nearest()[1] > 0.7 and yard.pilot.running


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
    assert yard.pilot.running
    yard.scenario.close()


def test_a_goal_is_relative_to_where_the_base_stands_and_inside_the_fence():
    yard = Yard("goal")
    yard.run(1, (0, 1))
    yard.run(12, (1, 0))
    assert abs(yard.view.place) == pytest.approx(5, abs=0.15)
    for _ in range(10):
        goal = complex(*yard.begin())
        assert yard.pilot.pose() == pytest.approx([0] * 5, abs=0.01)
        assert 3.5 <= abs(goal) <= 4
        assert abs(yard.view.place + goal * np.exp(1j * yard.view.yaw)) < 4.65
    yard.run(2, (-1, 0))
    assert yard.pilot.pose()[:2] == pytest.approx([-0.93, 0], abs=0.1)


def test_the_policy_sees_the_laser_as_in_training_however_it_is_mounted():
    yard = Yard(laser=(-0.1, 0.05, 2.0))
    yard.face(yard.nearest()[0])
    yard.run(1.5, (1, 0))
    yard.run(1, (0, 0))
    trained, live = np.array(yard.scenario.base.scan()), np.array(yard.pilot.scan())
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
    assert fault in yard.pilot.fault and yard.guard.latched == (broken == "env")


def test_a_jump_of_the_odometry_waits_for_the_operator():
    yard = Yard("goal")
    yard.pilot._safety.centre = 20
    yard.pilot.prepare()
    yard.run(0.5)
    assert "outside its fence" in yard.pilot.fault and not yard.pilot.resume()
    assert abs(complex(*yard.begin())) <= 4


def sensing(ranges, span=math.tau, orientation=LEVEL):
    view = BaseView(ROBOT)
    view.listeners = 1
    view.on_odometry(0, 0, LEVEL, 0), view.on_imu(orientation, 0)
    view.on_scan(Scan(-span / 2, span / len(ranges), 0.1, 8.0, ranges), 0)
    return view


def test_readings_mean_what_rep_117_says():
    assert sensing([math.inf, 0, -math.inf, math.nan]).obstacles == pytest.approx([0.1])
    assert sensing([9.0, 2.0, 9.0, 9.0]).obstacles == pytest.approx([-2j])
    assert not sensing([math.inf] * 4).problems(0)
    assert "nothing usable comes on simulated_driver/scan" in sensing([0, math.nan]).problems(0)[0]
    assert "imu" in sensing([1.0], orientation=(0, 0, 0, 0)).problems(0)[0]
    assert "tilts by 0.61" in sensing([1.0], orientation=(0.3, 0, 0, 0.954)).problems(0)[0]
    assert "lacks readings within 30°" in sensing([5.0] * 9, span=0.8).findings(0)[0][0]
    unset = BaseView(ROBOT)
    unset.on_odometry(0, 0, LEVEL, 0), unset.on_scan(Scan(0, 0.1, 0, 0, [1.0]), 0)
    assert "nothing usable comes on simulated_driver/scan" in unset.problems(0)[0]


@pytest.mark.parametrize(("x", "degrees", "pole"), [(0, 70, 0.32), (0.3, 180, 0.3), (0.3, 358, 0)])
def test_an_obstacle_that_leaves_the_lasers_sight_still_stops_the_base(x, degrees, pole):
    view, pole = BaseView(ROBOT.model_copy(update={"laser": (x, 0, 0)})), complex(2, pole)
    safety, travelled = BasePilot(view, 0.1, float)._safety, 0.0
    angles = np.radians(np.arange(-degrees / 2, degrees / 2 + 1))
    for _ in range(400):
        to_pole = pole - travelled - x
        distance = abs(to_pole) if abs(to_pole) > 0.15 else 0
        ranges = np.where(np.abs(angles - np.angle(to_pole)) < 0.01, distance, math.inf)
        view.on_odometry(travelled, 0, LEVEL, 0)
        view.on_scan(Scan(angles[0], math.radians(1), 0.15, 8, ranges), 0)
        travelled += PERIOD * safety.follow((1, 0), view.position, PERIOD)[0]
    assert travelled < 2 and 0.39 < abs(pole - travelled) < 0.5
    assert len(view.obstacles) < 20


@pytest.mark.parametrize(
    ("ranges", "span"), [([5.0] * 90, 4.7), ([math.nan] * 5 + [5.0] * 85, math.tau)]
)
def test_the_base_does_not_drive_where_the_laser_is_blind(ranges, span):
    safety = BasePilot(sensing(ranges, span), 0.1, float)._safety
    assert safety.follow((-1, 0), (0, 0, 0), 0.1) == [0, 0]
    assert safety.follow((1, 0), (0, 0, 0), 0.1) == pytest.approx([0.2, 0])


@pytest.mark.parametrize(
    ("old", "new", "given", "message"),
    [
        ("fence: 5.0", "fence: 3", {}, "goal_distances must rise"),
        ("radius: 0.36", "radius: 36", {}, "radius 36 must be"),
        ("[0.0, 0.0, 0.0]", "[0, 0, 180]", {}, "metres and radians"),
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
