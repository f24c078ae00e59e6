from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl.experiments import load_experiment
from dt_rl.launching.arm import driver_arguments
from dt_rl_core.errors import InputError
from dt_rl_core.settings.params_file import as_params_file
from dt_rl_env.loading import make_cycle
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from dt_rl_env.robots.arm.sim_driver import SimulatedArmDriver
from dt_rl_env.robots.arm.state import ArmState
from support import ROOT, robot

UR5 = (ROOT / "config/robots/ur5.yaml").read_text()


def test_the_tip_is_where_the_thesiss_code_put_it():
    tip, home = robot().kinematics.tip, list(robot().home)
    assert tip(home) == pytest.approx((-0.10405, 0.01940, 0.76998), abs=1e-5)
    assert tip([home[0], -1.5, 0.5, *home[3:]]) == pytest.approx(
        (-0.10903, 0.32184, 0.93827), abs=1e-5
    )
    assert robot("ur5e").kinematics.tip(home)[2] - tip(home)[2] == pytest.approx(0.09, abs=0.005)


@pytest.mark.parametrize("name", ["ur5", "ur5e"])
def test_the_kinematics_agree_with_pybullets(name):
    arm = BulletArm(robot(name), 0.008)

    @given(st.lists(st.floats(-6, 6), min_size=6, max_size=6))
    def check(angles):
        arm.place(angles)
        assert arm.tip() == pytest.approx(robot(name).kinematics.tip(angles), abs=1e-6)

    check()


def test_the_observation_and_reward_are_the_thesiss():
    env = gymnasium.make("dt_rl/UR5Reacher-v0")
    env.reset(options={"joints": [-1.5, 0.5], "target": [0.32184 - 0.06, 0.93827 + 0.08]})
    observation, reward, *_ = env.step(np.zeros(2))
    assert observation == pytest.approx([-1.5, 0.5, 0, 0, 0.06, -0.08, 0, 0], abs=1e-5)
    assert reward == pytest.approx((np.exp(-1) - 0.1) * 0.04 / 0.008, abs=1e-3)
    observation = env.step(np.array([-3.0, 0.5]))[0]
    assert observation[[2, 3, 6, 7]] == pytest.approx([-0.08, 0.04, -1, 0.5], abs=1e-3)
    assert [env.step(np.zeros(2))[3] for _ in range(98)] == [False] * 97 + [True]


def test_targets_fall_as_in_the_thesiss_code():
    env = gymnasium.make("dt_rl/UR5Reacher-v0")
    offsets = np.array([env.reset(seed=seed)[0][4:6] for seed in range(1500)])
    targets = np.array([0.01940, 0.76998]) - offsets
    assert [*targets.mean(0), *targets.std(0)] == pytest.approx([0.10, 0.78, 0.19, 0.15], abs=0.015)
    standing_still = 500 * (np.exp(-(offsets**2).sum(1) / 0.01) - np.hypot(*offsets.T))
    assert standing_still.mean() == pytest.approx(-74, abs=10)


def test_the_simulated_driver_has_the_real_ones_quirks():
    driver, sensed = SimulatedArmDriver(robot()), ArmState(robot())

    def elbow_speed():
        driver.step()
        sensed.on_joint_state(driver.names, driver.angles, driver.speeds, 0.0)
        return round(sensed.speeds[2], 2)

    assert driver.names[:3] == ["elbow_joint", "shoulder_lift_joint", "shoulder_pan_joint"]
    for command in ([0, 0, 0.2, 0, 0, 0], [np.nan] * 6, []):
        driver.on_command(command)
        assert elbow_speed() == 0.2
    for halt in (driver.pause, driver.inject_protective_stop):
        halt(), driver.on_command([0.0] * 6)
        assert (elbow_speed(), driver.speed_scaling) == (0, 0)
        assert driver.program_running and driver.controller_active
        assert driver.play() == (halt == driver.pause)
        assert driver.unlock_protective_stop() and driver.play()
        speeds = [elbow_speed() for _ in range(20)]
        assert (speeds[0], speeds[-1]) == (0.2, 0), "the old motion comes back for a moment"
        driver.on_command([0, 0, 0.2, 0, 0, 0])
        assert elbow_speed() == 0.2
    driver.frozen = True
    before = sensed.angles
    assert elbow_speed() == 0.2 and sensed.angles == before != driver.arm.angles
    driver.frozen = False
    driver.on_command([1.0] * 5), driver.on_command([1.0] * 6)
    assert (elbow_speed(), driver.controller_active) == (0, False)


def test_stopping_the_program_first_keeps_the_old_motion_from_coming_back():
    driver = SimulatedArmDriver(robot())
    driver.on_command([0.5] * 6), driver.step(), driver.inject_protective_stop(), driver.step()
    assert driver.stop() and not (driver.program_running or driver.controller_active)
    assert driver.unlock_protective_stop() and driver.play()
    driver.step()
    assert driver.speeds == pytest.approx([0] * 6, abs=1e-3) and driver.speed_scaling == 1
    for _ in range(100):
        driver.step()
    assert driver.speed_scaling == 100


def test_only_an_external_robot_or_a_driver_gets_the_usual_topics():
    def topics(**given):
        described = load_robot(load_experiment("ur5_ppo", given)).model_dump()
        return {topic for name, topic in described.items() if name.endswith("_topic") and topic}

    assert all(topic.startswith("simulated_driver/") for topic in topics())
    assert {"/joint_states", "/forward_velocity_controller/commands"} < topics(robot="external")
    assert {"/left/joint_states", "/go"} < topics(
        robot="external", driver_namespace="/left", command_topic="/go"
    )


def test_the_driver_is_given_what_it_needs():
    given = {"robot": "driver", "ur_type": "UR5e", "tf_prefix": "a_", "use_mock_hardware": "true"}
    with pytest.raises(InputError, match="needs robot_ip"):
        driver_arguments(load_experiment("ur5_sac", given))
    assert driver_arguments(load_experiment("ur5_sac", given | {"robot_ip": "127.0.0.1"})) == {
        "robot_ip": "127.0.0.1",
        "ur_type": "ur5e",
        "tf_prefix": "a_",
        "use_mock_hardware": "true",
        "initial_joint_controller": "forward_velocity_controller",
        "launch_rviz": "false",
        "verify_robot_model": "true",
    }


@pytest.mark.parametrize(
    ("experiment", "given", "message"),
    [
        ("ur5_ppo", {"robot": "external", "mode": "direct"}, "use mode:=realtime"),
        ("ur5_ppo", {"command_topic": "/real"}, "no effect with robot simulated"),
        ("ur5_ppo", {"real_time_factor": 2}, "does not apply to task ur5_reacher"),
        ("ur5_ppo", {"ur_type": "ur10"}, "no shipped robot or file ur10"),
        ("ur5_ppo", {"ur_type": "ur10e"}, "ur10e. A shipped file suits only its own model"),
        ("ur5_ppo", {"robot_file": "ur10e"}, "ur10e. A shipped file suits only its own model"),
        ("ur5_ppo", {"tf_prefix": "a b"}, "may hold only letters"),
        ("ur5_sac", {"dt": 0.01, "env_period": 0.04}, "try 0.04"),
        ("reacher_ppo", {"robot": "external", "mode": "realtime"}, "not apply to task reacher"),
    ],
)
def test_a_setting_that_does_not_suit_the_robot_is_refused(experiment, given, message):
    with pytest.raises(InputError, match=message):
        load_experiment(experiment, given)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "max_speed:",
            "max_sped:",
            "arm.yaml: there is no setting max_sped; did you mean max_speed",
        ),
        ("rate: 125", "", "rate is missing"),
        ("/speed_scaling_state_broadcaster/speed_scaling", "", "speed_scaling_topic has no value"),
        ("controller: forward_velocity_controller", "controller:", "controller has no value"),
        ("max_speed: 1.0", "max_speed: 1,0", "has a comma"),
        ("-2.4, 1.5,", "-2,4, 1,5,", "-2,4 looks like a decimal comma"),
        ("-2.4, 1.5,", "-2.4,", "home has 5 entries, and needs 6"),
        ("-2.4, 1.5,", "-137, 86,", "looks like degrees"),
        ("0.089159", "89.159", "write metres"),
        ("-2.4, 1.5,", "-2.4, 2.7,", "at home, elbow_joint is at 2.700"),
        ("moving_joints: [shoulder_lift_joint", "moving_joints: [shoulder_lift", "did you mean"),
        ("target_low: [-0.3, 0.5]", "target_low: [3, 5]", "cannot bring the tip"),
    ],
)
def test_a_bad_robot_file_is_refused_with_its_cause(old, new, message):
    Path("arm.yaml").write_text(UR5.replace(old, new))
    with pytest.raises(InputError, match=message):
        make_cycle(load_experiment("ur5_ppo", {"robot_file": "arm.yaml"}))


def test_a_resume_keeps_the_labs_own_limits_and_never_picks_the_real_arm_unasked(monkeypatch):
    Path("ur5.yaml").write_text(UR5.replace("max_speed: 1.0", "max_speed: 0.7"))
    given = {"robot_file": "ur5.yaml", "robot": "external", "driver_namespace": "/left"}
    run = Path("run").absolute()
    run.mkdir()
    (run / "params.yaml").write_text(
        as_params_file(load_experiment("ur5_ppo", given).model_dump(mode="json"))
    )
    monkeypatch.chdir(run)
    with pytest.raises(InputError, match="say which you mean with robot:="):
        load_experiment("ur5_ppo", {"resume": run})
    for kind, topic in (
        ("external", "/left/joint_states"),
        ("simulated", "simulated_driver/joint_states"),
    ):
        resumed = load_robot(load_experiment("ur5_ppo", {"resume": run, "robot": kind}))
        assert (resumed.max_speed, resumed.joint_states_topic) == (0.7, topic)
