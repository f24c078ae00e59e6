"""study.json, which records the runs that belong in a study's folder, and their settings."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dt_rl.experiments import with_derived_defaults
from dt_rl.studies.study import Condition, Study, label
from dt_rl_core.errors import InputError
from dt_rl_core.files import replacing
from dt_rl_core.log import logger
from dt_rl_core.migrate import CHANGED_DEFAULTS, migrate_settings
from dt_rl_core.settings.fields import as_text, shortened
from dt_rl_core.settings.length import completed
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.run import HOST_SETTINGS
from dt_rl_core.settings.schema import shipped_fields
from dt_rl_env.loading import uses_robot_file
from dt_rl_env.robot_loading import load_robot

MANIFEST_FILE = "study.json"
FORMAT = 1
# Settings that do not affect a run's results.
NO_EFFECT = {"checkpoint_interval", "gui", "plot", "rviz", "record", "namespace", "base_env_period"}
OF_ONE_RUN = {"seed", "output", "resume"}
# Settings that may change within a study. The robot file is compared by content, not by path.
FREE = NO_EFFECT | HOST_SETTINGS | {"robot_ip", "robot_file"}


class Entry(BaseModel):
    """One condition of a stored study."""

    point: dict[str, Any]
    settings: dict[str, Any]
    robot: dict[str, Any]
    seeds: list[int]  # empty for a condition that has runs, but that the study no longer lists


class Manifest(BaseModel):
    """The contents of study.json."""

    format: int
    name: str
    conditions: dict[str, Entry]


def read_manifest(output: Path) -> Manifest:
    """Read the manifest in a study's folder."""
    path = output / MANIFEST_FILE
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= FORMAT:
            manifest = Manifest.model_validate(data)
            for entry in manifest.conditions.values():
                entry.settings = migrate_settings(entry.settings)
            return manifest
    except (ValidationError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; restore it, or use a new output") from None
    raise InputError(f"{path} has the newer format {data['format']}; upgrade dt_rl")


def with_stored_defaults(study: Study, output: Path) -> Study:
    """Return the study with every default filled in: the original ones, where dt_rl's changed."""
    stored = read_manifest(output).conditions if (output / MANIFEST_FILE).exists() else {}
    conditions, notes = [], set()
    for condition in study.conditions:
        settings, old = with_derived_defaults(condition.settings), stored.get(condition.name)
        if old and old.settings.get("algorithm") == settings.algorithm:
            changed = {*CHANGED_DEFAULTS, *settings.derived}
            kept = {
                k: old.settings[k]
                for k in old.settings.keys() & changed - condition.settings.model_fields_set
            }
            for name, value in kept.items():
                if value != getattr(settings, name):
                    notes.add(f"note: {name} stays {as_text(value)}, as for the runs in {output}")
            settings = completed(settings.model_copy(update=kept))
        conditions.append(condition._replace(settings=settings))
    for note in sorted(notes):
        logger.info(note)
    return study._replace(conditions=conditions)


def record(study: Study, output: Path) -> None:
    """Write the study's manifest. Raise if the folder holds runs with other settings."""
    entries = {condition.name: _entry(condition, study.seeds) for condition in study.conditions}
    if (output / MANIFEST_FILE).exists():
        axes = study.conditions[0].point.keys()
        for name, old in read_manifest(output).conditions.items():
            if not any((output / name).glob(f"*/{PARAMS_FILE}")):
                continue
            if old.point.keys() != axes:
                varied = (" and ".join(names) or "nothing" for names in (old.point, axes))
                raise _changed(output, "it varied {}, and this one varies {}".format(*varied))
            if name in entries:
                _refuse_changes(old, entries[name], output)
            else:
                entries[name] = old.model_copy(update={"seeds": []})
    elif any(not path.name.endswith(".partial") for path in output.iterdir()):
        raise InputError(f"output {output} is not empty and holds no study; choose a new folder")
    manifest = Manifest(format=FORMAT, name=study.name, conditions=entries)
    with replacing(output / MANIFEST_FILE) as file:
        file.write(manifest.model_dump_json(indent=1).encode())


def _entry(condition: Condition, seeds: list[int]) -> Entry:
    settings = condition.settings
    return Entry(
        point=condition.point,
        settings=settings.model_dump(mode="json", exclude=OF_ONE_RUN),
        robot=load_robot(settings).model_dump(mode="json") if uses_robot_file(settings) else {},
        seeds=list(condition.seeds or seeds),
    )


def _refuse_changes(old: Entry, new: Entry, output: Path) -> None:
    for name, value in new.settings.items():
        before = old.settings.get(name, getattr(shipped_fields().get(name), "default", value))
        if name not in FREE and as_text(value) != as_text(before):
            raise _changed(
                output, f"{name} was {as_text(before)} for {label(old.point)}, not {as_text(value)}"
            )
    for name, before in old.robot.items():
        if name != "urdf" and _given(new.robot.get(name)) != _given(before):
            raise _changed(output, f"the robot file's {name} was {shortened(as_text(before))}")


def _given(value: Any) -> Any:
    """Return the value without its unset keys, which an earlier release may not have had."""
    if not isinstance(value, dict):
        return value
    return {key: _given(item) for key, item in value.items() if item is not None}


def _changed(output: Path, how: str) -> InputError:
    return InputError(
        f"{output} holds the runs of another study: {how}; "
        "put that back, or choose a new output:=DIR"
    )
