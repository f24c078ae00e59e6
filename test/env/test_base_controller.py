"""A base behind a controller with limits of its own, and with a laser that reorders its beams."""

from math import inf, nan, pi, tau

import numpy as np
import pytest

from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.robots.mobile_base.state import MobileBaseState, Scan
from robot_models import ROBOT

LEVEL = (0, 0, 0, 1)
ACCELERATIONS = ("max_acceleration", "max_acceleration_reverse", "min_acceleration")
DECELERATIONS = ("max_deceleration", "max_deceleration_reverse")
DEFAULTS = dict.fromkeys([*ACCELERATIONS, *DECELERATIONS, "max_jerk", "min_jerk"], nan) | {
    "has_acceleration_limits": True,
    "has_jerk_limits": True,
}


def behind_controller(limits, axis="linear.x", **changes):
    base = MobileBaseState(ROBOT.model_copy(update=changes))
    parameters = {f"{axis}.{name}": value for name, value in limits.items()}
    base.listeners = [Listener("/recorder"), Listener("/wheels", parameters=parameters)]
    return base


@pytest.mark.parametrize("axis", ["linear.x", "angular.z"])
@pytest.mark.parametrize(
    ("limits", "named"),
    [
        ({"max_acceleration": 0.5}, "max_acceleration"),
        ({"max_acceleration": 3.0, "max_deceleration": -0.5}, "max_deceleration"),
        ({"max_acceleration": 3.0, "max_deceleration_reverse": 0.5}, "max_deceleration_reverse"),
        ({"max_acceleration": 3.0, "max_acceleration_reverse": -0.5}, "max_acceleration_reverse"),
        ({"max_acceleration": 0.5, "max_deceleration": -3.0}, "max_acceleration"),
        ({"max_jerk": 0.5}, "max_jerk"),
        ({"max_jerk": 100.0, "min_jerk": -0.5}, "min_jerk"),
    ],
)
def test_a_controller_that_stops_too_slowly_is_refused(limits, named, axis):
    base = behind_controller(DEFAULTS | limits, axis)
    assert base.mismatch().startswith("/wheels") and f"0.5 ({axis}.{named})" in base.mismatch()
    assert base.mismatch() in base.findings(0)[0]


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"max_acceleration": 2.0, "max_jerk": 40.0},
        {"max_acceleration": 0.5, "max_deceleration": -2.0, "max_deceleration_reverse": 2.0},
        {"max_acceleration": 0.5, "has_acceleration_limits": False},
        {"max_jerk": 0.0, "has_jerk_limits": False},
        {"max_deceleration": -0.5},  # ignored without max_acceleration
        {"max_acceleration": 3.0, "min_acceleration": -0.5},  # deprecated, and ignored
    ],
)
def test_limits_that_do_not_lengthen_a_stop_are_accepted(limits):
    assert not behind_controller(DEFAULTS | limits).mismatch()


def test_an_early_controller_brakes_at_its_min_acceleration():
    limits = {"max_acceleration": 3.0, "min_acceleration": -0.5}
    assert "0.5 (linear.x.min_acceleration)" in behind_controller(limits).mismatch()
    assert not behind_controller(limits, max_acceleration=0.5, stop_acceleration=0.5).mismatch()


def test_a_controller_is_not_judged_on_half_of_its_answers():
    base = behind_controller({"max_acceleration": 0.5})
    base.pending = "asking"
    assert not base.mismatch()
    base.pending = ""
    assert base.mismatch()


def test_open_loop_odometry_is_named_in_a_check_and_in_a_run():
    base = MobileBaseState(ROBOT)
    base.listeners = [Listener("/wheels", parameters={"open_loop": True})]
    (warning,) = base.unchecked()
    assert "/wheels has open_loop true" in warning and warning in base.findings(0)[1]


BEAMS, SWEEP, SPEED = 360, 0.18, 0.5
OLDEST_FIRST = np.linspace(1 - SWEEP, 1, BEAMS)
ORDERS = {
    "oldest first": OLDEST_FIRST,
    "newest first": OLDEST_FIRST[::-1],
    "from mid-sweep": np.roll(OLDEST_FIRST[::-1], BEAMS // 2),
}


def approaching(post, times, angle_min, time_increment=SWEEP / (BEAMS - 1)):
    """Drive along x for a second, and take in one sweep that shows a thin post."""
    base = MobileBaseState(ROBOT)
    for now in np.arange(51) / 50:
        base.on_odometry(SPEED * now, 0, LEVEL, now)
    to_post = post - SPEED * times
    misses = np.angle(to_post / np.exp(1j * (angle_min + np.arange(BEAMS) * tau / BEAMS)))
    ranges = np.where(np.abs(misses) <= 0.6 * tau / BEAMS, np.abs(to_post), inf)
    base.on_scan(Scan(angle_min, tau / BEAMS, 0.1, 8.0, ranges, time_increment, SWEEP), 1.0)
    return base


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("angle_min", [0, -pi], ids=["seam ahead", "seam behind"])
@pytest.mark.parametrize("post", [2 + 0.05j, 2 - 0.05j])
def test_the_clearance_is_kept_in_any_order_of_the_beams(post, angle_min, order):
    safety, x = approaching(post, ORDERS[order], angle_min).make_filter(), SPEED
    for _ in range(300):
        x += 0.02 * safety.limit((SPEED, 0), (x, 0, 0), 0.02)[0]
    assert -0.005 < abs(post - x) - ROBOT.radius - ROBOT.clearance < 0.12


def test_a_negative_time_increment_puts_the_newest_beam_first():
    base = approaching(2 - 0.05j, ORDERS["newest first"], 0, -SWEEP / (BEAMS - 1))
    assert np.abs(base.obstacles - (2 - 0.05j)).max() < 0.02
