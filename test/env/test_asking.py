"""What an arm's driver says of itself, against the robot file."""

import pytest

from dt_rl_env.robots.arm.controller import Activity, controllers, topic_mismatch
from dt_rl_env.robots.arm.model_check import description_mismatch, tcp_mismatch
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.driver_state import Listener
from stand_in import MODELS, urdf
from support import robot


@pytest.mark.parametrize("described", MODELS)
@pytest.mark.parametrize("name", ["ur5", "ur5e"])
def test_a_description_agrees_with_its_own_model_alone_whatever_the_mounting_and_tool(
    name, described
):
    with_tool = robot(name).model_copy(update={"dh_d": (*robot(name).dh_d[:5], 0.4)})
    mismatch = description_mismatch(with_tool, urdf(described))
    assert mismatch == "" if described == name else f"describes {described}," in mismatch


def test_a_calibration_is_no_mismatch():
    calibrated = urdf("ur5").replace("-0.425", "-0.4268").replace("1.5707963267948966", "1.5695")
    assert description_mismatch(robot(), calibrated) == ""


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<robot",
        urdf("ur10", prefix="right_"),
        urdf("ur10").replace('xyz="0 0 1"', 'xyz="0 0"'),
        urdf("ur10").replace('<parent link="3"/>', '<parent link="4"/>'),
    ],
    ids=["empty", "cut", "another arm's", "bad axis", "loop"],
)
def test_a_description_that_is_not_of_these_joints_says_nothing(text):
    assert description_mismatch(robot(), text) is None


def test_the_tcp_pose_is_in_the_robots_own_frame_and_counts_only_at_rest():
    home, sensed = robot().home, ArmState(robot())
    assert tcp_mismatch(robot(), home, (0.104, -0.019, 0.770)) == ""
    assert "TCP offset" in tcp_mismatch(robot(), home, (-0.104, 0.019, 0.770))
    sensed.on_joint_state(robot().joints, home, [0.5] * 6, 0.0)
    sensed.on_tcp((0, 0, 0), 0.0)
    assert sensed.mismatch() == "" and "no TCP pose" in sensed.unchecked()[-1]


@pytest.mark.parametrize(
    ("topic", "interface", "refused"),
    [
        ("/forward_effort_controller/commands", "", True),
        ("/JointPositionCmd", "", True),
        ("/position_lab/forward_velocity_controller/commands", "", False),
        ("/was_position/commands", "velocity", False),
        ("/speeds", "", False),
    ],
)
def test_a_topics_name_counts_where_no_controller_answers(topic, interface, refused):
    arm = robot().model_copy(update={"command_topic": topic})
    assert bool(topic_mismatch(arm, [Listener("/node", interface=interface)])) is refused


def test_a_driver_of_any_name_counts_and_a_recorder_does_not():
    drivers = [
        Listener("/left/forward_velocity_controller"),
        Listener("/bridge", relays=True),
        Listener("/renamed", interface="velocity"),
    ]
    assert controllers(robot(), [Listener("/rosbag2_recorder"), *drivers]) == drivers


def test_two_managers_that_disagree_leave_the_state_unknown_and_one_may_change_its_word():
    activity = Activity()
    for second in range(4):
        activity.on_report("active", second)
        activity.on_report("inactive", second + 0.3)
        assert activity.state is None
    assert activity.conflicting
    activity.on_report("inactive", 5.3)
    assert activity.state is None, "one lost report decides nothing"
    for second, state, known in [(15, "active", "active"), (16, "inactive", None)]:
        activity.on_report(state, second)
        assert (activity.state, activity.conflicting) == (known, False)
    activity.on_report("inactive", 17)
    assert activity.state == "inactive"


@pytest.mark.parametrize("speeds", [[], [float("nan")] * 6])
def test_missing_velocities_are_named(speeds):
    sensed = ArmState(robot())
    sensed.on_joint_state(robot().joints, robot().home, speeds, 0.0)
    assert "velocities on simulated_driver/joint_states are missing" in sensed.problems(0.0)[0]
