"""Users' own tasks and learners, named as `MODULE:CLASS` or by an entry point.

Only `load` imports one. It is called for what a command line or an experiment file names, and
never on a stored run's word alone.
"""

import sys
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from shlex import quote
from typing import Any

from dt_rl_core.errors import InputError

# By the setting that names such a plug-in: its group of entry points.
GROUPS = {"task": "dt_rl.tasks", "algorithm": "dt_rl.learners"}

_loaded: dict[tuple[str, str], Any] = {}


def names_code(name: str) -> bool:
    """Whether this name is of the form `MODULE:...`, and so imports a module of its choice."""
    return ":" in name


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    """The entry points for a kind of plug-in, by their names in lower case."""
    return {each.name.lower(): each for each in entry_points(group=GROUPS[kind])}


def is_plugin(kind: str, name: str) -> bool:
    """Whether the name stands for code outside dt_rl."""
    return names_code(name) or name.lower() in installed(kind)


def load(kind: str, name: str) -> Any:
    """Imports a plug-in and returns it. None for a task `MODULE:ID`, which is no attribute."""
    reference = name if names_code(name) else installed(kind)[name.lower()].value
    module, _, target = reference.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
        raise InputError(f"{kind} {name} must name a module, not a file: my_pkg.my_module:MyClass")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that no file there shadows a library
    try:
        imported = import_module(module)
        is_id = kind == "task" and not hasattr(imported, target.partition(".")[0])
        _loaded[kind, name] = None if is_id else attrgetter(target)(imported)
    except Exception as error:
        raise InputError(f"{kind} {name} failed with {type(error).__name__}: {error}") from error
    return _loaded[kind, name]


def is_loaded(kind: str, name: str) -> bool:
    """Whether this process has called `load` for it."""
    return (kind, name) in _loaded


def declared_settings(kind: str, name: str) -> Any:
    """The `Settings` attribute of a loaded plug-in, or None."""
    return getattr(_loaded.get((kind, name)), "Settings", None)


def require_consent(kind: str, stored: str, given: Any, source: object) -> None:
    """Refuses code that a stored run names, unless the user has named it again."""
    if names_code(stored) and str(given).strip() != stored:
        raise InputError(
            f"{source} names the {kind} {stored}, which is code, and dt_rl imports none that a run "
            f"names; if you trust it, add {quote(f'{kind}:={stored}')}"
        )
