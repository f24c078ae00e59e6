"""The tip, the joints and the limits that `dt-rl robot` takes from a URDF."""

from math import pi

import pytest

from arms import LIMIT, arm, edited, frame, mimic, part, robot_file, saved, small_arm
from dt_rl.robot_file.write import write_robot_file
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import RobotFileSettings
from support import NO_STOP

TOOL = frame("l3", "tool0")
CAMERA = (
    frame("l3", "wrist_camera_link", "0 0.06 0")
    + frame("wrist_camera_link", "screw")
    + frame("screw", "color_frame")
    + frame("color_frame", "color_optical_frame")
)
PISTON = part("piston", "l1", "rod", more=mimic("j2"))


def two_fingers(palm, left="a", right="b"):
    return part(left, palm, f"{left}_link", xyz="0.03 0 0.05") + part(
        right, palm, f"{right}_link", xyz="-0.03 0 0.05", more=mimic(left)
    )


ENDS = {
    "gripper and camera": (
        frame("l3", "arm_end_effector_link")
        + frame("arm_end_effector_link", "palm", "0 0 0")
        + two_fingers("palm", "left_knuckle", "right_knuckle")
        + part("left_tip", "left_knuckle_link", "left_finger_tip_link", more=mimic("left_knuckle"))
        + CAMERA,
        "arm_end_effector_link",
    ),
    "camera and no tool frame": (frame("l3", "plate") + CAMERA, "plate"),
    "only a camera": (CAMERA, "l3"),
    "one jaw": (part("gripper", "l3", "jaw"), "l3"),
    "a numbered jaw": (part("4", "l3", "moving_jaw_v1"), "l3"),
    "a nameless jaw beside the tool frame": (
        frame("l3", "gripper_frame_link") + part("4", "l3", "l4"),
        "gripper_frame_link",
    ),
    "nameless fingers, one a mimic": (frame("l3", "palm") + two_fingers("palm"), "palm"),
    "nameless fingers": (part("a", "l3", "la") + part("b", "l3", "lb"), "l3"),
    "a mimic beside the upper arm": (PISTON + frame("l3", "plate"), "plate"),
    "a mimic beside the last joint": (part("cover", "l2", "lid", more=mimic("j3")) + TOOL, "tool0"),
    "a mimic beside the tool": (part("cover", "l3", "lid", more=mimic("j1")) + TOOL, "tool0"),
}


@pytest.mark.parametrize("end", ENDS)
def test_the_tip_is_the_tool_frame_and_only_the_arms_joints_are_listed(end):
    parts, tip = ENDS[end]
    robot = arm(robot_file(saved(small_arm(parts))))
    assert (robot.tip_link, robot.joints) == (tip, ("j1", "j2", "j3"))


@pytest.mark.parametrize(("joint", "link"), [("wrist_roll", "gripper"), ("j4", "Fixed_Jaw")])
def test_a_joint_that_turns_the_gripper_belongs_to_the_arm(joint, link):
    robot = arm(robot_file(saved(small_arm(part(joint, "l3", link), part("Jaw", link, "moving")))))
    assert (robot.tip_link, robot.joints[3:]) == (link, (joint,))


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        (frame("l3", "drill") + frame("l3", "probe", "0.1 0 0"), "drill, probe"),
        (part("pan", "l1", "head") + TOOL, "l3 and head"),
        (part("wheel", "l0", "tyre"), "l3 and tyre"),
    ],
    ids=["two tools", "a head", "a wheel"],
)
def test_it_asks_where_the_tip_is_in_doubt(parts, named):
    with pytest.raises(InputError, match=f"{named}; .*tip_link:=LINK"):
        robot_file(saved(small_arm(parts)))


def test_it_prints_what_it_chose_and_what_it_left_out(capsys):
    robot_file(saved(small_arm(TOOL, two_fingers("tool0"))))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["tip: tool0", "joints: j1, j2, j3", "left out: no joint"]
    assert lines[4] == "gripper: a"


@pytest.mark.parametrize(
    "parts", ["", TOOL, frame("l3", "plate"), part("j4", "l3", "l4")], ids=range(4)
)
def test_a_mimic_joint_that_moves_the_tip_is_refused_by_name(parts):
    urdf = saved(small_arm(parts, elbow=mimic("j2")))
    with pytest.raises(InputError, match="j3 moves the tip and mimics j2"):
        robot_file(urdf)


def test_a_robot_file_is_not_told_to_add_a_mimic_joint():
    file = robot_file(saved(small_arm(TOOL)), joints=["j1", "j2"], lower=None, upper=None)
    saved(small_arm(TOOL, elbow=mimic("j2")))
    with pytest.raises(InputError, match="j3 moves the tip and mimics j2"):
        arm(edited(file, home=[0, 0]))


@pytest.mark.parametrize(
    ("soft", "limits"),
    [
        ('soft_lower_limit="0.5" soft_upper_limit="1.5"', (0.5, 1.5)),
        ('soft_lower_limit="-3" soft_upper_limit="1.5"', (-2, 1.5)),
        ('soft_lower_limit="0" soft_upper_limit="0"', (-2, 2)),
        ("", (-2, 2)),
    ],
)
def test_the_narrower_limits_are_written_and_the_hard_ones_stay_valid(soft, limits):
    file = robot_file(saved(small_arm(TOOL, elbow=f'<safety_controller {soft} k_velocity="2"/>')))
    assert (arm(file).lower[2], arm(file).upper[2]) == limits
    assert arm(edited(file, lower=[-2] * 3, upper=[2] * 3)).upper[2] == 2


def test_home_is_inside_a_range_that_lies_beyond_half_a_turn():
    urdf = small_arm(TOOL, elbow=LIMIT.replace('"-2"', '"3.5"').replace('"2"', '"5"'))
    assert 3.7 < arm(robot_file(saved(urdf))).home[2] < 4.8


def written(urdf, home):
    options = RobotFileSettings(urdf=saved(urdf), home=home)
    return arm(str(write_robot_file(options, NO_STOP)))


@pytest.mark.parametrize("reported", [pi, -pi])
def test_a_continuous_joint_on_the_seam_has_room_to_both_sides(reported):
    robot = written(small_arm(TOOL).replace("revolute", "continuous", 1), (reported, 0.5, 1))
    assert (robot.lower[0], robot.upper[0]) == pytest.approx(
        (reported - 2 * pi, reported + 2 * pi), abs=1e-4
    )


def test_a_home_outside_the_limits_names_the_way_out():
    with pytest.raises(InputError, match=r"j2 would be at 2\.5, .* -2 to 2; .*home:="):
        written(small_arm(TOOL), (0, 2.5, 1))
