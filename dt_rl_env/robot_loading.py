"""Read a run's robot file, and the URDF that it names."""

from pathlib import Path
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.migrate import migrate_shipped_robot
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot_file import find_robot_file, read_robot_file
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.validation import build
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.kinds import DEFAULT_KIND, KINDS
from dt_rl_env.robots.urdf import BUNDLED, bundled_file, checked_urdf, read_urdf
from dt_rl_env.tasks import TASKS


def load_robot(settings: Settings) -> RobotConfig:
    """Return the run's robot, with the joint names and topics that this run uses."""
    return read_robot(settings).for_run(settings, of_a_users_task=settings.task not in TASKS)


def read_robot(settings: Settings, known_urdf: str = "") -> RobotConfig:
    """Read the run's robot file as written. A `known_urdf` replaces the URDF that it names.

    This does not import a user's task, because the guard calls it too.
    """
    shipped = TASKS.get(settings.task)
    if shipped and not shipped.robot:
        raise InputError(f"task {settings.task} has no robot; give the run's own task")
    needed = shipped.robot if shipped else ""
    usual = needed or DEFAULT_KIND
    default = (shipped and shipped.robot_file) or KINDS[usual].default_file or settings.ur_type
    path = find_robot_file(settings.robot_file or default)
    values = read_robot_file(path)
    has_limits = settings.contact_limits or settings.mode == "realtime"
    if not (has_limits or settings.robot_file):
        values = migrate_shipped_robot(values)
    kind = next((name for name in KINDS if KINDS[name].own_key in values), usual)
    try:
        if needed not in ("", kind):
            raise InputError(f"this describes no {needed}, which task {settings.task} needs")
        if "urdf_text" in (config := KINDS[kind].config).model_fields:
            values |= (
                {"urdf_text": known_urdf} if known_urdf else _description(values, path, settings)
            )
        robot = build(config, values)
        return robot if has_limits else robot.without_contact_limits()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _description(values: dict[str, Any], path: Path, settings: Settings) -> dict[str, str]:
    file, topic = (as_text(values.get(key)) for key in ("urdf", "urdf_topic"))
    if (file and topic) or values.get("urdf_text"):
        raise InputError("give either urdf or urdf_topic, and no urdf_text")
    if file:
        own = path.parent / user_path(file)
        is_bundled = file.startswith(BUNDLED) and not own.exists()
        return {"urdf_text": read_urdf(bundled_file(file) if is_bundled else own)}
    if topic:
        from dt_rl_core.ros.description import fetch_description

        above = settings.driver_namespace.rstrip("/")
        topic = f"{above}/{topic.lstrip('/')}" if above else topic
        return {"urdf_text": checked_urdf(fetch_description(topic), topic, path.absolute().parent)}
    return {}
