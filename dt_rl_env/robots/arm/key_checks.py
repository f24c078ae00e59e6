"""Check the keys of an arm's robot file against each other, and against the arm's URDF."""

from math import tau

from dt_rl_core.errors import suggest
from dt_rl_env.robots.arm.keys import MAX_JOINTS, ArmKeys
from dt_rl_env.robots.urdf import MOVABLE, Urdf

ROUNDING = 1e-3  # how far a limit that was copied from the URDF may exceed the URDF's value
DH_KEYS = ("dh_d", "dh_a", "dh_alpha")
REACHER_KEYS = ("moving_joints", "target_low", "target_high")


def require_consistent(keys: ArmKeys) -> None:
    """Raise ValueError if keys contradict each other, or a list has the wrong length."""
    count = len(keys.joints)
    if not 1 <= len(set(keys.joints)) == count <= MAX_JOINTS:
        raise ValueError(f"joints must be 1 to {MAX_JOINTS} different names")
    if bool(keys.urdf_text) == any(getattr(keys, key) for key in (*DH_KEYS, "base_yaw")):
        raise ValueError("give the geometry once: as urdf or urdf_topic, or by the DH keys")
    if bool(keys.urdf_text) != bool(keys.tip_link):
        raise ValueError("a URDF and tip_link go together; give both, or neither")
    lengths = dict.fromkeys(("home", "lower", "upper", *(DH_KEYS * (not keys.urdf_text))), count)
    lengths |= {"max_speed": count} if isinstance(keys.max_speed, tuple) else {}
    lengths |= {"workspace_low": 3, "workspace_high": 3}
    lengths |= {"links_low": 3, "links_high": 3} if keys.links_low or keys.links_high else {}
    lengths |= {name: 2 for name in REACHER_KEYS if getattr(keys, name)}
    for name, length in lengths.items():
        if len(getattr(keys, name)) != length:
            raise ValueError(f"{name} has {len(getattr(keys, name))} entries, and needs {length}")
    for name in keys.moving_joints:
        if name not in keys.joints:
            raise ValueError(f"moving joint {name} is not in joints; {suggest(name, keys.joints)}")
    if len(set(keys.moving_joints)) < len(keys.moving_joints) or not keys.joint_states_topic:
        raise ValueError("moving_joints must differ, and joint_states_topic be set")
    for name in ("home", "lower", "upper", "dh_alpha"):
        if max(map(abs, getattr(keys, name)), default=0) > 2 * tau and not keys.urdf_text:
            raise ValueError(f"{name} looks like degrees; write radians")


def require_match_with_urdf(keys: ArmKeys, urdf: Urdf) -> None:
    """Raise ValueError if a joint, limit, gripper or camera does not fit the URDF.

    For an arm with DH keys, `urdf` is generated from them, and only the cameras are checked.
    """
    if keys.urdf_text:
        _require_joints_in_urdf(keys, urdf)
        _require_gripper_in_urdf(keys, urdf)
    for name, camera in keys.cameras.items():
        if camera.link not in ("", *(links := urdf.links)):
            raise ValueError(
                f"camera {name} is on {camera.link}, which is no link; "
                + suggest(camera.link, links)
            )


def _require_joints_in_urdf(keys: ArmKeys, urdf: Urdf) -> None:
    known = {
        name: candidate for name, candidate in urdf.joints.items() if candidate.kind in MOVABLE
    }
    limits = zip(keys.joints, keys.lower, keys.upper, keys.max_speeds, strict=True)
    for name, lower, upper, speed in limits:
        if not (joint := known.get(name)):
            raise ValueError(f"the URDF has no movable joint {name}; {suggest(name, known)}")
        if joint.lower >= joint.upper:
            raise ValueError(f"the URDF gives {name} no range; add its <limit> lower and upper")
        if lower < joint.lower - ROUNDING or upper > joint.upper + ROUNDING:
            raise ValueError(
                f"{name} has {lower:g} to {upper:g}, which is wider than the URDF's "
                f"{joint.lower:g} to {joint.upper:g}; a robot file may only narrow a limit"
            )
        if speed > joint.velocity + ROUNDING:
            raise ValueError(
                f"max_speed {speed:g} is over the URDF's {joint.velocity:g} for {name}; "
                "lower it, or list a speed for each joint"
            )


def _require_gripper_in_urdf(keys: ArmKeys, urdf: Urdf) -> None:
    """Check the gripper's joint. Only if `tool` stands for the gripper may the URDF lack it."""
    if not (gripper := keys.gripper):
        return
    joints = urdf.joints.values()
    known = {j.name: j for j in joints if j.kind in MOVABLE and j.name not in keys.joints}
    if not (joint := known.get(gripper.joint)):
        if known or not keys.tool or gripper.joint in keys.joints:
            raise ValueError(
                f"the gripper's joint {gripper.joint} is no movable joint of the URDF apart "
                f"from the arm's; {suggest(gripper.joint, known) if known else 'add a tool'}"
            )
    elif joint.leader:
        raise ValueError(f"the gripper's joint mimics {joint.leader}; name that one")
    elif not all(
        joint.lower - ROUNDING <= end <= joint.upper + ROUNDING
        for end in (gripper.open, gripper.closed)
    ):
        raise ValueError(
            f"the gripper's open and closed must be within the URDF's {joint.lower:g} to "
            f"{joint.upper:g} for {joint.name}"
        )
