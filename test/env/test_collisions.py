"""The safety filter keeps an arm off itself, the floor and the obstacles."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from true_shapes import LAG, OPEN, ExploringArm, TrueShapes, allowed_share, cell

from arms import arm, edited, frame, part, robot_file, saved, small_arm, ur5_on
from driven_arm import INTERFACES, DrivenArm
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.arm.collision import kernels
from dt_rl_env.robots.arm.collision.fit import distances_to, fit_capsules
from dt_rl_env.robots.arm.filter import ArmFilter
from dt_rl_env.robots.commands import Command, Step, TipVelocity, Velocity
from dt_rl_env.safety.states import PAUSE
from dt_rl_env.tasks.task import RobotInfo
from support import ROOT, robot

UR5 = ROOT / "config/robots/ur5.yaml"
DOWN = [0.0, -1.2, 1.7, -2.07, -1.57, 0.0]  # the UR5's flange points down, 0.21 m above the floor
WRIST_IN_FOREARM = [3.23, -1.13, -0.44, 1.22, 3.58, -0.93]
POST = {"centre": [0.48, 0.37, 0.12], "size": [0.1, 0.1, 0.24], "name": "post"}
points = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)


def ur5(**changes):
    return ur5_on(
        changes.pop("on", "velocity"), **OPEN | {"home": DOWN, "obstacles": None} | changes
    )


def drive(config, command, seconds, pose=None):
    """Run the filter on an ideal arm. Return the poses, and the limits that overrode it."""
    safety, poses, limits = ArmFilter(config), [np.array(pose or config.home)], set()
    for _ in range(round(seconds * config.rate)):
        now = poses[-1].tolist()
        speeds = safety.limit(safety.desired_velocity(command, now), now, 1 / config.rate)
        poses.append(poses[-1] + np.divide(speeds, config.rate))
        limits.add(safety.overrode)
    return [pose.tolist() for pose in poses], limits - {""}


def line(start, end):
    return np.linspace(start, end, 400)


@given(points, points, points, points)
def test_the_distance_between_capsules_is_that_of_their_nearest_points(a, b, c, d):
    capsules = np.array([[*a, *b, 0.1], [*c, *d, 0.2]])
    sampled = distances_to(capsules[:1], line(c, d)).min() - 0.2
    assert kernels._to_capsule(capsules, 0, 1) == pytest.approx(sampled, abs=0.005)


@given(points, points, points)
def test_the_distance_to_a_box_is_signed(a, b, half):
    half = np.abs(half)
    beyond = np.abs(line(a, b)) - half
    sampled = (np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(1).clip(max=0)).min()
    box = np.array([[0, 0, 0, *half, *np.eye(3).ravel()]])
    found = kernels._to_box(np.array([[*a, *b, 0.1]]), 0, box, 0, np.inf)
    assert found == pytest.approx(sampled - 0.1, abs=0.005)


@pytest.mark.parametrize("size", [(0.02, 0.01, 0.05), (0.1, 0.12, 0.4), (0.2, 0.2, 0.0)])
def test_capsules_cover_a_shape_and_stand_out_little(size):
    random = np.random.default_rng(1)
    vertices = random.uniform(-0.5, 0.5, (60, 3)) * size
    capsules, hull = fit_capsules(vertices), ConvexHull(vertices, qhull_options="QJ")
    surface = np.einsum("pc,tcx->tpx", random.dirichlet([0.5] * 3, 200), vertices[hull.simplices])
    assert distances_to(capsules, surface.reshape(-1, 3)).min(0).max() < 0.002
    ends = capsules[:, :6].reshape(-1, 2, 3) @ hull.equations[:, :3].T + hull.equations[:, 3]
    assert (ends.max((1, 2)) + capsules[:, 6]).max() < 0.025


@pytest.mark.parametrize(
    ("name", "interface", "model"),
    [("panda", "velocity", LAG), ("xarm6", "position", None)],
)
def test_the_makers_meshes_never_touch_even_if_the_env_node_dies(name, interface, model):
    rig = ExploringArm(cell(name, interface, model=model), name, seed=1)
    for number in range(1, 17):
        rig.episode(number)
    assert rig.nearest[0] > 0 and rig.at_a_limit > 100


@pytest.mark.parametrize("name", ["panda", "xarm6"])
def test_the_filter_allows_nine_in_ten_poses_with_5_cm_of_clearance_and_none_that_touch(name):
    config = arm(cell(name))
    judge = TrueShapes(name, config)
    share, count = allowed_share(config, judge, 150)
    assert share >= 0.9 and count > 20
    poses = np.random.default_rng(2).uniform(config.lower, config.upper, (150, len(config.home)))
    judge.open_gripper(1)
    touching = [pose for pose in poses.tolist() if judge.distances(pose, 0.0)]
    assert len(touching) > 20 and not any(map(RobotInfo(config).allows, touching))


@pytest.mark.parametrize("name", ["ur5", "ur5e"])
def test_a_shipped_ur_has_capsules_for_its_real_links(name):
    config = arm(edited(ROOT / f"config/robots/{name}.yaml", **OPEN | {"obstacles": None}))
    assert not any(link.is_guessed for link in config.collisions.shapes.links)
    assert config.limit_violation(WRIST_IN_FOREARM) == "wrist_3 touches forearm"
    assert not config.limit_violation(DOWN, -0.02)
    assert np.ptp([robot(name).workspace_low, robot(name).workspace_high], axis=0).max() < 1.3


def test_a_ur_with_a_tool_in_its_dh_table_keeps_its_capsules():
    config = arm(ur5(dh_d=[0.089159, 0.0, 0.0, 0.10915, 0.09465, 0.22]))
    assert config.limit_violation(WRIST_IN_FOREARM).endswith("touches forearm")
    assert config.limit_violation([0.0, -1.1, *DOWN[2:]]) == "the end of dh_d touches the floor"


def test_a_stored_run_has_no_contact_limits_in_simulation_and_has_them_on_a_driver():
    run = shutil.copytree(ROOT / "test/stored/format_2/ur5_fast_sac", "run")
    for mode, has_limits in (("direct", False), ("lockstep", False), ("realtime", True)):
        config = load_robot(load_experiment(None, {"resume": run, "mode": mode}))
        assert bool(config.collisions) == has_limits and config.workspace_high[2] == 10
    assert config.collisions.too_close(WRIST_IN_FOREARM) is not None
    with pytest.raises(InputError, match="contact_limits cannot be false in mode realtime"):
        load_experiment("ur5_ppo", {"contact_limits": False})


@pytest.mark.parametrize("tool", [None, {"length": 0.16, "radius": 0.05}])
def test_the_tip_stops_above_the_floor_slides_along_it_and_backs_away(tool):
    config = arm(ur5(tool=tool, floor=-0.02))
    poses, limits = drive(config, Command(TipVelocity, [0, 0, -0.2]), 2.5)
    lowest = [
        (c[:, [2, 5]] - c[:, 6:]).min()
        for c in (config.collisions.capsules(p)[-14:] for p in poses)
    ]
    assert limits == {"floor"} and -0.012 < min(lowest) < -0.005
    pressed, _ = drive(config, Command(TipVelocity, [0, 0, -0.2]), 2, poses[-1])
    assert config.tip(pressed[-1]) == pytest.approx(config.tip(poses[-1]), abs=0.003)
    slid, _ = drive(config, Command(TipVelocity, [0, 0.1, -0.1]), 2, poses[-1])
    assert config.tip(slid[-1])[1] - config.tip(poses[-1])[1] > 0.15
    assert not any(config.limit_violation(pose, -0.007) for pose in slid)
    raised, limits = drive(config, Command(TipVelocity, [0, 0, 0.1]), 1, slid[-1])
    assert not limits and config.tip(raised[-1])[2] - config.tip(slid[-1])[2] > 0.08


def test_sliding_never_moves_a_joint_faster_than_its_command_or_against_it():
    config, speeds = arm(ur5()), [0.3, 0.3, 0.0, 0.0, 0.0, 0.0]
    poses, limits = drive(config, Command(Velocity, speeds), 4)
    shares = np.diff(poses, axis=0)[:, :2] * config.rate / 0.3
    assert limits == {"floor"} and shares.min() >= 0 and shares.max() <= 1 + 1e-9
    assert shares[-100:].mean(0) == pytest.approx([1, 0], abs=0.05)
    assert not np.ptp(poses, axis=0)[2:].any()


def test_an_arm_that_starts_inside_an_obstacle_may_leave_it_but_not_go_deeper():
    config, inside = arm(ur5(obstacles=[POST])), [0.4, *DOWN[1:]]
    assert "touches post" in config.limit_violation(inside)
    poses, limits = drive(config, Command(Velocity, [0.3, 0, 0, 0, 0, 0]), 0.5, inside)
    assert limits == {"post"} and poses[-1] == inside
    poses, _ = drive(config, Command(Velocity, [-0.3, 0, 0, 0, 0, 0]), 1.5, inside)
    assert not config.limit_violation(poses[-1])


def test_a_pair_under_may_touch_is_not_kept_apart():
    config = arm(ur5(may_touch=[["tool", "floor"]]))
    poses, _ = drive(config, Command(TipVelocity, [0, 0, -0.2]), 2.5)
    assert -0.08 < config.tip(poses[-1])[2] < 0  # then the wrist is at the floor


def test_links_without_shapes_are_rods_and_a_table_in_the_urdf_is_a_box():
    table = (
        '<collision><origin xyz="0 0 -0.05"/><geometry><box size="2 2 0.1"/></geometry></collision>'
    )
    text = small_arm(frame("l3", "tool0", "0 0 0.5"), frame("l0", "table", "0 0 0.25", table))
    config = arm(robot_file(saved(text), tip_link="tool0", **OPEN | {"obstacles": None}))
    assert config.limit_violation([0, 1.2, 1.8]) == "l3 touches table"
    assert not config.limit_violation([0, 0.3, 0.3])
    assert {link.capsules[0, 6] for link in config.collisions.shapes.links} == {0.05, 0}


def test_a_hand_whose_mesh_is_missing_is_a_rod_and_is_named(capsys):
    mesh = '<geometry><mesh filename="package://absent/hand.stl"/></geometry>'
    hand = frame("l3", "hand", body=f'<collision><origin xyz="0 0 0.1"/>{mesh}</collision>')
    config = arm(robot_file(saved(small_arm(hand))))
    assert distances_to(config.collisions.capsules([0, 0, 0]), np.array([[0, 0, 1.14]])).min() < 0
    assert "no readable shape for hand, l1" in capsys.readouterr().out


def test_an_obstacle_beside_the_first_link_counts_and_a_table_under_it_does_not_lock_it():
    shape = '<geometry><sphere radius="0.05"/></geometry>'
    ball = f'<collision><origin xyz="-0.02 0 0"/>{shape}</collision>'
    text = small_arm().replace('<link name="l1">', f'<link name="l1">{ball}')
    wall = {"centre": [0.105, 0, 0.3], "size": [0.1, 0.2, 0.1]}
    config = arm(
        robot_file(
            saved(text), **OPEN | {"obstacles": [wall], "home": [0, 0, 0], "lower": [-2] * 3}
        )
    )
    assert config.collisions.too_close([2.0, 0, 0], 0.01) is not None
    table = {"centre": [0, 0, -0.05], "size": [2, 2, 0.1]}
    _, limits = drive(arm(ur5(obstacles=[table])), Command(Velocity, [0.5, -0.5, 0, 0, 0, 0]), 2)
    assert not limits


def test_a_finger_is_covered_wherever_it_can_be():
    ball = '<collision><geometry><sphere radius="0.01"/></geometry></collision>'
    slide = part("finger", "l3", "pad", "prismatic", "0 0 0.2", "0 0 1", body=ball)
    slide = slide.replace('lower="-2" upper="2"', 'lower="0" upper="0.1"')
    file = edited(
        robot_file(saved(small_arm(frame("l3", "tool0")))),
        urdf=saved(small_arm(frame("l3", "tool0"), slide), "hand.urdf"),
    )
    capsules = arm(file).collisions.capsules([0, 0, 0])
    assert distances_to(capsules, line([0, 0, 1.095], [0, 0, 1.205])).min(0).max() < 0


@pytest.mark.parametrize("name", ["panda", "xarm6", "iiwa"])
def test_a_written_robot_file_keeps_the_fingers_off_the_table(name):
    config = arm(robot_file(name))
    poses, _ = drive(config, Command(TipVelocity, [0, 0, -0.3]), 6)
    judge = TrueShapes(name, config)
    assert config.floor == 0 and not any(judge.distances(pose, 0.0) for pose in poses[::10])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"obstacles": [POST | {"size": [0.1, 0, 0.1]}]}, "in obstacle 1: size .* must be above 0"),
        (
            {"obstacles": [POST, {"centre": [1, 1], "size": [1, 1, 1]}]},
            "in obstacle 2: centre .* three",
        ),
        ({"obstacles": [POST | {"centre": [500, 300, 200]}]}, "write metres"),
        ({"obstacles": [{"center": [1, 1, 1], "size": [1, 1, 1]}]}, "no setting center.*centre"),
        ({"obstacles": POST}, "must be a list"),
        (
            {"obstacles": [{"centre": [at, 1, 1], "size": [1, 1, at]} for at in range(51)]},
            "up to 50",
        ),
        ({"obstacles": [POST | {"name": "floor"}]}, "different names"),
        ({"tool": {"length": 0.1}}, "tool .*radius is missing"),
        ({"tool": {"length": 160, "radius": 0.05}}, "length 160 must be"),
        ({"tool": 0.1}, "keys with values"),
        ({"may_touch": ["tool", "floor"]}, "list of pairs"),
        ({"may_touch": [["tool", "flor"]]}, "may_touch names flor.*floor"),
        ({"home": WRIST_IN_FOREARM}, "at home, wrist_3 touches forearm"),
        ({"tool": {"length": 0.4, "radius": 0.02}}, "at home, tool touches the floor"),
        (
            {"obstacles": [{"centre": [0.6, 0.1, 0.3], "size": [0.1] * 3}]},
            "at home, .* touches obstacle 1",
        ),
        ({"obstacles": [{"centre": [0, 0, 0], "size": [9] * 3}]}, "at home, .* touches obstacle 1"),
    ],
)
def test_a_bad_shape_or_a_colliding_home_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=f"arm.yaml: .*{message}"):
        load_experiment("ur5_point", {"robot_file": ur5(**changes)})


def around_the_post(rig):
    """Lift the hand, swing it past the post, and lower it behind the post."""
    for seconds, speeds in ((1.6, [0, -0.5]), (1.9, [0.5, 0]), (1.6, [0, 0.5]), (0.5, [0, 0])):
        rig.run(seconds, [*speeds, 0, 0, 0, 0])
    assert rig.robot.collisions_in_resets.in_the_way(rig.angles, DOWN) is not None


@pytest.mark.parametrize("interface", INTERFACES)
def test_homing_goes_back_the_way_that_the_arm_came_if_the_straight_way_is_blocked(interface):
    may_touch = [["tool", "post"]] * (interface == "position")  # only the task may, then
    rig = DrivenArm(ur5(on=interface, obstacles=[POST], model=LAG, may_touch=may_touch))
    rig.begin()
    around_the_post(rig)
    rig.loop.end()
    rig.loop.prepare([Step(DOWN)])
    while not rig.loop.ready:
        rig.tick()
        assert not rig.loop.fault
        assert rig.robot.collisions_in_resets.too_close(rig.angles, 0.005) is None
    assert rig.angles == pytest.approx(DOWN, abs=0.005)


@pytest.mark.parametrize("has_run", [False, True])
def test_with_no_way_back_homing_asks_the_operator_and_does_not_move(has_run):
    rig, behind = DrivenArm(ur5(obstacles=[POST])), [0.95, *DOWN[1:]]
    if has_run:
        rig.begin()
        rig.loop.halt(PAUSE)
        rig.run(0.5)
    rig.driver.arm.place(behind)
    rig.run(1)
    rig.loop.prepare([Step(DOWN)])
    for _ in range(2):  # a resume does not overrule the check
        rig.loop.resume()
        rig.run(1.5)
        assert re.search("would hit post; move the arm", rig.loop.fault.cause)
        assert rig.loop.fault.is_pause and rig.angles == pytest.approx(behind)
    if has_run:  # the operator jogs the hand up
        rig.loop.jog = lambda state: Command(Velocity, [0, -0.5, 0, 0, 0, 0])
        rig.run(2)
        rig.loop.jog = None
    else:
        rig.driver.arm.place([-0.5, *DOWN[1:]])
    rig.run(1)
    rig.resume()


def test_the_guard_loads_no_geometry():
    code = (
        "import sys, dt_rl_env.ros.guard_node as guard, dt_rl_core.settings.validation as v;"
        "guard.read_robot(v.validate({'task': 'point', 'robot_file': 'arm.yaml'})).as_values();"
        "assert not {'numba', 'scipy', 'pybullet'} & set(sys.modules)"
    )
    cell("panda")
    subprocess.run([sys.executable, "-c", code], check=True)
