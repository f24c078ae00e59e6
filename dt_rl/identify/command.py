"""Get an arm's motion, fit each joint, report the fit, and write the new robot file."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np

from dt_rl.experiments import settings_from
from dt_rl.identify.fit import MIN_TIME, JointFit, Recording
from dt_rl.identify.sources import move_arm, recorded_motion
from dt_rl.launching.plan import refuse_driver
from dt_rl.robot_file.edit import with_model
from dt_rl_agent.run.motion import Motion
from dt_rl_agent.run.plots import new_figure, save
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing, user_path
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import ARM_SETTINGS, IdentifySettings
from dt_rl_core.settings.robot_file import ROBOT_FILE, find_robot_file
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.validation import build, known_name, validate
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.model import EXCITATION, RANGES, JointModel

DT = 0.1  # seconds; the excitation ignores actions, so δt has no effect on its motion
POOR, USELESS = 0.08, 0.5  # the share of a joint's motion that its model leaves unexplained
DIGITS = {"delay": 4, "lag": 4, "gain": 3, "noise": 5, "sag": 4, "play": 4}


def identify(typed: Mapping[str, str], stop: Stop) -> int:
    """Run the command, and return its exit status."""
    given = lower_names(typed)
    for name in given:
        known_name(name, [*IdentifySettings.model_fields, *ARM_SETTINGS])
    of_arm = {name: given.pop(name) for name in ARM_SETTINGS if name in given}
    options = build(IdentifySettings, given)
    output, source = _new_file(options.output), _source(options, of_arm)
    of_arm |= {"robot_file": str(source), "mode": options.mode}
    plain = validate(of_arm | {"task": "point"})  # a task that takes any arm, and no base
    robot = read_robot(plain)
    assert isinstance(robot, ArmConfig)
    with_model(source, output, {"gain": 1.0})  # fail now, and not after the motion
    if options.run:
        motion: Motion | int = recorded_motion(user_path(options.run), robot.rate)
    else:
        own = {"task": EXCITATION, "task_args": {"speed_limit": plain.speed_limit}, "dt": DT}
        settings = settings_from([], own | of_arm)
        refuse_driver(settings)
        motion = move_arm(settings, stop)
    if isinstance(motion, int):
        return motion
    fits = fit_arm(robot, motion)
    print(_table(robot, fits))
    _draw(robot, fits, picture := _new_picture(output))
    print(f"{picture} shows the held-out motion")
    if useless := _joints_over(robot, fits, USELESS):
        raise RunError(
            f"no model explains the motion of {useless}, so {output} is not written. Check that "
            "nothing blocks the arm, the order of the robot file's joints, and the controller's "
            "signs and units"
        )
    if poor := _joints_over(robot, fits, POOR):
        print(
            f"warning: THE FIT IS POOR for {poor}: over {POOR:.0%} of the motion is unexplained. "
            "The arm may oscillate or stick, or its states may be seldom or late. A simulated "
            "policy may not carry over; train with a wide randomize"
        )
    with replacing(output) as file:
        file.write(with_model(source, output, model_of(robot, fits)).encode())
    print(f"wrote {output}. To use it: dt-rl choose-dt EXPERIMENT robot_file:={quote(str(output))}")
    return 0


def _new_file(typed: str) -> Path:
    output = user_path(typed)
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"output {output} must end in .yaml")
    if output.exists() or not output.parent.is_dir():
        raise InputError(f"{output} exists, or its folder does not; name another as output:=")
    return output


def _new_picture(output: Path) -> Path:
    """Return a name for the picture beside `output`, numbered if a file already has that name."""
    names = (f"{output.stem}{f'_{number}' if number > 1 else ''}.png" for number in count(1))
    return next(path for path in map(output.with_name, names) if not path.exists())


def _source(options: IdentifySettings, of_arm: Mapping[str, Any]) -> Path:
    """Return the robot file that the new one is made from."""
    if options.run and (unused := [*of_arm, *{"mode"} & options.model_fields_set]):
        raise InputError(
            f"{unused[0]} is for moving the arm, and a run's motion is recorded; leave it out"
        )
    if options.robot_file:
        return find_robot_file(options.robot_file)
    if not options.run:
        raise InputError("name the arm's robot file as robot_file:=PATH, or name a run of it")
    if not (copy := user_path(options.run) / ROBOT_FILE).is_file():
        raise InputError(
            f"{options.run} is no run with a {ROBOT_FILE}; name one, or add robot_file:=PATH"
        )
    return copy


def fit_arm(robot: ArmConfig, motion: Motion) -> list[JointFit | None]:
    """Fit each joint. A joint that was hardly commanded to move has None."""
    count = len(robot.joints)
    if len(motion.times) and motion.positions.shape[1] != count:
        raise InputError(
            f"the motion is of {motion.positions.shape[1]} joints, and the robot file has {count}"
        )
    recording = Recording(motion) if len(motion.times) > 1 else None
    if recording and recording.seconds >= MIN_TIME:
        fits = list(map(recording.fit, range(count), robot.home, robot.joint_models))
        if any(fits):
            return fits
    raise RunError(
        f"the arm moved too little: a fit needs {MIN_TIME:g} s of motion, in stretches of over a "
        "second. Use a longer run, or a home with more room around it"
    )


def model_of(robot: ArmConfig, fits: list[JointFit | None]) -> dict[str, Any]:
    """Return the value of the robot file's `model`. A joint without a fit keeps its values."""
    joints = [fit.model if fit else old for fit, old in zip(fits, robot.joint_models, strict=True)]
    model = {}
    for name, column in zip(JointModel._fields, np.transpose(joints), strict=True):
        values = (column.clip(*RANGES[name]).round(DIGITS[name]) + 0.0).tolist()
        model[name] = values if len(set(values)) > 1 else values[0]
    return model


def _joints_over(robot: ArmConfig, fits: list[JointFit | None], share: float) -> str:
    joints = zip(robot.joints, fits, strict=True)
    return ", ".join(name for name, fit in joints if fit and fit.unexplained > share)


def _table(robot: ArmConfig, fits: list[JointFit | None]) -> str:
    width = max(map(len, robot.joints))
    lines = [
        f"{'':{width}}   delay     lag    gain   noise     sag    play   held-out error",
        f"{'':{width}}      ms      ms           mrad or mm{'':15}model   ideal arm",
    ]
    for name, fit in zip(robot.joints, fits, strict=True):
        if not fit:
            lines.append(f"{name:{width}}   hardly moved, so it keeps the robot file's model")
            continue
        delay, lag, gain, *distances = fit.model
        cells = [f"{1000 * delay:8.1f}{1000 * lag:8.1f}{gain:8.3f}"]
        cells += [f"{1000 * value:8.2f}" for value in (*distances, fit.error)]
        lines.append(f"{name:{width}}{''.join(cells)}{1000 * fit.ideal_error:12.2f}")
    return "\n".join(lines)


def _draw(robot: ArmConfig, fits: list[JointFit | None], path: Path) -> None:
    shown = [(name, fit) for name, fit in zip(robot.joints, fits, strict=True) if fit]
    figure = new_figure(9, 0.9 + 1.3 * len(shown))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for panel, (name, fit) in zip(panels, shown, strict=True):
        times, measured, modelled, ideal = fit.curves
        panel.plot(times, ideal, color="0.6", lw=1, label="ideal arm")
        panel.plot(times, measured, lw=2.5, label="measured")
        panel.plot(times, modelled, "--", lw=1.2, label="fitted model")
        panel.set_ylabel(name, fontsize=8, parse_math=False)
    panels[-1].set_xlabel("time (s), in the motion that the fit did not see")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    save(figure, path)
