"""Read ROS 2 parameter files strictly. ROS itself ignores a wrong key or node name."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.migrate import migrate_settings
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.schema import Values, known_fields
from dt_rl_core.settings.validation import known_name
from dt_rl_core.settings.yaml_text import read_yaml

PARAMETERS = "ros__parameters"
PARAMS_FILE = "params.yaml"  # in a run folder
BEST_FOLDER = "best"  # in a run folder; it holds the best evaluated policy
NODES = {"env": "env", "agent": "agent"}


class Section(NamedTuple):
    """The values under one node name, such as `/**`, `agent` or `/left/env`."""

    path: Path
    name: str
    values: dict[str, Any]


def read_sections(path: Path) -> list[Section]:
    """Return the section for each node name in a ROS parameter file."""
    sections = list(_walk(path, "", read_yaml(path)))
    if not sections:
        raise _bad_layout(path, "holds no settings")
    if is_of_a_run(path):
        sections[0] = sections[0]._replace(values=migrate_settings(sections[0].values))
    return sections


def is_of_a_run(path: Path) -> bool:
    """Return whether a run wrote this parameter file, and not a user."""
    beside = ("checkpoint.pt", "episodes.csv", "summary.json")
    return path.name == PARAMS_FILE and any(path.with_name(name).exists() for name in beside)


def _walk(path: Path, name: str, tree: Any) -> Iterator[Section]:
    if not isinstance(tree, dict):
        raise _bad_layout(path, f"has no {PARAMETERS} " + (f"above {name}" if name else "in it"))
    for key, branch in tree.items():
        if key.lower() != PARAMETERS:
            yield from _walk(path, f"{name}/{key}" if name else key, branch)
        elif name and (isinstance(branch, dict) or not branch):
            yield Section(path, name, branch or {})
        else:
            raise _bad_layout(path, f"needs a node name above {PARAMETERS}, and settings below it")


def _bad_layout(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}; the layout is `/**:`, `  {PARAMETERS}:`, `    dt: 0.016`")


def merge(
    sections: list[Section], nodes: Mapping[str, str] = NODES, overrides: Values | None = None
) -> dict[str, Any]:
    """Merge sections into one value per setting. A later section wins, as in ROS.

    `nodes` maps each allowed node name to its role, `env` or `agent`. If `overrides` names a
    plug-in, the sections may hold that plug-in's settings.
    """
    fields = known_fields(*(section.values for section in sections), overrides or {})
    views: dict[str, dict[str, Any]] = {"env": {}, "agent": {}}
    for section in sections:
        try:
            roles = _roles(section.name, nodes)
            for typed, value in section.values.items():
                name = known_name(typed, fields)
                readers = about(fields[name]).readers
                if value == "" and fields[name].default != "":
                    raise InputError(f"{name} has no value; give one, or delete the line")
                if len(roles) == 1 and roles[0] not in readers:
                    raise InputError(f"{name} is not read by {section.name}; move it under /**")
                for role in roles:
                    views[role][name] = value
        except InputError as error:
            raise InputError(f"{section.path}: {error}") from None
    for name, value in views["env"].items():
        other = views["agent"].get(name, value)
        if about(fields[name]).readers == ("env", "agent") and not same_value(value, other):
            raise InputError(
                f"{name} is {as_text(value)} for env but {as_text(other)} for agent; "
                "give it once, under /**"
            )
    env_values = {
        name: v for name, v in views["env"].items() if "env" in about(fields[name]).readers
    }
    return views["agent"] | env_values


def _roles(section: str, nodes: Mapping[str, str]) -> list[str]:
    node = section.rpartition("/")[2]
    if node in ("*", "**"):
        return list(NODES)
    if role := nodes.get(node, nodes.get(node.lower())):
        return [role]
    raise InputError(f"there is no node {section}; {suggest(node, [*nodes, '/**'])}")


def check_namespace(sections: list[Section], namespace: str) -> None:
    """Reject a section for another namespace. A bare node name matches every namespace."""
    here = "".join(f"/{part}" for part in namespace.split("/") if part)
    for section in sections:
        *parts, node = section.name.strip("/").split("/")
        wildcards = {"*": "/[^/]+", "**": ".*"}
        pattern = "".join(wildcards.get(part, re.escape(f"/{part}")) for part in parts)
        if parts and not re.fullmatch(pattern + (".*" if node == "**" else ""), here):
            raise InputError(
                f"{section.path}: {section.name} is outside this run's namespace {here or '/'}; "
                f"write /**/{node}, or change the namespace"
            )


def as_params_file(values: Mapping[str, Any]) -> str:
    """Return the text of a parameter file that `read_sections` and ROS both read as `values`."""
    given = {name: value for name, value in values.items() if value not in (None, "")}
    return yaml.safe_dump({"/**": {PARAMETERS: given}}, sort_keys=False, allow_unicode=True)
