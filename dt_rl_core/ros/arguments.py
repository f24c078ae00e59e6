"""Read a node's settings from the `--params-file` and `-p` options on its command line.

They go through the same parser as in `dt-rl train`, and ROS gets only the remaining arguments.
ROS's own parser reads `010` as 8, rejects `[0, 1.5]`, ignores misspelt names, and lets a file
override `-p`.
"""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.commands import PolicySettings
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.load import load_named_plugins, load_settings, parse_overrides
from dt_rl_core.settings.params_file import NODES, Section, check_namespace, read_sections
from dt_rl_core.settings.schema import known_fields, lower_names, shipped_fields
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.validation import build, known_name


class _Given(NamedTuple):
    """The parts of a node's command line."""

    sections: list[Section]
    overrides: dict[str, str]
    node: str  # the node's name, after any remapping
    namespace: str | None  # None unless the namespace is remapped
    for_ros: list[str]


class NodeArguments(NamedTuple):
    """The settings and the ROS arguments from a node's command line."""

    settings: Settings
    for_ros: list[str]
    typed: set[str]  # the names of the settings that were given with -p


def read_node_arguments(
    role: str, argv: list[str], defaults: dict[str, str] | None = None, loads: Collection[str] = ()
) -> NodeArguments:
    """Return the settings of the `role` node, and the arguments to pass on to ROS.

    `loads` lists the kinds of plug-in that this node imports.
    """
    given = _parse(role, argv, shipped_fields(), "`dt-rl train --help` lists the settings.")
    _refuse_others(role, given, loads)
    nodes = NODES | {given.node: role}
    settings = load_settings(given.sections, given.overrides, loads, nodes, defaults)
    if settings.mode == "direct":
        raise InputError("mode direct has no nodes; start it with `dt-rl train`")
    if given.namespace is None and settings.namespace:
        given.for_ros.extend(["-r", f"__ns:=/{settings.namespace.lstrip('/')}"])
    check_namespace(given.sections, given.namespace or settings.namespace)
    return NodeArguments(settings, given.for_ros, set(lower_names(given.overrides)))


def _refuse_others(role: str, given: _Given, loads: Collection[str]) -> None:
    layers = [*(section.values for section in given.sections), given.overrides]
    load_named_plugins(given.sections, given.overrides, loads)
    fields = known_fields(*layers)
    for name in given.overrides:
        if role not in (readers := about(fields[known_name(name, fields)]).readers):
            raise InputError(
                f"{name} is not read by the {role} node; give it to the {' or '.join(readers)}"
            )


def read_policy_arguments(argv: list[str]) -> tuple[PolicySettings, list[str]]:
    """Return the policy node's settings, and the arguments to pass on to ROS."""
    fields = PolicySettings.model_fields
    given = _parse("policy", argv, fields, f"Its settings are {', '.join(fields)}.")
    values: dict[str, object] = {}
    for section in given.sections:
        if section.name.rpartition("/")[2].lower() not in (given.node.lower(), "*", "**"):
            raise InputError(f"{section.path}: there is no node {section.name}; write /**")
        values |= section.values
    check_namespace(given.sections, given.namespace or "")
    return build(PolicySettings, values | given.overrides), given.for_ros


def _parse(role: str, argv: list[str], names: Collection[str], help_text: str) -> _Given:
    parser = argparse.ArgumentParser(description=f"A dt_rl node. {help_text}", allow_abbrev=False)
    parser.add_argument("--ros-args", action="store_true")
    parser.add_argument("--params-file", action="append", default=[], type=Path, metavar="FILE")
    parser.add_argument("-p", "--param", action="append", default=[], metavar="NAME:=VALUE")
    parser.add_argument("-r", "--remap", action="append", default=[], metavar="FROM:=TO")
    known, others = parser.parse_known_args(argv)
    for word in others:
        if ":=" in word and word.partition(":=")[0].lower() in names:
            raise InputError(f"a node takes its settings as --ros-args -p {word}")

    remaps = parse_overrides(known.remap)
    node_name = remaps.get("__node", remaps.get("__name", role))
    overrides = {}
    for typed, value in parse_overrides(known.param).items():
        node, _, name = typed.rpartition(":")
        if node not in ("", role, node_name):
            raise InputError(f"-p {typed} is not for this node; {suggest(node, [role])}")
        overrides[name] = _unquoted(value)

    for_ros = ["--ros-args", *(word for word in others if word != "--")]
    for source, target in remaps.items():
        for_ros += ["-r", f"{source}:={target}"]
    sections = [section for path in known.params_file for section in read_sections(path)]
    return _Given(sections, overrides, node_name, remaps.get("__ns"), for_ros)


def _unquoted(value: str) -> str:
    """Strip the quotes that ROS users add so that YAML reads a value as a string."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
