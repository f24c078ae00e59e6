"""The tip's orientation: holding it, turning it, and inverse kinematics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from arms import arm, edited
from dt_rl_env import RobotInfo, TipVelocity
from dt_rl_env.robots.arm.filter import ArmFilter
from dt_rl_env.robots.commands import Command
from gripping import LAGS, panda, scripted
from support import ROOT

DOWN = np.diag([1.0, -1.0, -1.0])


def turn(state, start=DOWN):
    return Rotation.from_matrix(state.tip_rotation @ start.T).as_rotvec()


@pytest.mark.parametrize("model", [None, LAGS])
def test_zeros_hold_the_orientation_also_along_the_floor_and_the_box(model):
    with scripted(panda(model=model)) as run:
        for linear in [0, 0.15, 0.1], [0.1, -0.15, -0.15], [-0.15, -0.15, -0.1]:
            for _ in range(12):
                state = run(0.2, TipVelocity(linear, angular=[0, 0, 0]))
                assert np.linalg.norm(turn(state)) < np.radians(0.7)
        assert state.tip[0] < 0.42 and state.tip[1] < -0.27 and state.tip[2] < 0.04, "it slid"


def test_an_angular_velocity_turns_about_the_roots_axis_and_leaves_the_tip():
    with scripted() as run:
        start, state = run(0), run(2, TipVelocity([0, 0, 0], angular=[0.15, 0, 0.2]))
        assert turn(state) == pytest.approx([0.3, 0, 0.4], abs=0.015)
        assert state.tip == pytest.approx(start.tip, abs=0.003)


def test_an_arm_that_was_moved_meanwhile_does_not_turn_back():
    robot, hold = arm("panda"), Command(TipVelocity, [0.0] * 6)
    safety, turned = ArmFilter(robot), [*robot.home[:6], 0.2]
    safety.sense(0.01), safety.desired_velocity(hold, robot.home)
    safety.sense(0.01)
    assert max(safety.desired_velocity(hold, turned)) > 1
    safety.sense(0.01), safety.sense(0.01)
    assert safety.desired_velocity(hold, turned) == pytest.approx([0] * 7, abs=1e-9)


@pytest.mark.parametrize("command", [([0.3, 0, 0.2], [0, 0, 0]), ([0, 0, 0], [0.5, 0, 0])])
def test_near_a_singularity_the_joints_are_slow_and_smooth(command):
    """The first command stretches the elbow, and the second starts with the wrist in line."""
    wide = {"workspace_low": [-2, -2, 0], "workspace_high": [2, 2, 2], "sensors": None}
    wide |= {"lower": [-6] * 6, "upper": [6] * 6, "max_force": None}
    home = [0, -1.0, 0.6, -1.2, -1.57 if any(command[0]) else 0.001, 0]
    with scripted(edited(ROOT / "config/robots/ur5_peg.yaml", home=home, **wide)) as run:
        speeds = np.array([run(0.04, TipVelocity(*command)).velocity for _ in range(100)])
    assert np.abs(speeds).max() <= 1.001
    for joint in speeds.T:
        assert np.count_nonzero(np.diff(np.sign(joint[np.abs(joint) > 0.05]))) <= 4


@given(st.sampled_from(["panda", "ur5_peg"]), st.integers(0, 999), st.booleans())
def test_inverse_kinematics_finds_a_pose_near_home_again(name, seed, with_rotation):
    robot = RobotInfo(arm(name))
    pose = robot.home + np.random.default_rng(seed).uniform(-0.3, 0.3, len(robot.home))
    if robot.allows(pose, 0.06):
        rotation = robot.tip_rotation(pose) if with_rotation else None
        found = robot.inverse_kinematics(robot.tip(pose), rotation)
        assert robot.tip(found) == pytest.approx(robot.tip(pose), abs=2e-6)
        assert not with_rotation or robot.tip_rotation(found) == pytest.approx(rotation, abs=1e-5)
        assert np.abs(found - robot.home).max() < 0.6 and robot.allows(found, 0.02)


@pytest.mark.parametrize(
    ("tip", "rotation", "message"),
    [
        ([2, 0, 0.3], None, r"cannot reach \[2.0, 0.0, 0.3\] within the joint limits"),
        ([0.5, 0, 0.011], DOWN, "too close to the floor"),
        ([0.5, 0.4, 0.2], None, "the tip's y is 0.400 m"),
        ([0.5, 0], None, "3 finite numbers"),
        ([0.5, 0, 0.2], [0, 0, 0, 1], "3 × 3 rotation matrix"),
        ([0.5, 0, 0.2], -DOWN, "3 × 3 rotation matrix"),
    ],
)
def test_inverse_kinematics_says_why_there_is_no_pose(tip, rotation, message):
    with pytest.raises(ValueError, match=message):
        RobotInfo(arm("panda")).inverse_kinematics(tip, rotation)
