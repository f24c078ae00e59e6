"""Load users' own tasks and learners, named as `MODULE:CLASS` or by an entry point.

Only `load` imports a plug-in. It is called for names from the command line or an experiment file,
and never for code that only a stored run names.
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

# The entry point group for each setting that can name a plug-in.
GROUPS = {"task": "dt_rl.tasks", "algorithm": "dt_rl.learners"}

_loaded: dict[tuple[str, str], Any] = {}


def names_code(name: str) -> bool:
    """Return whether the name has the form `MODULE:...`, which can import any module."""
    return ":" in name


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    """Return the entry points for a kind of plug-in, by their names in lower case."""
    return {entry.name.lower(): entry for entry in entry_points(group=GROUPS[kind])}


def is_plugin(kind: str, name: str) -> bool:
    """Return whether the name refers to code outside dt_rl."""
    return names_code(name) or name.lower() in installed(kind)


def load(kind: str, name: str) -> Any:
    """Import a plug-in and return it.

    For a task named `MODULE:ID`, where ID is a Gymnasium id and not an attribute, return None.
    """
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
    """Return whether this process has loaded the plug-in."""
    return (kind, name) in _loaded


def declared_settings(kind: str, name: str) -> Any:
    """Return the `Settings` attribute of a loaded plug-in, or None."""
    return getattr(_loaded.get((kind, name)), "Settings", None)


def require_consent(kind: str, stored: str, given: Any, source: object) -> None:
    """Raise an InputError if a stored run names code that the user has not also named."""
    if names_code(stored) and str(given).strip() != stored:
        raise InputError(
            f"{source} names the {kind} {stored}, which is code, and dt_rl imports none that a run "
            f"names; if you trust it, add {quote(f'{kind}:={stored}')}"
        )
