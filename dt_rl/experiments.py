"""From an experiment's name or path, and its overrides, to checked settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dt_rl_agent.rules import in_force
from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.layering import combine
from dt_rl_core.settings.params_file import check_namespace, merge, read_sections
from dt_rl_env.cycle import with_env_period


def shipped() -> dict[str, Path]:
    """The experiments in a checkout's config/, or else in the installed share folder."""
    here = Path(__file__).absolute()
    places = [here.parents[1] / "config"] if (here.parents[1] / "package.xml").exists() else []
    places += [prefix / "share/dt_rl/config" for prefix in here.parents]
    folder = next((place for place in places if place.is_dir()), None)
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))} if folder else {}


def find_experiment(name: str) -> Path:
    path, known = Path(name).expanduser(), shipped()
    if path.is_file():
        return path
    if name.lower().removesuffix(".yaml") in known:
        return known[name.lower().removesuffix(".yaml")]
    if path.is_dir():
        raise InputError(f"{name} is a folder; name a file in it, or continue with resume:={name}")
    raise InputError(f"there is no experiment or file {name}; {suggest(path.stem, known)}")


def load_experiment(name: str | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings before the δt rule, checked as far as they can be with nothing started."""
    sections = read_sections(find_experiment(name)) if name else []
    settings = with_env_period(combine(merge(sections), overrides))
    if settings.mode != "direct":
        check_namespace(sections, settings.namespace)
    in_force(settings)
    return settings
