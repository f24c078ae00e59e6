"""Arms from a URDF: their robot files, their kinematics, their boxes and their simulation."""

import shutil
from pathlib import Path

import numpy as np
import pybullet
import pytest

from arms import NEAR_THE_FLOOR, URDFS, arm, edited, random_urdf, robot_file
from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_env.loading import make_cycle
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from dt_rl_env.robots.arm.filter import ArmFilter
from support import NO_STOP, ROOT, assert_same_run, summary, train

IIWA = URDFS["iiwa"].read_text()


@pytest.mark.parametrize("name", [*URDFS, *range(12)])
def test_the_kinematics_agree_with_pybullets_own_reading_of_the_file(name):
    path = URDFS.get(name) or random_urdf(name)
    robot = arm(robot_file(path))
    reordered = {
        key: list(getattr(robot, key))[::-1] for key in ("joints", "home", "lower", "upper")
    }
    robot, client = arm(edited("arm.yaml", **reordered)), pybullet.connect(pybullet.DIRECT)
    body, ours = pybullet.loadURDF(str(path), physicsClientId=client), BulletArm(robot, 0.01)
    infos = [
        pybullet.getJointInfo(body, i, client) for i in range(pybullet.getNumJoints(body, client))
    ]
    joints, links = ({info[at].decode(): info[0] for info in infos} for at in (1, 12))
    for pose in np.random.default_rng(0).uniform(robot.lower, robot.upper, (20, len(robot.joints))):
        for joint, position in zip(robot.joints, pose, strict=True):
            pybullet.resetJointState(body, joints[joint], position, physicsClientId=client)
        theirs = pybullet.getLinkState(body, links[robot.tip_link], 0, 1, client)[4]
        ours.place(pose)
        assert robot.kinematics.tip(pose) == pytest.approx(theirs, abs=1e-6)
        assert ours.tip() == pytest.approx(theirs, abs=1e-6)
    pybullet.disconnect(client), ours.world.close()


def test_the_command_finds_the_arm_and_leaves_out_the_fingers(start):
    assert start("dt_rl", "robot", URDFS["panda"], "command_interface:=Trajectory").ends() == 0
    robot = arm("panda.yaml")
    assert (len(robot.joints), robot.tip_link) == (7, "panda_grasptarget")
    assert (robot.lower[3], robot.upper[3]) == (-3.0718, -0.0698)
    assert robot.command_topic.endswith("/joint_trajectory_controller/joint_trajectory")
    again = start("dt_rl", "robot", URDFS["panda"])
    assert again.ends() == 2 and "panda.yaml exists" in again.output


def test_a_short_file_gets_the_urdfs_limits_and_cautious_values():
    robot = arm(robot_file(lower=None, upper=None, max_speed=0.2))
    assert robot.upper[1] == pytest.approx(2.0944, abs=1e-4)
    assert (robot.reset_speed, robot.stop_acceleration, robot.tcp_pose_topic) == (0.2, 2, "")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"upper": [3.0] * 7}, "wider than the URDF's -2.96706 to 2.96706"),
        ({"tip_link": "lbr_iiwa_link7"}, "no link lbr_iiwa_link7; did you mean lbr_iiwa_link_7"),
        ({"tip_link": None}, "a URDF and tip_link go together"),
        ({"urdf": "nowhere.urdf"}, "cannot read the URDF"),
        ({"urdf_topic": "/robot_description"}, "either urdf or urdf_topic"),
        ({"dh_d": [1.0] * 7}, "give the geometry once"),
        ({"joints": ["a"], "home": [0], "lower": None, "upper": None}, "no movable joint a"),
        ({"joints": ["lbr_iiwa_joint_1"], "home": [0], "lower": None, "upper": None}, "add it"),
        ({"command_interface": "effort"}, "command_interface effort is unknown"),
        ({"links_low": [-1, -1, 0.9], "links_high": [1, 1, 2]}, "at home, a link's z is"),
        ({"links_low": [-1, -1, 0]}, "links_high has 0 entries"),
        ({"floor": 2}, "below its floor"),
        ({"sensors": {"f": {"topic": "/f", "type": "Wrench", "field": "x"}}}, "no message type"),
        ({"sensors": {"f": {"topic": "/f", "type": "a/msg/B"}}}, "field is missing"),
        ({"sensors": ["f"]}, "must be lines of"),
    ],
)
def test_a_bad_robot_file_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        arm(robot_file(**changes))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", '<xacro:include filename="a"/></robot>', "a xacro file"),
        ('lower="-2.96705972839"', 'lower="${-pi}"', "a xacro file"),
        ('<link name="lbr_iiwa_link_3">', '<link name="other">', "link_3, which is missing"),
        ("</robot>", "", "not XML"),
        ('xyz="0 0 0.1575"', 'xyz="0 0 0,1575"', "which is not 3 number"),
        ('velocity="10"', 'velocity="0.1"', "max_speed 0.5 is over the URDF's 0.1"),
        ('type="revolute"', 'type="planar"', "no movable joint"),
    ],
)
def test_a_bad_urdf_is_refused_with_its_cause(old, new, message):
    Path("bad.urdf").write_text(IIWA.replace(old, new))
    with pytest.raises(InputError, match=message):
        arm(edited(robot_file(), urdf="bad.urdf"))


def test_a_urdf_is_no_robot_file():
    with pytest.raises(InputError, match=r"`dt-rl robot .*model\.urdf` writes one"):
        arm(str(URDFS["iiwa"]))


def test_a_run_keeps_its_urdf_and_needs_no_meshes():
    Path("lab").mkdir()
    Path("lab/arm.urdf").write_bytes(IIWA.replace("\n", "\r\n").encode("utf-8-sig"))
    given = {"task": "point", "dt": 0.04, "base_dt": 0.04, "batch_size": 70}
    given["robot_file"] = robot_file("lab/arm.urdf")
    train(None, output="whole", env_steps=900, **given)
    train(None, output="parts", env_steps=300, **given)
    shutil.rmtree("lab"), Path("arm.yaml").unlink(), Path("parts").rename("moved")
    train(None, resume="moved", env_steps=900)
    assert_same_run("whole", "moved")
    assert summary("whole")["filter"] == summary("moved")["filter"]
    assert evaluate(Path("moved"), EvaluationSettings(episodes=1), NO_STOP)["metrics"]


@pytest.mark.parametrize("seed", range(6))
def test_the_second_box_holds_every_link(seed):
    home = arm(robot_file()).kinematics.moving_points(arm("arm.yaml").home)
    points = np.reshape(home, (-1, 3))
    low, high = points.min(0) - 0.15, points.max(0) + 0.15
    boxes = {"links_low": low.tolist(), "links_high": high.tolist()}
    robot = arm(edited("arm.yaml", workspace_low=[-9] * 3, workspace_high=[9] * 3, **boxes))
    safety, pose, overrode = ArmFilter(robot), np.array(robot.home), False
    for desired in np.random.default_rng(seed).normal(size=(4, 7)).tolist():
        for _ in range(300):
            pose += 0.01 * np.array(safety.limit(desired, pose.tolist(), 0.01))
            joints = np.array(robot.kinematics.skeleton(pose.tolist()))[2:]
            assert (low + 0.05 < joints).all() and (joints < high - 0.05).all()
            overrode |= safety.overrode == "the links' box"
    assert overrode


def test_a_speed_limit_slows_the_arm_and_leaves_slower_actions_as_they_are():
    env = make_cycle(load_experiment("ur5_point", {"mode": "direct", "speed_limit": 0.2})).task
    for action, speed in ((1.0, 0.2), (0.1, 0.1)):
        env.reset(seed=0)
        for _ in range(50):
            env.step(np.array([0, 0, 0, 0, 0, action]))
        assert env.loop.robot.velocity[5] == pytest.approx(speed, abs=1e-3)


@pytest.mark.parametrize("obstacle", ["floor", "scene"])
def test_the_example_feels_what_it_touches(examples, obstacle):
    Path("table.py").write_text(
        "import touch\nclass Table(touch.Touch):\n def build_scene(self, world):\n"
        "  world.add_box((0, 0.8, 0), (1, 1, 0.1))"
    )
    task, height = ("touch:Touch", 0.0) if obstacle == "floor" else ("table:Table", 0.05)
    file = edited(ROOT / "config/robots/ur5.yaml", **NEAR_THE_FLOOR)
    env = make_cycle(load_experiment(None, {"task": task, "robot_file": file})).task
    for _ in range(2):
        env.reset(seed=0)
        assert not env.loop.robot.state().sensors["wrench"].any()
        ends = (False, False)
        while not any(ends):
            ends = env.step(np.array([0, 0.3, 0, 0, 0, 0]))[2:4]
        state = env.loop.robot.state()
        assert ends[0] and state.tip[2] == pytest.approx(height + 0.03, abs=0.005)
        assert state.sensors["wrench"][2] < -5, "the tool points down, and is pushed back"


def test_a_task_supplies_a_sensor_that_the_simulation_lacks(examples):
    Path("heat.py").write_text(
        "import touch\nclass Cold(touch.Touch):\n def reward(self, state, seconds):\n"
        "  return state.sensors['heat']\n"
        "class Warm(Cold):\n def simulate_sensors(self, state): return {'heat': state.tip[2]}"
    )
    cold, warm = (
        make_cycle(load_experiment(None, {"task": f"heat:{name}"})).task
        for name in ("Cold", "Warm")
    )
    cold.reset(), warm.reset()
    assert warm.step(np.zeros(6))[1] == pytest.approx(0.77, abs=0.01)
    with pytest.raises(RunError, match="no sensor heat; it has wrench"):
        cold.step(np.zeros(6))
