"""Finds the YAML files that come with dt_rl."""

import os
from pathlib import Path

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.files import user_path


def shipped(subfolder: str = "") -> dict[str, Path]:
    """By name, those in a checkout's config/, or else in the installed share folder."""
    here = Path(__file__).absolute()
    places = [here.parents[1] / "config"] if (here.parents[1] / "package.xml").exists() else []
    places += [prefix / "share/dt_rl/config" for prefix in here.parents]
    folder = next((place for place in places if place.is_dir()), None)
    return (
        {path.stem: path for path in sorted((folder / subfolder).glob("*.yaml"))} if folder else {}
    )


def find_file(name: str, kind: str, subfolder: str = "") -> Path:
    """The file at the path `name`, or else the shipped one of that name."""
    path, known = user_path(name), shipped(subfolder)
    if os.path.isfile(path):  # noqa: PTH113 (Path's own raises for a name that is too long)
        return path
    if found := known.get(name.lower()):
        return found
    raise InputError(f"there is no {kind} or file {name}; {suggest(path.stem, known)}")
