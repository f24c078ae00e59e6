"""Checks the braking limits and the odometry mode in the parameters of a base's controller.

The names and their defaults are those of ros2_control's diff_drive_controller.
"""

from math import inf, isnan

from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig

AXES = ("linear.x", "angular.z")
LIMITS = (
    "has_acceleration_limits",
    "max_acceleration",
    "max_acceleration_reverse",
    "max_deceleration",
    "max_deceleration_reverse",
    "min_acceleration",
    "has_jerk_limits",
    "max_jerk",
    "min_jerk",
)
CONTROLLER_PARAMETERS = ("open_loop", *(f"{axis}.{limit}" for axis in AXES for limit in LIMITS))
BRAKING_ONSET = 0.1  # seconds of the filter's reaction time that a jerk limit may use up


def braking_mismatch(robot: MobileBaseConfig, listeners: list[Listener]) -> str:
    """Describe any controller limit that makes a stop longer than the filter assumes."""
    least_jerk = (robot.max_acceleration + robot.stop_acceleration) / BRAKING_ONSET
    for listener in listeners:
        braking, name = min(limit for axis in AXES for limit in _braking_limits(listener, axis))
        if braking < robot.stop_acceleration:
            return (
                f"{listener.name} brakes at only {braking:g} ({name}), and the obstacle stop "
                f"assumes stop_acceleration {robot.stop_acceleration:g}; raise that limit, or set "
                f"the robot file's stop_acceleration and max_acceleration to at most {braking:g}"
            )
        jerk, name = min(limit for axis in AXES for limit in _jerk_limits(listener, axis))
        if jerk < least_jerk:
            return (
                f"{listener.name} limits jerk to {jerk:g} ({name}), so it starts to brake later "
                f"than the obstacle stop assumes; raise that limit to {least_jerk:g}, or remove it"
            )
    return ""


def open_loop_warnings(listeners: list[Listener]) -> list[str]:
    """Return a warning for each controller that computes its odometry from the commands."""
    return [
        f"{listener.name} has open_loop true, so its odometry only repeats the commands and shows "
        "no stuck or runaway base; set open_loop false, or give a measured odom_topic"
        for listener in listeners
        if listener.parameters.get("open_loop") is True
    ]


def _braking_limits(listener: Listener, axis: str) -> list[tuple[float, str]]:
    """Return the limits on braking from a forward and from a backward motion."""
    # Early Jazzy releases have only min_acceleration. Later ones declare it, and ignore it.
    is_recent = f"{axis}.max_deceleration" in listener.parameters
    forward = (
        ("max_deceleration", "max_acceleration_reverse") if is_recent else ("min_acceleration",)
    )
    return [
        _limit(listener, axis, "acceleration", names)
        for names in (forward, ("max_deceleration_reverse",))
    ]


def _jerk_limits(listener: Listener, axis: str) -> list[tuple[float, str]]:
    return [_limit(listener, axis, "jerk", (name,)) for name in ("min_jerk", "max_jerk")]


def _limit(listener: Listener, axis: str, kind: str, names: tuple[str, ...]) -> tuple[float, str]:
    """Return the magnitude and name of the first limit in `names` that is set, else of max_KIND.

    The controller applies no limit of a kind unless max_KIND is set and has_KIND_limits is not
    false. Without a limit, return (inf, "").
    """
    keys = [f"{axis}.{name}" for name in (*names, f"max_{kind}")]
    found = [
        (abs(value), key)
        for key in keys
        if isinstance(value := listener.parameters.get(key), int | float) and not isnan(value)
    ]
    switched_off = listener.parameters.get(f"{axis}.has_{kind}_limits") is False
    return found[0] if found and found[-1][1] == keys[-1] and not switched_off else (inf, "")
