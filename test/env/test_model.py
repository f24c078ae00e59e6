"""A robot file's `model` and its sensors' offsets, against known answers and in every mode."""

from math import exp

import numpy as np
import pytest
from gymnasium.spaces import Box

from arms import arm
from driven_arm import INTERFACES, DrivenArm, small_arm
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.records import Action
from dt_rl_env import Position, RobotTask, Velocity
from dt_rl_env.loading import make_cycle
from dt_rl_env.robots.arm.sim import ModelledArm
from dt_rl_env.robots.commands import Command
from dt_rl_env.robots.driver_state import Measurement

WRENCH = {"topic": "/ft", "type": "geometry_msgs/WrenchStamped", "field": "wrench.force"}
EVERYTHING = {"delay": 0.03, "lag": [0.02, 0.05, 0.08], "gain": 0.9, "sag": 0.03, "play": 0.01}


class Steer(RobotTask):
    """The action is the elbow's speed, or with `pose` its distance from home."""

    episode_time = 60.0
    action_space, observation_space = Box(-1.0, 1.0, (1,)), Box(-np.inf, np.inf, (6,))

    def __init__(self, robot, pose=False):
        super().__init__(robot)
        self.pose = pose

    def reset(self, rng):
        self.draw = rng.random()
        return self.robot.home

    def command(self, action, state):
        values = np.array([0, 0, action[0]])
        return Position(self.robot.home + values) if self.pose else Velocity(values)

    def observe(self, state):
        return [*(state.position - self.robot.home), *state.sensors["wrench"]]

    def reward(self, state, seconds):
        return 0.0


def steer(file, actions, seed=0, pose=False):
    """The observations of a direct episode at 10 ms, the first included."""
    given = {"task": f"{__name__}:Steer", "dt": 0.01, "task_args": {"pose": pose}}
    cycle = make_cycle(load_experiment(None, given | {"robot_file": file, "mode": "direct"}))
    observations = [cycle.start(0, seed).values]
    for step, action in enumerate(actions):
        cycle.send(Action(0, step, np.float32([action])))
        observations.append(cycle.receive().values)
    cycle.close()
    return np.array(observations), cycle.robot_env.runner.task.draw


def elbow(model, actions):
    return steer(small_arm(model=model, max_acceleration=40), actions)[0][:, 2]


def test_delay_lag_and_gain_give_a_first_order_answer_to_a_step():
    times = (0.01 * np.arange(61) - 0.035).clip(0)
    known = [0.8 * 0.2 * (time - 0.1 * (1 - exp(-time / 0.1))) for time in times]
    model = {"delay": 0.035, "lag": 0.1, "gain": 0.8}
    assert elbow(model, [0.2] * 60) == pytest.approx(known, abs=3e-4)


def test_play_is_lost_at_a_reversal_and_sag_rests_below_the_setpoint():
    track = elbow({"play": 0.02}, [0.2] * 50 + [-0.2] * 50)
    assert track[[5, 50, 60, 100]] == pytest.approx([0, 0.09, 0.09, 0.01], abs=1e-4)
    assert elbow({"sag": 0.035}, [0] * 20) == pytest.approx([-0.035] * 21, abs=1e-5)


def test_noise_has_its_size_follows_the_seed_and_leaves_the_tasks_draws_alone():
    noisy = small_arm(model={"noise": [0, 0.001, 0.002]})
    (one, draw), (again, _), (other, _) = (steer(noisy, [0] * 400, seed) for seed in (1, 1, 2))
    assert one[:, :3].std(0) == pytest.approx([0, 0.001, 0.002], rel=0.15, abs=1e-6)
    assert (one == again).all() and (one != other).any()
    assert steer(small_arm(), [0], 1)[1] == draw


@pytest.mark.parametrize("pose", [False, True])
@pytest.mark.parametrize("interface", INTERFACES)
def test_the_arm_moves_in_this_process_as_it_does_on_the_driver(interface, pose):
    file = small_arm(model=EVERYTHING, command_interface=interface)
    actions = [0.3] * 100 + [-0.2] * 100
    direct, rig = steer(file, actions, pose=pose)[0][:, :3], DrivenArm(file)
    rig.begin()
    rig.run(0.5)
    driven = [rig.angles - rig.robot.home]
    for action in actions:
        wanted = np.add([0, 0, action], np.multiply(pose, rig.robot.home)).tolist()
        rig.wanted = Command(Position if pose else Velocity, wanted)
        rig.tick()
        driven.append(rig.angles - rig.robot.home)
    assert np.ptp(direct[:, 2]) > 0.2 and not rig.loop.fault
    assert np.array(driven) == pytest.approx(direct, abs=0.025)
    assert driven[-1] == pytest.approx(direct[-1], abs=0.01)


def test_the_filter_allows_for_a_long_delay_in_this_process_too():
    file = small_arm(model={"delay": 0.3, "lag": 0.1}, command_interface="velocity")
    assert -0.8 < steer(file, [-1] * 400)[0][:, 2].min() < -0.75


def test_point_uses_a_short_slide():
    given = {"robot_file": small_arm(slide=True), "mode": "direct", "dt": 1.0}
    cycle = make_cycle(load_experiment("ur5_point", given))
    cycle.start(0, 0)
    cycle.send(Action(0, 0, np.float32([0, 0, 1])))
    # 20 mm, less a margin of 2 mm and the 6 mm in which it could stop from one tick's speed.
    assert cycle.receive().values[2] == pytest.approx(0.012, abs=0.0005)
    cycle.close()


@pytest.mark.parametrize("tare", [False, True])
def test_a_simulated_wrench_has_its_offset_and_noise_and_tare_removes_the_offset(tare):
    sensor = WRENCH | {"tare": tare, "simulated_offset": 8, "simulated_noise": 0.5}
    forces = steer(small_arm(sensors={"wrench": sensor}), [0] * 300)[0][:, 3:]
    assert (forces.mean(), forces.std()) == pytest.approx((0 if tare else 8, 0.5), abs=0.06)


def test_on_a_driver_each_episode_tares_the_sensor_anew():
    rig = DrivenArm(small_arm(sensors={"wrench": WRENCH | {"tare": True, "timeout": 9}}))
    for offset in (4.0, 29.0):
        rig.run(1.0)
        rig.sensed.on_sensor("wrench", Measurement([0, 0, offset], rig.now, 0))
        rig.begin()
        rig.sensed.on_sensor("wrench", Measurement([1, 0, offset + 5], rig.now, 0))
        assert rig.sensed.state().sensors["wrench"] == pytest.approx([1, 0, 5], abs=0.01)
    assert rig.sensed.sensor_readings()[0].startswith("sensor wrench reads 1, 0, 34; each episode")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"delay": 30}}, "delay 30 must be from 0 to 0.5 s"),
        ({"model": {"lag": [0.1, 0.1]}}, "lag has 2 entries; give one number, or 3"),
        ({"model": {"backlash": 0.01, "lagg": 1}}, "there is no setting backlash"),
        ({"model": {"gain": "0,9"}}, "has a comma"),
        ({"model": 0.03}, "must be keys with values"),
        ({"max_speed": [1, 1]}, "max_speed has 2 entries, and needs 3"),
        ({"max_speed": [1, 0, 1]}, "must be above 0"),
        ({"max_speed": [1, 1, 3]}, "3 is over the URDF's 2 for elbow"),
        (
            {"sensors": {"a": WRENCH | {"field": "header", "simulated_noise": 1}}},
            "only to a wrench",
        ),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        arm(small_arm(**changes))


def test_an_arm_that_skips_its_physics_moves_as_one_that_does_not():
    tips = []
    for is_alone in False, True:
        simulated = ModelledArm(arm("ur5"), 0.008)
        if is_alone:
            simulated.expect_no_scene()
        for step in range(100):
            simulated.follow_velocities([0.3 * np.sin(step / 30)] * 6)
        tips.append([*simulated.tip(), *simulated.angles, *simulated.speeds])
        simulated.world.close()
    assert tips[1] == pytest.approx(tips[0], abs=1e-3)
