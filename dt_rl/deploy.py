"""An exported policy on its task: what `dt-rl deploy` and policy.launch.py both start."""

from collections.abc import Mapping
from typing import Any

from dt_rl.experiments import settings_from
from dt_rl.plan import Executable, with_env
from dt_rl_agent.exported import ExportedPolicy
from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.consent import require_consent
from dt_rl_core.settings.fields import about, same_value
from dt_rl_core.settings.policy import PolicySettings
from dt_rl_core.settings.robot_file import (
    ROBOT_FILE,
    differing_keys,
    own_robot_file,
    read_robot_file,
    require_same_meaning,
)
from dt_rl_core.settings.validation import build, known_name
from dt_rl_env.robots.loading import read_robot
from dt_rl_env.task_settings import uses_robot_file

# The policy node's settings, and those of a run that still mean something with no learner.
DEPLOYMENT = PolicySettings.model_fields | {
    name: field
    for name, field in FIELDS.items()
    if about(field).readers != ("agent",) and name != "start_agent"
}


def plan_deployment(
    overrides: Mapping[str, Any], default_namespace: str
) -> tuple[Settings, list[Executable]]:
    """The file gives the task and δt. It runs in real time, unless `mode` is given."""
    given = {known_name(name, DEPLOYMENT): value for name, value in overrides.items()}
    own = build(
        PolicySettings, {k: given.pop(k) for k in PolicySettings.model_fields if k in given}
    )
    policy = ExportedPolicy(own.policy_file)
    trained = policy.settings
    require_consent(trained["task"], given.get("task"), policy.path)
    if trained["robot_file"] and "robot_file" not in given:
        given |= _own_robot(
            policy, moves=not same_value(given.get("robot", "simulated"), "simulated")
        )
    policy.refuse_other_settings(given | {"dt": trained["dt"]})
    carried = {name: trained[name] for name in ("task", "task_args", "dt", "env_period", "ur_type")}
    settings = settings_from([], carried | {"mode": "realtime"} | given)
    policy.refuse_other_settings(settings.read_by("env"))
    if policy.robot and uses_robot_file(settings):
        require_same_meaning(
            policy.robot, read_robot(settings).model_dump(mode="json"), policy.path
        )
    if settings.mode == "direct":
        raise InputError("mode direct has no nodes; score a policy there with `dt-rl evaluate RUN`")
    return settings, with_env(settings, default_namespace, "policy", own.model_dump())


def _own_robot(policy: ExportedPolicy, moves: bool) -> dict[str, str]:
    """The run's copy of its robot file, if that lies beside the policy and is the policy's."""
    copy = policy.path.with_name(ROBOT_FILE)
    if not (policy.robot and copy.is_file()) or differing_keys(policy.robot, read_robot_file(copy)):
        return {}
    return {"robot_file": own_robot_file(copy.parent, policy.settings["robot_file"], moves)}
