"""`max_force`: an arm does not press much harder than that, in any mode."""

import csv
from pathlib import Path

import numpy as np
import pytest
from pressing import DOWN, WRENCH, PressingArm, pressing_file

from arms import arm, ur5_on
from driven_arm import INTERFACES, DrivenArm
from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.commands import Command, Step, TipVelocity
from dt_rl_env.robots.driver_state import Measurement
from support import rows, summary, train


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_press_stays_near_max_force_is_no_fault_and_the_arm_can_retreat(interface):
    rig = PressingArm(pressing_file(interface))
    rig.move([0, 0, -0.05], 5)
    assert not rig.loop.fault and rig.peak < 1.5 * 40 and rig.force == pytest.approx(40, abs=4)
    assert rig.loop.safety.overrode == "max_force"
    assert rig.tip[:2] == pytest.approx(rig.robot.tip(DOWN)[:2], abs=0.002)
    rig.move([0, 0, 0.05], 0.5)
    assert not rig.loop.fault and rig.force == 0


def test_the_tip_slides_along_a_contact_at_max_force():
    rig = PressingArm(pressing_file())
    rig.move([0, 0, -0.05], 2)
    start = rig.tip
    rig.move([0, 0.05, -0.05], 2)
    assert rig.tip[1] - start[1] > 0.09 and rig.peak < 60 and not rig.loop.fault


def test_the_limit_is_on_by_default_and_ignores_the_sensors_offset_and_noise():
    noisy = WRENCH | {"simulated_offset": 60, "simulated_noise": 1}
    rig = PressingArm(pressing_file(max_force=None, sensors={"ft": noisy}))
    rig.move([0, 0, -0.05], 4)
    assert not rig.loop.fault and rig.peak < 1.5 * 50 and rig.force == pytest.approx(50, abs=8)


def test_an_episode_that_starts_in_a_contact_does_not_take_that_for_zero():
    rig = PressingArm(pressing_file(sensors={"wrench": WRENCH | {"tare": True}}))
    for _ in range(3):
        rig.move([0, 0, -0.05], 2)
        rig.loop.prepare([Step(None)])
        rig.run(1)
        rig.loop.begin()
    assert rig.peak < 60


def test_a_start_pose_in_a_contact_does_not_raise_the_limit():
    rig = PressingArm(pressing_file(reset_speed=0.08), gap=0.005)
    for _ in range(3):
        rig.begin([0.0, -1.17, *DOWN[2:]])
        rig.move([0, 0, -0.05], 1)
    rig.move([0, 0, 0.05], 0.5)
    assert rig.peak < 60 and rig.force == 0


def test_the_limit_holds_at_the_end_of_a_tool_that_the_wrist_turns_into_a_wall():
    rig = DrivenArm(pressing_file(tool={"length": 0.16, "radius": 0.02}, floor=-0.1))
    frame, speeds = rig.robot.kinematics.tip_frame, [0, -0.02, 0.06, -0.19, -0.01, 0]
    start, later = (
        frame(pose) @ [0, 0, 0.16, 1] for pose in (DOWN, np.add(DOWN, np.multiply(speeds, 0.1)))
    )
    inward, forces = np.array([np.sign((later - start)[0]), 0, 0]), []
    rig.sensed.on_sensor("wrench", Measurement([0, 0, 0], 1e9, 0.0))
    rig.begin()
    for _ in range(400):
        rig.run(rig.period, speeds)
        forces.append(
            1e4 * max(0, (frame(rig.angles) @ [0, 0, 0.16, 1] - start)[:3] @ inward - 0.005)
        )
        rig.sensed.on_sensor(
            "wrench", Measurement([*(-forces[-1] * inward)], 1e9, 0.0, "base_link")
        )
    assert 20 < max(forces) < 60 and not rig.loop.fault


def test_a_reset_into_a_contact_is_limited_too_and_goes_back_and_asks():
    rig = PressingArm(pressing_file(reset_speed=0.08))
    rig.loop.prepare([Step([0.0, -1.1, *DOWN[2:]])])
    rig.run(12)
    assert rig.peak < 60 and "held back by max_force; move" in rig.loop.fault.cause


def test_an_impact_is_a_fault_that_names_the_force_and_a_resume_retreats():
    rig = PressingArm(pressing_file(), gap=0.1)
    rig.move([0, 0, -0.3], 1.5)
    assert "far past max_force 40 N" in rig.loop.fault.cause and rig.force > 80
    rig.resume()
    assert rig.force == 0


@pytest.mark.parametrize(
    ("frame", "sign"), [("", -1), ("tip", -1), ("base_link", 1), ("unknown", -1)]
)
def test_a_force_is_read_in_its_messages_frame(frame, sign):
    rig = DrivenArm(pressing_file(sensors={"wrench": WRENCH | {"tare": False}}))
    rig.sensed.on_joint_state(rig.robot.joints, DOWN, rig.robot.zeros, 0.0)
    rig.sensed.on_sensor("wrench", Measurement([0, 0, sign * 45.0], 0.0, 0.0, frame))
    safety = rig.loop.safety
    safety.sense(0.008)
    for speed, overrode in ((-0.05, "max_force"), (0.05, "")):
        safety.limit(
            safety.desired_velocity(Command(TipVelocity, [0, 0, speed]), DOWN), DOWN, 0.008
        )
        assert safety.overrode == overrode


@pytest.mark.parametrize(("keys", "sensor"), [({}, ""), ({"sensors": {"ft": WRENCH}}, "ft")])
def test_the_simulated_driver_limits_the_force_only_as_the_real_arm_would(keys, sensor):
    run = {"task": "own:Task", "robot_file": ur5_on("velocity", **keys), "mode": "realtime"}
    simulated, real = (load_robot(validate(run | {"robot": x})) for x in ("simulated", "external"))
    assert "wrench" in simulated.sensors
    assert simulated.force_sensor == real.force_sensor == sensor
    assert simulated.force_limit == real.force_limit


def test_max_force_needs_a_force_sensor_on_a_real_robot():
    file = ur5_on("velocity", max_force=40)
    assert arm(file).force_limit == 40 and arm(ur5_on("velocity")).force_limit is None
    assert arm(ur5_on("velocity", max_force=40, sensors={"ft": WRENCH})).force_sensor == "ft"
    with pytest.raises(InputError, match="max_force needs a force sensor"):
        load_experiment(
            "ur5_point", {"robot_file": ur5_on("velocity", max_force=40), "robot": "external"}
        )
    with pytest.raises(InputError, match="max_force needs the sensor wrench"):
        arm(
            ur5_on(
                "velocity", max_force=40, sensors={"wrench": WRENCH | {"field": "wrench.torque"}}
            )
        )


def press(speed, **given):
    settings = {
        "task": "press_task:Press",
        "task_args": {"speed": speed},
        "dt": 0.04,
        "duration": 4,
    }
    train(None, robot_file=pressing_file(), output="run", **settings | given)
    return "run"


def test_a_task_may_touch_its_scene_and_the_run_shows_the_limit():
    run = press(0.05, pictures=True)
    assert all(30 < row.episode_return < 60 for row in rows(run))  # the peak force
    assert summary(run)["filter"]["overridden_by"]["max_force"] > 0.3
    assert (Path(run) / "motion.png").is_file()


def test_in_simulation_an_impact_cuts_the_episode_short_and_is_logged():
    run = press(0.4)
    with (Path(run) / "events.csv").open() as file:
        events = list(csv.DictReader(file))
    assert len(events) >= len(rows(run)) > 2 and "far past max_force" in events[0]["cause"]
