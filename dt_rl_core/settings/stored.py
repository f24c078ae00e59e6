"""Read the settings that a run folder stores, and check which of them a resume may change."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.plugins import require_consent
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.length import LENGTHS, overridden
from dt_rl_core.settings.params_file import BEST_FOLDER, PARAMS_FILE, merge, read_sections
from dt_rl_core.settings.robot import ONLY_FOR
from dt_rl_core.settings.run import HOST_SETTINGS
from dt_rl_core.settings.schema import algorithm_of, load_plugins
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.validation import validate


def resumed(
    from_files: dict[str, Any], overrides: dict[str, Any], loads: Collection[str]
) -> Settings:
    """Return the settings of a resumed run.

    The stored settings replace those from the files, so earlier overrides need not be repeated.
    """
    given = from_files | overrides
    folder = user_path(as_text(given["resume"]))
    if not (folder / PARAMS_FILE).is_file():
        raise InputError(f"resume {folder} is not a run folder: it has no {PARAMS_FILE}")
    output = as_text(overrides.get("output", folder))
    if user_path(output).resolve() != folder.resolve():
        raise InputError(
            f"output {output} is not the resumed folder {folder}; a run continues in place, "
            "so copy the folder first to branch it"
        )
    stored = read_stored(folder)
    if "algorithm" in given and algorithm_of(given) != stored.algorithm:
        raise _changed("algorithm", algorithm_of(given), stored.algorithm, folder)
    require_consent("task", stored.task, given.get("task"), folder)
    if "algorithm" in loads:
        require_consent("algorithm", stored.algorithm, given.get("algorithm"), folder)
        require_consent("teacher", getattr(stored, "teacher", ""), given.get("teacher"), folder)
    load_plugins(stored.model_dump(), loads)
    stored = validate(stored.model_dump())  # again, now that the plug-ins are loaded
    kept = stored.in_mode(as_text(overrides.get("mode", stored.mode)).lower())
    if not same_value(overrides.get("robot", stored.robot), stored.robot):
        kept = {name: value for name, value in kept.items() if name not in ONLY_FOR}
    task = given.get("task", stored.task)
    identity = {"task": stored.task if same_value(task, stored.task) else task}
    kept = {name: value for name, value in kept.items() if name not in HOST_SETTINGS}
    kept |= {name: from_files[name] for name in HOST_SETTINGS & from_files.keys()}
    kept["accept_edits"] = False  # an earlier accept_edits does not cover a new edit
    settings = validate(
        overridden(kept, overrides) | identity | {"resume": folder, "output": folder}
    )
    refuse_changes(settings, stored.model_dump(mode="json"), folder)
    if settings.robot != "simulated" and not same_value(
        given.get("robot", stored.robot), settings.robot
    ):
        raise InputError(
            f"the file says robot {as_text(given['robot'])}, but {folder} ran with robot "
            f"{stored.robot}; say which you mean with robot:="
        )
    unsaid = LENGTHS if LENGTHS & overrides.keys() else ()
    for name in sorted(from_files.keys() - overrides.keys() - {"output", "resume", *unsaid}):
        value = from_files[name]
        if name == "task_args":
            value = validate({name: value}).task_args
        if not same_value(value, getattr(settings, name, None)):
            logger.info(
                f"note: {name} stays at the run's {as_text(getattr(settings, name, None))}, "
                f"not the file's {as_text(from_files[name])}"
            )
    return settings


def read_stored(folder: Path) -> Settings:
    """Return the settings in a run's params.yaml."""
    return validate(merge(read_sections(folder / PARAMS_FILE)))


def run_of(folder: Path) -> Path:
    """Return the run folder that has the settings of a policy's folder, such as `RUN/best`."""
    is_best = folder.resolve().name == BEST_FOLDER and not (folder / PARAMS_FILE).is_file()
    return folder.resolve().parent if is_best else folder


def stored_speed_limit(folder: Path) -> float:
    """Return the `speed_limit` of the run in a folder, or 1 if the folder holds no run."""
    try:
        return read_stored(run_of(folder)).speed_limit
    except InputError:  # there is no params.yaml, or it belongs to another program
        return 1.0


def refuse_changes(now: Settings, before: Mapping[str, Any], folder: Path) -> None:
    """Raise an InputError if a resume changes a setting that is not resumable."""
    for name, value in now.model_dump(mode="json").items():
        field, old = type(now).model_fields[name], before.get(name, value)
        same = value == old or (field.annotation is Any and same_value(value, old))
        if not (same or about(field).resumable):
            raise _changed(name, value, old, folder)


def _changed(name: str, value: Any, old: Any, folder: Path) -> InputError:
    return InputError(
        f"{name} {as_text(value)} differs from the {as_text(old)} that {folder} "
        "was trained with; a resume keeps it, so leave it as it was or start a new run"
    )
