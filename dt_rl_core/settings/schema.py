"""Determine which settings a run has: the common ones, its learner's and its task's.

All settings share one namespace, and each is passed to the part that declares it. A process imports
only the plug-ins that it runs: the agent node no task, the env node no learner, and a report
neither. The settings of a plug-in that is not imported are carried along without validation.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import create_model
from pydantic.fields import FieldInfo

from dt_rl_core import plugins
from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.algorithms import ALGORITHMS, LearnerSettings
from dt_rl_core.settings.fields import Reader, TaskSettings, about, as_text, setting, shortened
from dt_rl_core.settings.robot import RobotSettings
from dt_rl_core.settings.run import BOTH, task_name
from dt_rl_core.settings.stages import Settings

Fields = dict[str, FieldInfo]
Values = Mapping[str, Any]

# The env node also reads these if its task has settings that depend on δt.
RULE_SETTINGS = ("base_dt", "tuned_at", "dt_rule")
OWNERS: dict[str, Reader] = {"task": "env", "algorithm": "agent"}


@cache
def shipped_fields() -> Fields:
    """Return the settings of all shipped learners. For a shared name, the first one wins."""
    fields: Fields = {}
    for model in map(_with_robot, ALGORITHMS.values()):
        fields |= {name: field for name, field in model.model_fields.items() if name not in fields}
    return fields


def lower_names(values: Values) -> dict[str, Any]:
    """Return the values with their names stripped and in lower case."""
    return {name.strip().lower(): value for name, value in values.items()}


def algorithm_of(values: Values) -> str:
    """Return the name of the learner in `values`, or of the default learner."""
    name = as_text(values.get("algorithm", Settings.model_fields["algorithm"].default)).strip()
    return name if plugins.names_code(name) else name.lower()


def plugins_named(values: Values) -> dict[str, str]:
    """Return the task and algorithm names in `values` that refer to plug-ins, by kind."""
    values = lower_names(values)
    names = {"task": task_name(as_text(values.get("task"))), "algorithm": algorithm_of(values)}
    return {
        kind: name
        for kind, name in names.items()
        if name and name not in ALGORITHMS and plugins.is_plugin(kind, name)
    }


def load_plugins(values: Values, kinds: Iterable[str] = OWNERS) -> None:
    """Import the plug-ins of these kinds that `values` name, so that their settings are known."""
    for kind, name in plugins_named(values).items():
        if kind in kinds:
            plugins.load(kind, name)


def known_fields(*layers: Values) -> Fields:
    """Return every setting that the layers may hold, including those of plug-ins they name."""
    fields, unloaded = dict(shipped_fields()), False
    for layer in layers:
        for kind, name in plugins_named(layer).items():
            unloaded |= not plugins.is_loaded(kind, name)
            if kind == "task":
                fields |= _task_fields(name, _task_model(name))
            else:
                fields = learner_model(name).model_fields | fields
    names = (name for layer in layers for name in lower_names(layer)) if unloaded else ()
    return {name: _carried(BOTH) for name in names} | fields


def model_of(values: Values) -> type[Settings]:
    """Return the settings class for the run that `values` describe."""
    named, learner = plugins_named(values), _with_robot(learner_model(algorithm_of(values)))
    if not named:
        return learner
    task = _task_model(named.get("task", ""))
    unloaded = tuple(
        OWNERS[kind] for kind, name in named.items() if not plugins.is_loaded(kind, name)
    )
    known = {*learner.model_fields, *task.model_fields}
    known |= set() if "agent" in unloaded else set(shipped_fields())
    carried = [name for name in values if unloaded and name not in known and _is_name(name)]
    return _combined(learner, named.get("task", ""), task, tuple(carried), unloaded)


def task_settings(values: Values) -> dict[str, Any]:
    """Return the env settings that exist only for a plug-in task, including its δt rule."""
    common = RobotSettings.model_fields
    return {
        name: value for name, value in values.items() if name not in common or name in RULE_SETTINGS
    }


def task_arguments(in_force: Values) -> dict[str, Any]:
    """Return the values of the settings that the task declares, checked by its validators."""
    model = _task_model(in_force["task"])
    try:
        return dict(model(**{name: in_force[name] for name in model.model_fields}))
    except ValueError as error:
        cause = error.errors()[0]["msg"]  # type: ignore[attr-defined]
        raise InputError(f"task {in_force['task']} refuses its settings: {cause}") from None


def learner_model(name: str) -> type[LearnerSettings]:
    """Return the settings class that a shipped or plug-in learner declares."""
    if name in ALGORITHMS:
        return ALGORITHMS[name]
    if not plugins.is_plugin("algorithm", name):
        known = [*ALGORITHMS, *plugins.installed("algorithm")]
        raise InputError(f"there is no algorithm {shortened(name)}; {suggest(name, known)}")
    model = plugins.declared_settings("algorithm", name) or LearnerSettings
    if not (isinstance(model, type) and issubclass(model, LearnerSettings)):
        raise InputError(f"the Settings of algorithm {name} must derive from LearnerSettings")
    _require_names(f"algorithm {name}", model.model_fields)
    return model


@cache
def _with_robot(learner: type[LearnerSettings]) -> type[Settings]:
    """Return the class that has a learner's settings and a robot's."""
    if learner is LearnerSettings:
        return Settings
    return type("Settings", (learner, Settings), {"__module__": __name__})


def _task_model(name: str) -> type[TaskSettings]:
    model = plugins.declared_settings("task", name)
    return model if isinstance(model, type) and issubclass(model, TaskSettings) else TaskSettings


def _task_fields(name: str, model: type[TaskSettings]) -> Fields:
    _require_names(f"task {name}", model.model_fields)
    _refuse_taken(name, model, shipped_fields())
    fields = {key: _read_by(("env",), field) for key, field in model.model_fields.items()}
    if any(about(field).follows_dt for field in fields.values()):
        fields |= {key: _read_by(BOTH, Settings.model_fields[key]) for key in RULE_SETTINGS}
    return fields


@cache
def _combined(
    learner: type[Settings],
    name: str,
    task: type[TaskSettings],
    carried: tuple[str, ...],
    readers: tuple[Reader, ...],
) -> type[Settings]:
    _refuse_taken(name, task, learner.model_fields)
    fields = _task_fields(name, task) | {key: _carried(readers) for key in carried}
    for key in fields.keys() & RULE_SETTINGS:  # keep the learner's own defaults
        fields[key] = _read_by(BOTH, learner.model_fields[key])
    declared: Any = {key: (field.annotation or Any, field) for key, field in fields.items()}
    return create_model("Settings", __base__=learner, **declared) if fields else learner


def _carried(readers: tuple[Reader, ...]) -> FieldInfo:
    return setting("", "A setting of a plug-in that this process does not load.", readers=readers)


def _read_by(readers: tuple[Reader, ...], field: FieldInfo) -> FieldInfo:
    field = copy(field)
    field.metadata = [*field.metadata, replace(about(field), readers=readers, resumable=False)]
    return field


def _is_name(name: str) -> bool:
    return name.isidentifier() and name.islower() and name[0] != "_" and not hasattr(Settings, name)


def _require_names(owner: str, names: Iterable[str]) -> None:
    for name in names:
        if not _is_name(name):
            raise InputError(f"{owner} declares {name}; give it another name, in lower case")


def _refuse_taken(name: str, task: type[TaskSettings], taken: Fields) -> None:
    if twice := sorted(task.model_fields.keys() & taken.keys()):
        raise InputError(f"task {name} declares {twice[0]}, which is a setting already; rename it")
