"""Build the settings with which an exported policy is deployed or evaluated."""

from collections.abc import Collection
from typing import Any

from dt_rl.experiments import checked
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_core.migrate import predates_safety_filter
from dt_rl_core.plugins import require_consent
from dt_rl_core.settings.load import load_settings
from dt_rl_core.settings.robot_file import ROBOT_FILE, differing_keys, read_robot_file
from dt_rl_core.settings.schema import RULE_SETTINGS, lower_names, shipped_fields
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.robot_copy import report_edits
from dt_rl_env.task_settings import inherit_speed_limit

INHERITED = ("task", "task_args", "dt", "env_period", "ur_type", "history")


def settings_for_policy(
    policy: ExportedPolicy, given: dict[str, Any], adaptable: Collection[str] = ()
) -> RunConfig:
    """Return the policy's training settings, overridden by those in `given`."""
    if not (trained := policy.settings):
        policy.refuse_other_settings(given)
        return checked(load_settings([], given), [], given, adaptable)
    require_consent("task", trained["task"], given.get("task"), policy.path)
    copy = _own_robot(policy) if trained["robot_file"] and "robot_file" not in given else {}
    policy.refuse_other_settings(given | copy | {"dt": trained["dt"]})
    values = {name: trained[name] for name in INHERITED} | _of_task(policy) | given | copy
    if predates_safety_filter(trained["task"], policy.robot):
        values.setdefault("safety_filter", False)
        adaptable = [*adaptable, *{"safety_filter"} - given.keys()]
    values.setdefault("contact_limits", trained["contact_limits"])
    adaptable = [*adaptable, *{"contact_limits"} - given.keys()]
    settings = load_settings([], values)
    if "speed_limit" not in given:
        settings = inherit_speed_limit(settings, policy.speed_limit, policy.path)
    if copy:
        report_edits(settings, trained["robot_file"])
    return checked(settings, [], values, adaptable)


def _own_robot(policy: ExportedPolicy) -> dict[str, str]:
    """Return an override for the robot file beside the policy, if it matches the policy's."""
    copy = policy.path.absolute().with_name(ROBOT_FILE)
    if not (policy.robot and copy.is_file()):
        return {}
    # A run that was resumed since the export may have gained keys.
    changed = policy.robot.keys() & differing_keys(policy.robot, read_robot_file(copy))
    return {} if changed else {"robot_file": str(copy)}


def _of_task(policy: ExportedPolicy) -> dict[str, Any]:
    """Return the policy's plug-in task settings.

    Other settings are dropped, so that a policy file cannot use this entry to change them.
    """
    refused = shipped_fields().keys() - set(RULE_SETTINGS)
    given = lower_names(policy.task_settings)
    return {name: value for name, value in given.items() if name not in refused}
