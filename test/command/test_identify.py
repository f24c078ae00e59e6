"""`dt-rl identify`: the fit, the motion behind a driver, and the file that it writes."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from arms import arm, edited
from driven_arm import DrivenArm, small_arm
from dt_rl.identify.command import fit_arm, identify
from dt_rl.identify.fit import Recording
from dt_rl.robot_file.edit import with_model
from dt_rl_agent.run.motion import Motion, write_motion
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.settings.validation import validate
from dt_rl_env import RobotInfo
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.model import EXCITATION, JointModel, Servo
from dt_rl_env.tasks.excitation import Excitation, offsets
from support import NO_STOP, ROOT

UR5 = ROOT / "config/robots/ur5.yaml"
TIMES = np.arange(0, 27, 0.01)


def swayed(model, joints=1, distort=lambda positions: positions):
    """The excitation under velocity control, on joints that all have this model."""
    path = offsets(np.r_[TIMES, 27], joints)
    servos = [Servo(model, 0.0, 0.0) for _ in range(joints)]
    moves = [
        [servo.step(at, 0.01) for servo, at in zip(servos, row, strict=True)] for row in path[:-1]
    ]
    noise = np.random.default_rng(0).normal(0, model.noise, (len(TIMES), joints))
    positions = distort(np.cumsum(moves, 0)) + noise
    return Motion(TIMES, positions, np.diff(path, axis=0) / 0.01, np.empty((len(TIMES), 0)))


def as_a_run(motion):
    Path("run").mkdir()
    write_motion(Path("run/motion.npz"), motion)
    return {
        "run": "run",
        "robot_file": small_arm(command_interface="velocity"),
        "output": "out.yaml",
    }


@settings(max_examples=8)
@given(
    st.floats(0, 0.4),
    st.floats(0, 0.3),
    st.floats(0.3, 1.9),
    st.floats(0, 0.001),
    st.floats(0, 0.02),
)
def test_a_known_joint_is_found(delay, lag, gain, noise, play):
    true = JointModel(delay, lag, gain, noise, 0.0, play * gain)
    fit = Recording(swayed(true)).fit(0, 0.0, true)
    assert fit.model.delay + fit.model.lag == pytest.approx(delay + lag, abs=0.01)
    assert fit.model.gain == pytest.approx(gain, rel=0.03)
    assert fit.model.play == pytest.approx(true.play, abs=0.001)
    assert fit.model.noise == pytest.approx(noise, rel=0.25, abs=1e-5)
    assert fit.unexplained < 0.04 and fit.error <= fit.ideal_error + 1e-4


@pytest.mark.parametrize(
    ("interface", "model"),
    [
        ("velocity", {"delay": 0.4, "lag": 0.3, "gain": 1.9}),
        ("position", {"delay": 0.2, "lag": 0.2, "gain": 0.4, "sag": 0.03, "noise": 0.001}),
        ("trajectory", {"delay": 0.1, "lag": 0.1, "gain": 1.5, "play": 0.02}),
    ],
)
def test_an_arm_that_a_run_would_stop_is_homed_swayed_and_fitted(interface, model):
    real = arm(small_arm(command_interface=interface, model=model))
    file = small_arm(command_interface=interface, speed_scaling_topic="/slider")
    told = read_robot(run := validate({"task": EXCITATION, "robot_file": file})).for_run(
        run, of_a_users_task=False
    )
    rig, rows = DrivenArm(told, real), []
    rig.loop.log.deliver = lambda report: rows.extend(report.motion)
    rig.driver.arm.place(np.add(told.home, 0.08).tolist())
    rig.driver.slider = 70 if interface == "velocity" else 100
    task = Excitation(RobotInfo(told))
    rig.begin(task.reset(None).tolist())
    while task.time < task.episode_time:
        rig.run(rig.period, task.command(None, None).speeds)
        task.reward(None, rig.period)
        assert not rig.loop.fault and not real.limit_violation(rig.angles.tolist())
        assert np.abs(rig.loop.safety.command).max() < 0.25
    rig.loop.log.flush()
    fits = fit_arm(told, Motion.of_rows(np.array(rows), told.axes))
    for fit, true in zip(fits, real.joint_models, strict=True):
        assert fit.model.delay + fit.model.lag == pytest.approx(true.delay + true.lag, abs=0.01)
        assert fit.model.gain == pytest.approx(true.gain, rel=0.03)
        assert fit.model.sag == pytest.approx(true.sag, abs=0.005)


@pytest.mark.parametrize(
    "make", [lambda: "panda", lambda: small_arm(slide=True)], ids=["panda", "slide"]
)
def test_the_motion_has_room_for_twice_the_gain(make):
    robot = RobotInfo(arm(make()))
    task = Excitation(robot, speed_limit=0.1)
    task.reset(None)
    path = task.sizes * offsets(TIMES, len(robot.home))
    assert all(robot.allows(robot.home + 2 * offset) for offset in path[::10])
    assert (
        np.abs(np.diff(path, axis=0)) <= 0.01 * 0.1 * robot.max_speed
    ).all() and task.sizes.all()


def test_the_new_file_has_the_fitted_model_and_finds_its_urdf(capsys):
    model = {"delay": [0.02, 0.04, 0.06], "lag": 0.05, "gain": 1.2}
    Path("elsewhere").mkdir()
    file = small_arm(model=model)
    assert (
        identify({"robot_file": file, "output": "elsewhere/out.yaml", "mode": "direct"}, NO_STOP)
        == 0
    )
    found = np.array(arm("elsewhere/out.yaml").joint_models)
    assert found == pytest.approx(np.array(arm(file).joint_models), abs=0.003)
    assert "ideal arm" in capsys.readouterr().out and Path("elsewhere/out.png").exists()


def test_an_arm_that_rings_gets_a_warning(capsys):
    ringing = 0.004 * np.sin(2 * np.pi * 3 * TIMES)[:, None]
    identify(as_a_run(swayed(JointModel(0, 0, 1, 0, 0, 0), 3, ringing.__add__)), NO_STOP)
    assert "THE FIT IS POOR for turn, shoulder, elbow" in capsys.readouterr().out


@pytest.mark.parametrize("signs", [[1, 1, -1], [1, 1, 0]], ids=["reversed", "blocked"])
def test_a_joint_that_disobeys_is_named_and_no_file_is_written(signs):
    motion = swayed(JointModel(0, 0, 1, 0, 0, 0), 3, lambda positions: positions * signs)
    with pytest.raises(RunError, match="motion of elbow, so"):
        identify(as_a_run(motion), NO_STOP)
    assert not Path("out.yaml").exists()


def test_a_picture_with_the_outputs_name_is_kept(capsys):
    Path("out.png").write_text("a photo of the arm")
    identify(as_a_run(swayed(JointModel(0, 0, 1, 0, 0, 0), 3)), NO_STOP)
    assert Path("out.png").read_text() == "a photo of the arm"
    assert "out_2.png shows" in capsys.readouterr().out and Path("out_2.png").exists()


def test_a_joint_that_a_run_did_not_move_keeps_its_model():
    motion = swayed(JointModel(0.05, 0, 1, 0, 0, 0), 3)
    motion.positions[:, 0] = motion.commands[:, 0] = 0
    words = as_a_run(motion)
    identify(words | {"robot_file": edited(words["robot_file"], model={"delay": 0.3})}, NO_STOP)
    assert arm("out.yaml").model.delay == pytest.approx([0.3, 0.05, 0.05], abs=0.002)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"robot_file": ""}, "name the arm's robot file"),
        ({"robot_file": "base"}, "describes no arm"),
        ({"output": "taken.yaml"}, "exists"),
        ({"output": "out.png"}, "must end in .yaml"),
        ({"run": "."}, "holds no motion"),
        ({"run": ".", "robot": "external"}, "robot is for moving the arm"),
        ({"robot": "external", "mode": "direct"}, "no effect in mode direct"),
        ({"dt": "0.1"}, "there is no setting dt"),
    ],
)
def test_bad_input_is_refused_before_anything_moves(given, message):
    Path("taken.yaml").touch()
    with pytest.raises(InputError, match=message):
        identify({"robot_file": "ur5", "output": "out.yaml"} | given, NO_STOP)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
        lambda text: f"---\n{text}...\n".encode(),
        lambda text: "".join(f"  {line}\n" for line in text.splitlines()).encode(),
        lambda text: text.replace(
            "rate:", "Model:\n  lag: 0.3\n  sag:\n" + "  - 0\n" * 6 + "# kept\nrate:"
        ).encode(),
        lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True).encode(),
    ],
)
def test_only_the_model_changes_however_the_file_was_saved(save):
    Path("in.yaml").write_bytes(save(UR5.read_text()))
    model = {"delay": [0.01] * 6, "lag": 0.02}
    Path("out.yaml").write_text(text := with_model(Path("in.yaml"), Path("out.yaml"), model))
    assert arm("out.yaml").as_values() == arm(edited(UR5, model=model)).as_values()
    assert text.count("# kept") == Path("in.yaml").read_bytes().count(b"# kept")
