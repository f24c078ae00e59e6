"""A gripper's goals, its fingers in simulation, its faults, and resets that use it."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pybullet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arms import arm, edited, robot_file
from driven_arm import DrivenArm
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.settings.validation import validate
from dt_rl_env import Ask, Position, RobotInfo, TipVelocity, Velocity
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from dt_rl_env.robots.commands import Command, Step
from dt_rl_env.robots.gripper import Gripper
from dt_rl_env.safety.states import PAUSE
from dt_rl_env.tasks.point import Point
from dt_rl_env.tasks.runner import TaskRunner
from gripping import GRIPPER, GrippingArm, Scripted, panda, scripted
from support import ROOT

STILL = [0.0] * 7


def goals_for(requests, dt, obstacle=0.0):
    """The times and the goals that a gripper gets, if its fingers stop at `obstacle`."""
    sent, now = [], 0.0
    gripper = Gripper(lambda goal: sent.append((now, goal)))
    for request in np.repeat(requests, round(dt / 0.01)):
        now += 0.01
        if gripper.goal is not None:
            gripper.opening += np.clip(max(gripper.goal, obstacle) - gripper.opening, -0.02, 0.02)
        gripper.advance(0.01)
        gripper.ask(request)
    return sent


@given(st.integers(0, 999), st.sampled_from([0.01, 0.04, 0.1, 0.2]), st.sampled_from([0.2, 9]))
def test_noise_turns_the_gripper_at_most_twice_a_second(seed, dt, noise):
    sent = goals_for(np.random.default_rng(seed).normal(0.5, noise, round(6 / dt)).clip(0, 1), dt)
    moves = [(time, goal > before) for (_, before), (time, goal) in pairwise(sent)]
    turns = [time for (_, was), (time, way) in pairwise(moves) if way != was]
    assert (np.diff(turns) > 0.499).all() and len(sent) <= 6 * 3


def test_a_steady_request_is_sent_once_and_exactly_however_small_its_change():
    sent = goals_for([0.4] * 2 + [0.45] * 2, 0.5)
    assert [goal for _, goal in sent] == [0.4, 0.45] and sent[0][0] < 0.12


def test_a_grasp_gets_no_new_goal_until_it_is_to_be_released():
    squeezing = np.random.default_rng(0).uniform(0, 0.3, 20)
    assert [goal for _, goal in goals_for([0] * 5 + [*squeezing, 1], 0.2, obstacle=0.5)] == [0, 1]


def test_the_fingers_lift_a_cube_and_hold_it_while_the_task_leaves_the_gripper_out():
    low = RobotInfo(arm("panda")).inverse_kinematics([0.5, 0, 0.03], np.diag([1, -1, -1]))
    with scripted(
        reset=lambda task: Position(low, gripper=1),
        build_scene=lambda world: world.add_object("cube", [0.04] * 3, [0.5, 0, 0.02], 0.2),
    ) as run:
        assert run(0).gripper == 1
        assert run(1, Velocity(STILL, gripper=0)).gripper == pytest.approx(0.5, abs=0.05)
        run(1, TipVelocity([0, 0, 0.1], [0, 0, 0]))
        state = run(3, Velocity(STILL))
        assert state.sensors["cube"][:3] == pytest.approx([0.5, 0, 0.12], abs=0.004)
        assert np.linalg.norm(state.sensors["wrench"]) == pytest.approx(0.2 * 9.81, rel=0.1)
        assert run(1.5, Velocity(STILL, gripper=1)).sensors["cube"][2] == pytest.approx(
            0.02, abs=1e-3
        )


def test_an_episode_can_start_with_an_object_in_the_fingers():
    with scripted(
        reset=lambda task: [Position(task.robot.home, gripper=0)],
        build_scene=lambda world: world.add_object("peg", [0.02] * 3, [0.5, 0, 0.12]),
    ) as run:
        state = run(1)
        assert state.sensors["peg"][2] > 0.115 and state.gripper == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(
    ("urdf", "joint", "ends"),
    [("panda", "panda_finger_joint1", (0.04, 0)), ("xarm6", "drive_joint", (0, 0.85))],
)
def test_dt_rl_robot_finds_the_gripper_and_its_mimic_joints_follow(urdf, joint, ends):
    robot = arm(robot_file(urdf))
    assert (robot.gripper.joint, (robot.gripper.open, robot.gripper.closed)) == (joint, ends)
    simulated = BulletArm(robot, 0.01)
    simulated.fingers.goal = 0.3
    for _ in range(100):
        simulated.step(robot.zeros)
    client, positions = simulated.world.client, {}
    for at in range(pybullet.getNumJoints(0, client)):
        name = pybullet.getJointInfo(0, at, client)[1].decode()
        positions[name] = pybullet.getJointState(0, at, client)[0]
    simulated.world.close()
    assert len(robot.finger_joints) > 1
    for finger in robot.finger_joints:
        assert positions[finger.name] == pytest.approx(robot.gripper.position(0.3), abs=1e-3)
    real = {"task": "point", "robot_file": "arm.yaml", "mode": "realtime", "robot": "external"}
    assert not load_robot(validate(real)).gripper, "its controller is unknown"


def test_a_gripper_that_the_description_lacks_still_opens_and_closes():
    file = edited(ROOT / "config/robots/ur5.yaml", gripper=GRIPPER | {"open": 0, "closed": 0.8})
    with scripted(file) as run:
        assert run(1, Velocity([0] * 6, gripper=0.25)).gripper == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joint": "panda_finger_jont1"}, "no movable joint .* panda_finger_joint1"),
        ({"joint": "panda_joint7"}, "no movable joint"),
        ({"joint": "panda_finger_joint2"}, "mimics panda_finger_joint1"),
        ({"open": 0.08}, "within the URDF's 0 to 0.04"),
        ({"open": 0}, "must differ"),
        ({"topic": "/hand/commands"}, "either the controller's action or its topic"),
        ({"action": "no name"}, "is not a ROS name"),
    ],
)
def test_a_wrong_gripper_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        arm(panda(gripper=GRIPPER | change))


def test_a_reset_passes_its_waypoints_in_order_and_grips_at_rest():
    rig = GrippingArm(panda())
    home = np.array(rig.robot.home)
    first, second = (np.add(home, [turn, -0.2, 0, 0, 0, 0, 0]) for turn in (0.3, -0.3))
    rig.begin()
    rig.loop.prepare([Step(first.tolist(), 0.0), Step(second.tolist(), 1.0), Step(home.tolist())])
    for pose, opening in (first, 0), (second, 1):
        rig.run_until(lambda opening=opening: rig.goals[-1:] == [opening])
        rig.run_until(lambda opening=opening: abs(rig.fingers.opening - opening) < 0.03)
        assert rig.angles == pytest.approx(pose, abs=0.003) and not rig.loop.ready
    rig.run_until(lambda: rig.loop.ready)
    assert rig.angles == pytest.approx(home, abs=0.003) and rig.goals == [0, 1]


def test_a_stall_ends_a_gripper_step_and_a_fault_keeps_the_grasp():
    rig = GrippingArm(panda())
    rig.driver.arm.rebuild_scene(lambda world: world.add_box([0.5, 0, 0.11], [0.03] * 3))
    rig.loop.prepare([Step(rig.robot.home, 0.0)])
    rig.run_until(lambda: rig.loop.ready)
    assert rig.fingers.opening == pytest.approx(3 / 8, abs=0.05)
    rig.loop.begin()
    rig.loop.halt(PAUSE)
    rig.wanted = Command(Velocity, STILL, 1.0)
    rig.loop.jog = lambda state: Command(Velocity, [0, 0, 0, 0, 0, 0, 0.01], 0.5)
    rig.run(3)
    assert rig.goals == [0] and rig.fingers.opening < 0.45


@pytest.mark.parametrize(
    ("broken", "cause"),
    [("gripper", "panda_finger_joint1 has gone stale"), ("fingers", "gripper does not close")],
)
def test_a_silent_gripper_is_a_fault_and_the_run_goes_on_once_it_works(broken, cause):
    rig = GrippingArm(panda())
    rig.begin()
    rig.silent.add(broken)
    for opening in [0.0, 1.0] * 3:  # as a policy that explores
        rig.wanted = Command(Velocity, STILL, opening)
        rig.run(1)
    assert cause in rig.loop.fault.cause
    rig.silent.clear(), rig.run(0.1), rig.resume()
    rig.wanted = Command(Velocity, STILL, 0.0)
    rig.run(1)
    assert rig.fingers.opening < 0.01 and not rig.loop.fault


def on_a_driver(rig, kind):
    """An env that has been asked for an episode."""
    env = RobotEnv(TaskRunner("own", kind, rig.robot, {}), rig.loop, 0.01, is_real=True)
    env.runner.close()
    env.prepare(0)
    return env


def test_a_task_asks_the_operator_in_its_reset_and_when_it_is_not_ready():
    class Asks(Scripted):
        is_back = False

        def reset(self, rng):
            return [self.robot.home, Ask("refill the tray")]

        def ready(self, state):
            return self.is_back or Ask("put the cube back.")

    rig = GrippingArm(panda(reset_timeout=5))
    env = on_a_driver(rig, Asks)
    for request in "refill the tray", "put the cube back":
        rig.run_until(lambda: env.ready() or rig.loop.fault)
        rig.run(6)  # past `reset_timeout`
        assert rig.loop.fault.cause == f"the task asks: {request}" and not env.ready()
        env.runner.task.is_back = "cube" in request
        assert rig.loop.resume() == ""
    rig.run_until(env.ready)
    assert [event.kind for event in rig.events] == ["pause", "resume"] * 2


def test_a_request_is_no_consent_to_move_from_an_unexpected_pose():
    rig = GrippingArm(panda())
    rig.driver.arm.place([0.5, *rig.robot.home[1:]])
    rig.loop.prepare([Step(None, request="look"), Step(rig.robot.home)])
    rig.run_until(lambda: rig.loop.fault), rig.loop.resume(), rig.run(1)
    assert "0.50 rad from" in rig.loop.fault.cause and not rig.sent


class GripsInCommand(Point):
    def on_start(self, state):
        self.opening = None

    def reset(self, rng):
        return self.home + 0.05

    def command(self, action, state):
        return Velocity(action, 1 if action[0] > 0.5 else self.opening)


class GripsInReset(Point):
    def reset(self, rng):
        return [self.home + 0.05, Position(None, gripper=1)]


@pytest.mark.parametrize("kind", [GripsInCommand, GripsInReset])
def test_a_task_that_needs_a_gripper_is_refused_before_an_arm_without_one_moves(kind):
    rig = DrivenArm("ur5")
    env = on_a_driver(rig, kind)
    with pytest.raises(InputError, match="commands a gripper, and the robot has none"):
        rig.run_until(env.ready)
    assert not rig.sent


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (lambda home: [home, [0, 1]], "must be 7 finite numbers"),
        (lambda home: [np.add(home, [0, 0.5, 0, 0, 0, 0, 0]), home], "in that pose"),
        (lambda home: Position(home, gripper=np.nan), "must be a finite number"),
        (lambda home: [home] * 101, "at most 100 steps"),
    ],
)
def test_a_bad_waypoint_is_refused(route, message):
    with pytest.raises(RunError, match=message), scripted(reset=lambda t: route(t.robot.home)):
        pass


def test_a_run_finds_pybullets_meshes_on_another_machine():
    elsewhere = arm("panda").urdf_text.replace("/site-packages/", "/elsewhere/")
    Path("moved.urdf").write_text(elsewhere)
    assert "elsewhere" in elsewhere and not arm(panda(urdf="moved.urdf")).missing_shapes()
