"""An exported policy on its task: what `dt-rl deploy` and policy.launch.py both start."""

from collections.abc import Mapping
from typing import Any

from dt_rl.experiments import settings_from
from dt_rl.plan import Executable, with_env
from dt_rl_agent.exported import ExportedPolicy
from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.consent import require_consent
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.policy import PolicySettings
from dt_rl_core.settings.validation import build, known_name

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
    policy.refuse_other_settings(given | {"dt": trained["dt"]})
    carried = {name: trained[name] for name in ("task", "task_args", "dt", "env_period", "ur_type")}
    settings = settings_from([], carried | {"mode": "realtime"} | given)
    policy.refuse_other_settings(settings.read_by("env"))
    if settings.mode == "direct":
        raise InputError("mode direct has no nodes; score a policy there with `dt-rl evaluate RUN`")
    return settings, with_env(settings, default_namespace, "policy", own.model_dump())
