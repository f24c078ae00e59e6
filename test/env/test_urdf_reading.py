"""Forms of URDF and mesh files that are read rightly, or refused with their cause."""

import struct
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from arms import arm, frame, robot_file, saved, small_arm
from dt_rl.evaluate import evaluate
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from support import NO_STOP, train

CORNERS = [(0.05, 0, 0), (-0.05, 0.05, 0), (-0.05, -0.05, 0), (0, 0, 0.2)]
FACES = list(combinations(CORNERS, 3))
BINARY_STL = b"solid".ljust(80) + struct.pack("<I", len(FACES))
BINARY_STL += b"".join(struct.pack("<12fH", 0, 0, 0, *a, *b, *c, 0) for a, b, c in FACES)
FACETS = (
    "facet normal 0 0 0\r\n outer loop\r\n"
    + "".join(f"  vertex {x:e} {y:e} {z:e}\r\n" for x, y, z in face)
    + " endloop\r\nendfacet\r\n"
    for face in FACES
)
TEXT_STL = f"solid spike\r\n{''.join(FACETS)}endsolid spike\r\n".encode()
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 284\n"


def with_tool(body=""):
    return small_arm(frame("l3", "tool0", body=body))


def collision(shape):
    return f"<collision><geometry>{shape}</geometry></collision>"


def force_on_a_wall(mesh, data):
    """Return the wrench of a forearm with this mesh that turns into a wall."""
    if data is not None:
        Path(mesh).write_bytes(data)
    body = collision(f'<mesh filename="{mesh}"/>')
    urdf = with_tool().replace('<link name="l3">', f'<link name="l3">{body}')
    simulated = BulletArm(arm(robot_file(saved(urdf))), 0.01)
    simulated.place([0, 0, 0])
    simulated.world.add_box((0.16, 0, 1), (0.1, 0.5, 0.5))
    for _ in range(100):
        simulated.step([0, 0, 1])
    wrench = simulated.wrench()
    simulated.world.close()
    assert np.abs(wrench).max() > 1
    return wrench.tolist()


@pytest.mark.parametrize("data", [TEXT_STL, TEXT_STL.upper(), BINARY_STL + b"\n"], ids=range(3))
def test_every_form_of_stl_gives_the_same_shape(data):
    binary = force_on_a_wall("binary.stl", BINARY_STL)
    assert force_on_a_wall("other.STL", data) == binary != force_on_a_wall("missing.stl", None)


@pytest.mark.parametrize(
    ("mesh", "data"),
    [
        *((f"pointer.{suffix}", POINTER) for suffix in ("stl", "obj", "dae")),
        ("empty.stl", b""),
        ("cut.stl", BINARY_STL[:-20]),
        ("cut_text.stl", TEXT_STL[:-200]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_mesh_is_a_missing_one(mesh, data):
    assert force_on_a_wall(mesh, data) == force_on_a_wall("missing.stl", None)


def assert_tip(urdf, tip):
    robot = arm(robot_file(saved(urdf)))
    simulated = BulletArm(robot, 0.01)
    simulated.place([0, 0, 0])
    assert robot.kinematics.tip([0, 0, 0]) == pytest.approx(tip, abs=1e-6)
    assert simulated.tip() == pytest.approx(tip, abs=1e-6)
    simulated.world.close()


def test_a_long_urdf_on_one_line_is_simulated():
    marks = (frame("l1", f"mark_{'x' * 200}_{count}") for count in range(40))
    assert_tip(small_arm(frame("l3", "tool0"), *marks), (0, 0, 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<robot", '<robot xmlns="http://www.ros.org"'),
        ("<robot", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" version="1.0"'),
        ("</robot>", "<gazebo><sensor:camera/></gazebo></robot>"),
        ("</robot>", '<ros2_control><param name="${a}">${2*pi}</param></ros2_control></robot>'),
    ],
)
def test_what_ros_passes_over_is_passed_over(old, new):
    assert_tip(with_tool().replace(old, new), (0, 0, 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [(' name="small"', ""), ("0 0 0.3", "0&#160;0&#160;0.3"), ('<axis xyz="0 1 0"/>', "<axis/>")],
)
def test_the_simulation_reads_a_loose_urdf_as_the_kinematics_do(old, new):
    robot = arm(robot_file(saved(with_tool().replace(old, new))))
    simulated = BulletArm(robot, 0.01)
    assert simulated.tip() == pytest.approx(robot.kinematics.tip(robot.home), abs=1e-6)
    simulated.world.close()


def turned(rotation, version="1.1"):
    """Return the small arm with this rotation in the origin of its last joint."""
    urdf = with_tool().replace('"l3"/><origin', f'"l3"/><origin {rotation}')
    return urdf.replace("<robot", f'<robot version="{version}"')


@pytest.mark.parametrize(
    ("quaternion", "tip"),
    [("0 0.7071 0 0.7071", (0.1, 0, 0.9)), ("0.5 0.5 -0.5 0.5", (0, -0.1, 0.9))],
)
def test_a_quaternion_turns_the_joint(quaternion, tip):
    assert_tip(turned(f'quat_xyzw="{quaternion}"'), tip)


BAD_URDFS = [
    (small_arm('<link name="l2"/>'), "2 of its links are named l2"),
    (with_tool("<collision><geometry/></collision>"), "tool0 has a <collision> with no shape"),
    (with_tool("<visual/>"), "tool0 has a <visual> with no shape"),
    (with_tool(collision("<cone/>")), "unknown shape <cone>"),
    (with_tool(collision("<box/>")), "<box> with no size"),
    (with_tool(collision('<sphere radius="0,1"/>')), 'radius="0,1", which is not 1 number'),
    (with_tool(collision('<sphere radius="${r}"/>')), "tool0 has radius=.* expand it first"),
    (with_tool(collision('<mesh filename="$(optenv A b)/c.stl"/>')), "expand it first"),
    (with_tool("<xacro:inertia/>"), "expand it first"),
    (with_tool().replace('"j2"', '"$(arg prefix)j2"'), "expand it first"),
    (turned('quat_xyzw="0 1 0 0"', "1.0"), 'j3 has quat_xyzw, .* add version="1.1"'),
    (turned('quat_xyzw="0 1 0 0" rpy="0 0 0"'), "both rpy and quat_xyzw"),
    (turned('quat_xyzw="0 0 0 0"'), "quat_xyzw of zeros"),
    (turned("", "1.2"), 'version="1.2"'),
]


@pytest.mark.parametrize(("urdf", "message"), BAD_URDFS, ids=range(len(BAD_URDFS)))
def test_what_would_be_misread_is_refused(urdf, message):
    with pytest.raises(InputError, match=message):
        robot_file(saved(urdf))


def test_a_run_opens_although_its_urdf_would_be_refused_for_a_new_run():
    given = {"task": "point", "dt": 0.04, "base_dt": 0.04, "batch_size": 70, "env_steps": 75}
    train(None, output="run", robot_file=robot_file(saved(with_tool())), **given)
    saved(
        with_tool('<visual><geometry><sphere radius="${r}"/></geometry></visual>'), "run/robot.urdf"
    )
    assert evaluate(Path("run"), EvaluationSettings(episodes=1), NO_STOP)["metrics"]
