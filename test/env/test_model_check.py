"""A robot file with a URDF, against the driver's URDF and its TCP pose."""

import re
from math import pi

import numpy as np
import pytest

from arms import arm, edited, frame, part, robot_file, saved, small_arm
from dt_rl_env.robots.arm.model_check import description_mismatch, tcp_mismatch


def planar(length, offset=0.0):
    """Return an arm of two parallel axes. `offset` moves the second frame along its axis."""
    parts = part("j1", "l0", "l1") + part("j2", "l1", "l2", xyz=f"0 {offset} {length}")
    return f'<robot name="planar"><link name="l0"/>{parts}{frame("l2", "tool0")}</robot>'


def test_the_distance_between_parallel_axes_is_compared():
    robot = arm(robot_file(saved(planar(0.3))))
    assert "up to 30.0 cm" in description_mismatch(robot, planar(0.6))
    assert description_mismatch(robot, planar(0.302, offset=0.2)) == ""


def with_base(prefix, *parts):
    """Return the small arm with a UR's link `base`, which is turned half a turn."""
    base = frame("l0", f"{prefix}base", f'0 0 0" rpy="0 0 {pi}')
    other = frame("l0", "right_base", "1 0 0")
    urdf = small_arm(frame("l3", "tool0"), other, base, *parts)
    return urdf.replace('name="j', f'name="{prefix}j')


def in_base(place):
    return np.multiply(place, (-1, -1, 1))


@pytest.mark.parametrize("prefix", ["", "left_"])
def test_the_tcp_pose_is_in_the_arms_own_base_link(prefix):
    robot, pose = arm(robot_file(saved(with_base(prefix)))), [0.3, 0.5, 0.7]
    assert tcp_mismatch(robot, pose, in_base(robot.kinematics.tip(pose))) == ""
    assert tcp_mismatch(robot, pose, robot.kinematics.tip(pose))


def test_the_base_link_moves_with_a_rail():
    rail = '<link name="floor"/>' + part("rail", "floor", "l0", "prismatic", "0 0 0", "1 0 0")
    robot = arm(robot_file(saved(with_base("").replace('<link name="l0"/>', rail))))
    assert tcp_mismatch(robot, [0.7, 0, 0, 0], (0, 0, 1)) == ""


def test_following_the_advice_on_a_pendants_tool_ends_the_mismatch():
    file, pose = robot_file(saved(with_base(""))), [0.3, 0.5, 0.7]
    saved(with_base("", frame("tool0", "pendant", "0.02 0 0.15")), "real.urdf")
    real = arm(edited(file, "real.yaml", urdf="real.urdf", tip_link="pendant"))
    tcp = in_base(real.kinematics.tip(pose))
    parent, xyz = re.search(
        r'fixed to (\w+) at xyz="(.*?)"', tcp_mismatch(arm(file), pose, tcp)
    ).groups()
    saved(with_base("", frame(parent, "added", xyz)))
    assert tcp_mismatch(arm(edited(file, tip_link="added")), pose, tcp) == ""
