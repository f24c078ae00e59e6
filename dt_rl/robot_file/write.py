"""Choose cautious values for an arm, and write them as a commented robot file."""

import os
import re
import sys
from math import floor, isfinite, tau
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from dt_rl.robot_file.gripper import find_gripper
from dt_rl.robot_file.tip import choose_tip, is_tool_frame
from dt_rl_core.errors import InputError, suggest
from dt_rl_core.files import replacing, user_path
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.arm.config import JOINT_MARGIN, ON_THE_FLOOR, ArmConfig
from dt_rl_env.robots.arm.keys import MAX_FORCE
from dt_rl_env.robots.arm.kinematics import Kinematics
from dt_rl_env.robots.urdf import (
    MOVABLE,
    Joint,
    Urdf,
    checked_urdf,
    read_urdf,
    require_no_mimic,
)

MAX_SPEED, MAX_ACCELERATION, RATE = 0.5, 2.0, 100
BOX = 0.35  # the box extends this share of the arm's reach to each side of the tip at home
CLEARANCE = 0.05  # m between the box and the floor
POSES = 300  # random candidates for the home pose
HOMES = 20  # the best of those, which are tried until one is clear of collisions
CONTROLLERS = {
    "velocity": ("forward_velocity_controller", "commands"),
    "position": ("forward_position_controller", "commands"),
    "trajectory": ("joint_trajectory_controller", "joint_trajectory"),
}
COMMENTS = {
    "urdf": "The arm's geometry, and the link whose origin is the tip. Places are in {root}.",
    "joints": "The joints' names, in the controller's order.",
    "home": "Where episodes start. {home}",
    "lower": "The URDF's limits (its soft ones, if narrower), or else a turn to each side of home.",
    "max_speed": "In rad/s and rad/s². In the shipped tasks max_speed is an action of 1.",
    "workspace_low": "The tip stays in this box. It is a guess: FIT IT TO YOUR CELL.\n"
    "# links_low and links_high add a box that holds every link.",
    "floor": "The table that the arm stands on. No link, tool or finger goes below it.\n"
    "# Add what the URDF lacks as tool: {{length: 0.16, radius: 0.05}}, and what stands nearby as\n"
    "# obstacles: [{{centre: [0.5, 0.3, 0.2], size: [0.1, 0.1, 0.4]}}].",
    "max_force": "In N. The arm does not press harder, and twice this force is a fault.",
    "command_interface": "velocity, position or trajectory. {controller}",
    "rate": "The command rate in Hz. Use the controller manager's update rate.",
    "tcp_pose_topic": "The robot's own TCP, with the pendant's tool, must be at the tip.",
    "sensors": "A task reads each as state.sensors[NAME]. tare zeroes it at each episode's start.",
    "gripper": "Check that open and closed are the right way round. action is its controller's.",
    "program_topic": "The robot moves only while its program runs.",
}


def write_robot_file(options: RobotFileSettings, stop: Stop) -> Path:
    """Write a new robot file, print what was chosen for it, and return its path."""
    notes: list[str] = []
    grippers: dict[str, dict[str, str]] = {}
    if options.urdf:
        if options.driver_namespace:
            raise InputError("driver_namespace is for a running stack; leave it or the URDF out")
        source = user_path(options.urdf)
        text = read_urdf(source)
        interface = options.command_interface or "position"
        name, topic = CONTROLLERS[interface]
        name = options.controller or name
        found: dict[str, Any] = {"command_interface": interface, "controller": name}
        found |= {"command_topic": f"/{name}/{topic}", "rate": RATE}
    else:
        from dt_rl.robot_file.survey import survey

        description, found, notes, grippers = survey(options, stop)
        text = checked_urdf(description, "robot_description", Path.cwd())
    urdf = Urdf(text)
    path = user_path(options.output or f"{re.sub(r'[^A-Za-z0-9_-]', '_', urdf.name)}.yaml")
    source = source if options.urdf else path.with_suffix(".urdf")
    for new_file in [path] if options.urdf else [path, source]:
        if new_file.exists() or not new_file.parent.is_dir() or path == source:
            raise InputError(f"{new_file} exists, or its folder does not; name another as output:=")
    values = _values(urdf, text, found, options)
    arm = [joint for joint in urdf.chain(values["tip_link"]) if joint.name in values["joints"]]
    gripper, note = find_gripper(urdf, arm, grippers)
    values |= {"gripper": gripper} if gripper and gripper["joint"] not in values["joints"] else {}
    notes += filter(None, [note, build(ArmConfig, values | {"urdf_text": text}).missing_shapes()])
    near = source.absolute().is_relative_to(path.absolute().parent)
    place = os.path.relpath(source, path.parent) if near else str(source.absolute())
    words = {
        "root": urdf.chain(values["tip_link"])[0].parent,
        "home": "It is where the arm stood." if "home" in found else "Check it on your arm.",
        "controller": "Check these against your stack." if options.urdf else "As the stack had it.",
    }
    if not options.urdf:
        with replacing(source) as file:
            file.write(text.encode())
    with replacing(path) as file:
        file.write(_commented({"urdf": place} | values, words).encode())
    print(*_choices(urdf, values), *(f"note: {note}" for note in notes), sep="\n")
    return path


def _values(
    urdf: Urdf, text: str, found: dict[str, Any], options: RobotFileSettings
) -> dict[str, Any]:
    names = found.get("joints", [])
    for name in names:
        if name not in urdf.joints:
            raise InputError(f"the URDF has no joint {name}; {suggest(name, urdf.joints)}")
    tip = options.tip_link or choose_tip(urdf, names)
    chain = urdf.chain(tip)
    require_no_mimic(chain)
    names = names or [joint.name for joint in chain if joint.kind in MOVABLE]
    kinematics, joints = Kinematics(chain, names), [urdf.joints[name] for name in names]
    if options.home and len(options.home) != len(names):
        raise InputError(f"home needs {len(names)} entries, for {', '.join(names)}")
    given = options.home or found.get("home")
    homes = [list(given)] if given else _dexterous_poses(kinematics, joints)[:HOMES]
    rest = {name: value for name, value in found.items() if name not in ("joints", "home")}
    if "sensors" in rest:
        rest["max_force"] = MAX_FORCE
    for home in homes:
        values = (
            {"tip_link": tip, "joints": names} | _around(home, kinematics, joints, chain) | rest
        )
        robot = build(ArmConfig, values | {"urdf_text": text})
        if not robot.limit_violation(robot.home, -JOINT_MARGIN):
            break
    robot.require_clear_home()
    return values


def _around(
    home: list[float], kinematics: Kinematics, joints: list[Joint], chain: list[Joint]
) -> dict[str, Any]:
    """Return the keys that depend on the home pose: the limits, the box and the floor."""
    lower, upper = zip(*map(_limits, joints, home), strict=True)
    tip_at, half = np.array(kinematics.tip(home)), max(BOX * kinematics.reach, 0.05)
    low = tip_at - half
    table = _table_height(kinematics, chain, home)
    if table is not None and tip_at[2] > table + 2 * CLEARANCE:
        low[2] = max(low[2], table + CLEARANCE)
    speeds = [floor(1e3 * min(MAX_SPEED, joint.velocity)) / 1e3 for joint in joints]
    return {
        "home": np.round(home, 4).tolist(),
        "lower": np.round(lower, 4).tolist(),
        "upper": np.round(upper, 4).tolist(),
        "max_speed": speeds if len(set(speeds)) > 1 else speeds[0],
        "max_acceleration": MAX_ACCELERATION,
        "workspace_low": low.round(2).tolist(),
        "workspace_high": (tip_at + half).round(2).tolist(),
    } | ({} if table is None else {"floor": table})


def _table_height(kinematics: Kinematics, chain: list[Joint], home: list[float]) -> float | None:
    """Return the height of the arm's base, or None if the arm reaches below that at home.

    The base is the link that carries the first joint.
    """
    first = next(at for at, joint in enumerate(chain) if joint.kind != "fixed")
    base = round(kinematics.skeleton(home)[first - 1][2], 4) + 0.0 if first else 0.0
    is_above = min(kinematics.moving_points(home)[2::3], default=0) > base + ON_THE_FLOOR
    return base if is_above and kinematics.axes(home)[0][:, 2].min() >= base else None


def _limits(joint: Joint, home: float) -> tuple[float, float]:
    """Return a joint's limits, and raise if `home` is outside them.

    A continuous joint gets one turn to each side of `home`. A driver that reports angles within ±π
    then never puts the joint near a limit, wherever its angles wrap around.
    """
    lower = joint.soft_lower if isfinite(joint.soft_lower) else home - tau
    upper = joint.soft_upper if isfinite(joint.soft_upper) else home + tau
    if lower < upper and not round(lower, 4) <= round(home, 4) <= round(upper, 4):
        raise InputError(
            f"at home {joint.name} would be at {home:g}, outside the URDF's {lower:g} to "
            f"{upper:g}; give a pose inside the limits as home:=[...], or move the arm to one"
        )
    return lower, upper


def _choices(urdf: Urdf, values: dict[str, Any]) -> list[str]:
    """Describe the tip, the joints and the controller, and the joints that were left out."""
    tip, names = values["tip_link"], values["joints"]
    grips = [values["gripper"]["joint"]] if "gripper" in values else []
    movable = (j for j in urdf.joints.values() if j.kind != "fixed" and j.name not in names)
    others = [j for j in movable if j.name not in grips and j.leader not in grips]
    left_out = [f"{j.name} (mimics {j.leader})" if j.leader else j.name for j in others]
    hint = "" if is_tool_frame(tip) else " (its origin; the box holds nothing beyond that)"
    return [
        f"tip: {tip}{hint}",
        f"joints: {', '.join(names)}",
        f"left out: {', '.join(left_out) or 'no joint'}",
        f"controller: {values['controller']} ({values['command_interface']})",
        *(f"gripper: {name}" for name in grips),
    ]


def _dexterous_poses(kinematics: Kinematics, joints: list[Joint]) -> list[list[float]]:
    """Return poses well inside the limits, the best first: high, and far from singularities."""
    limits = np.array([[joint.soft_lower, joint.soft_upper] for joint in joints])
    nearest_zero = np.clip(0, *limits.T)[:, None]
    limits = np.clip(limits, nearest_zero - np.pi, nearest_zero + np.pi)
    middle, span = limits.mean(1), np.ptp(limits, axis=1)
    shares = np.random.default_rng(0).uniform(-0.3, 0.3, (POSES, len(joints)))

    def score(pose: list[float]) -> float:
        weakest = np.linalg.svd(kinematics.jacobian(pose), compute_uv=False)[:3].min()
        heights = np.array(kinematics.moving_points(pose)[2::3] or [0]) / max(
            kinematics.reach, 1e-3
        )
        low = min(0, heights[-1] - 0.45) + min(0, heights.min() - 0.1)
        return weakest + low - 0.02 * np.abs((pose - middle) / np.maximum(span, 1e-9)).sum()

    return sorted(((middle + span * shares).round(2) + 0.0).tolist(), key=score, reverse=True)


def _commented(values: dict[str, Any], words: dict[str, str]) -> str:
    lines = ["# From `dt-rl robot`. Give it to a run as robot_file:=PATH."]
    for name, value in values.items():
        if name in COMMENTS:
            one_line = {key: " ".join(text.split()) for key, text in words.items()}
            lines += ["", f"# {COMMENTS[name].format(**one_line)}"]
        lines.append(f"{name}: {_on_one_line(value)}")
    return "\n".join([*lines, ""])


def _on_one_line(value: Any) -> str:
    listed = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=sys.maxsize)
    return listed.strip()[1:-1]
