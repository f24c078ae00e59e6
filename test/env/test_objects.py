"""Movable objects, and the shipped tasks that handle them."""

from contextlib import closing
from importlib import import_module

import numpy as np
import pybullet
import pytest

from arms import arm, edited
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.records import Action
from dt_rl_env import RobotInfo
from dt_rl_env.loading import make_cycle
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from gripping import LAGS, panda, scripted
from support import ROOT, assert_same_run, rows, summary, train

CUBE = {"name": "cube", "size": [0.04] * 3, "position": [0.4, 0.2, 0.02]}
EXPERIMENTS = ["panda_lift", "ur5_push", "ur5_insert"]


@pytest.mark.parametrize("shape", ["box", "cylinder", "sphere"])
def test_an_object_falls_by_gravity_and_rests_on_the_floor_under_a_low_tip(shape):
    low = RobotInfo(arm("panda")).inverse_kinematics([0.5, 0, 0.028], np.diag([1, -1, -1])).tolist()
    high = CUBE | {"position": [0.4, 0.2, 0.5], "shape": shape}
    with scripted(panda(home=low), build_scene=lambda world: world.add_object(**high)) as run:
        assert run(0.2).sensors["cube"][2] == pytest.approx(0.5 - 9.81 * 0.2**2 / 2, abs=0.015)
        state = run(1.5)
        assert state.sensors["cube"][:3] == pytest.approx([0.4, 0.2, 0.02], abs=0.003)
        assert state.position == pytest.approx(low, abs=1e-9), "the arm has no weight"


def test_a_scene_that_turns_gravity_on_does_not_double_it_and_is_then_loaded_anew():
    def build(world):
        pybullet.setGravity(0, 0, -9.81, world.client)
        world.add_ground(np.zeros((4, 4)))
        world.add_object(**CUBE | {"position": [0.4, 0.2, 0.5]})

    simulated, heights = BulletArm(robot := arm("panda"), 0.01), []
    simulated.place(pose := [-0.3, *robot.home[1:]])
    for _ in range(2):
        simulated.rebuild_scene(build)
        simulated.fingers.goal = 0.5
        for _ in range(30):
            simulated.step(robot.zeros)
        heights.append(simulated.world.pose_of("cube")[2])
        assert simulated.fingers.opening == pytest.approx(0.5, abs=0.01)
    assert not simulated.world.clear_scene(), "PyBullet would keep the heights"
    simulated.world.close()
    assert heights == pytest.approx([0.5 - 9.81 * 0.3**2 / 2] * 2, abs=0.02)
    assert simulated.angles == pytest.approx(pose, abs=0.01)


@pytest.mark.parametrize("friction", [0.1, 0.3])
def test_an_object_slides_as_far_as_its_friction_says(friction):
    def flick(world):
        body = world.add_object(**CUBE, friction=friction)
        pybullet.resetBaseVelocity(body, [0, 0.6, 0], physicsClientId=world.client)

    with scripted(build_scene=flick) as run:
        way = run(1).sensors["cube"][1] - 0.2
    assert way == pytest.approx(0.6**2 / (2 * friction * 9.81), rel=0.1)


@pytest.mark.parametrize(
    ("kind", "field", "reading"),
    [
        ("PoseStamped", "pose", [0.4, 0.2, 0.02, 0, 0, 0, 1]),
        ("PoseStamped", "pose.position.y", [0.2]),
        ("PointStamped", "point", [0.4, 0.2, 0.02]),
        ("TransformStamped", "transform.rotation", [0, 0, 0, 1]),
    ],
)
def test_an_object_reads_as_its_tracker_in_the_robot_file_would(kind, field, reading):
    sensor = {"topic": "/tracker", "type": f"geometry_msgs/{kind}", "field": field}
    file = panda(sensors={"cube": sensor})
    with scripted(file, build_scene=lambda world: world.add_object(**CUBE)) as run:
        assert run(0).sensors["cube"] == pytest.approx(reading)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "red cube"}, "letters, digits"),
        ({"name": "wrench"}, "already"),
        ({"size": [40] * 3}, "size of the object cube is .* 0.002 to 5 m"),
        ({"position": [0.4, np.nan, 0]}, "position of the object"),
        ({"mass": 0}, "mass of the object"),
        ({"orientation": [0, 0, 0, 0]}, "quaternion"),
        ({"shape": "cone"}, "use box, cylinder, sphere"),
        ({"shape": "sphere", "size": [0.1, 0.1, 0.2]}, "is round"),
    ],
)
def test_a_bad_object_is_refused_by_name(change, message):
    def build(world):
        world.add_object(**CUBE | change)

    with pytest.raises(InputError, match=message), scripted(build_scene=build):
        pass


def taught(cycle, episode):
    """The observations of an episode of the task's teacher, and whether it succeeded."""
    teacher = import_module(f"dt_rl_env.tasks.{cycle.spec.settings['task']}").teacher
    observations = [cycle.start(episode, 0)]
    while not (last := observations[-1]).status:
        cycle.send(Action(episode, last.step, np.float32(teacher(last.values))))
        observations.append(cycle.receive())
    return [observation.values.tolist() for observation in observations], last.succeeded


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_an_episode_does_not_depend_on_the_scenes_before_it(experiment):
    settings = load_experiment(experiment, {"mode": "direct"})
    with closing(make_cycle(settings)) as used, closing(make_cycle(settings)) as fresh:
        taught(used, 0), taught(used, 1)
        assert taught(used, 2) == taught(fresh, 2)


@pytest.mark.parametrize(
    ("experiment", "file", "successes"),
    [
        ("panda_lift", "panda", [4]),
        ("ur5_push", "ur5_peg", [3, 4]),
        ("ur5_insert", "ur5_peg", [1, 2]),
    ],
)
def test_the_teachers_work_on_an_arm_that_lags_and_press_within_the_limit(
    experiment, file, successes
):
    lagging = edited(ROOT / f"config/robots/{file}.yaml", model=LAGS)
    reports = []
    with closing(
        make_cycle(load_experiment(experiment, {"mode": "direct", "robot_file": lagging}))
    ) as cycle:
        cycle.report_to(reports.append)
        assert sum(taught(cycle, episode)[1] for episode in range(4)) in successes
    assert max(report.forces[:, 1].max() for report in reports) < 1.25 * arm(lagging).max_force


def test_a_lift_resumes_exactly_with_no_need_to_name_its_teacher():
    small = {"hidden_sizes": [16], "minibatch_size": 16, "warmup_time": 8, "teacher_noise": 0.1}
    train("panda_lift", output="whole", duration=12, **small)
    train("panda_lift", output="parts", duration=4, **small)
    train(None, resume="parts", duration=12)
    assert_same_run("whole", "parts")
    assert summary("parts")["teacher_cycles"] == 100 and rows("parts")[1].episode_return > 10
