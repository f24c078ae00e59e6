"""The settings that a new run inherits from the run that `init_from` names."""

from collections.abc import Mapping
from typing import Any

from dt_rl_core.files import user_path
from dt_rl_core.plugins import require_consent
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.robot import RobotSettings
from dt_rl_core.settings.schema import algorithm_of, load_plugins, shipped_fields
from dt_rl_core.settings.stored import read_stored, run_of
from dt_rl_core.settings.validation import validate

LEARNER_SETTINGS = ("algorithm", "normalize", "dt_rule")
TASK_SETTINGS = ("task", "task_args", "history")
# A new run names its own demonstrations.
NOT_INHERITED = ("teacher", "teacher_noise", "prior_data", "prior_share")


def inherited_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings to inherit from the `init_from` run.

    These are its δt, and its task's and learner's settings unless another task or learner is given.
    The robot file is inherited later in `for_task`, which knows whether the task has a robot. The
    connection settings of a real robot are never inherited.
    """
    if not given.get("init_from") or given.get("resume"):
        return {}
    folder = run_of(user_path(as_text(given["init_from"])))
    if not (folder / PARAMS_FILE).is_file():
        return {}  # the trainer reports the missing run
    source = read_stored(folder)
    for kind in ("task", "algorithm"):
        if kind not in given:
            require_consent(kind, getattr(source, kind), None, folder)
    same_task = same_value(given.get("task", source.task), source.task)
    same_learner = algorithm_of({"algorithm": source.algorithm} | dict(given)) == source.algorithm
    load_plugins(source.model_dump(), ["task"] * same_task + ["algorithm"] * same_learner)
    source = validate(source.model_dump())  # again, now that the plug-ins are loaded
    values: dict[str, Any] = {"dt": source.dt}
    tuned = {}
    for name, field in type(source).model_fields.items():
        is_extra = name not in RobotSettings.model_fields and name not in NOT_INHERITED
        of_task = name in TASK_SETTINGS or (is_extra and about(field).readers == ("env",))
        of_learner = name in LEARNER_SETTINGS or (is_extra and about(field).readers == ("agent",))
        is_carried = field.annotation is Any and name not in shipped_fields()
        if not is_carried and ((of_task and same_task) or (of_learner and same_learner)):
            values[name] = getattr(source, name)
            if about(field).follows_dt:
                tuned[name] = source.tuned_dt(name)
    if same_task and not {"task_args", "env_period"} & given.keys():
        values["env_period"] = source.base_env_period or source.env_period
    return values | {"tuned_at": tuned}
