"""A node's settings, from the `--params-file` and `-p` on its command line.

They go through the same reader as `dt-rl train`'s, and ROS gets only the remaining arguments. Its
own parser reads `010` as 8, refuses `[0, 1.5]`, passes over misspelt names, and lets a file win
over `-p`.
"""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.commands import PolicySettings
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.load import load_named_plugins, load_settings, parse_overrides
from dt_rl_core.settings.params_file import NODES, Section, check_namespace, read_sections
from dt_rl_core.settings.schema import known_fields, lower_names, shipped_fields
from dt_rl_core.settings.validation import build, known_name


class _Given(NamedTuple):
    """A node's command line, taken apart."""

    sections: list[Section]
    overrides: dict[str, str]
    node: str  # its name, after any remapping
    namespace: str | None  # if it is remapped
    for_ros: list[str]


class NodeArguments(NamedTuple):
    """What a node's command line says."""

    settings: Settings
    for_ros: list[str]
    typed: set[str]  # the names of the settings that were given with -p


def read_node_arguments(
    role: str, argv: list[str], defaults: dict[str, str] | None = None, loads: Collection[str] = ()
) -> NodeArguments:
    """The settings of a node that reads those of `role`, and the arguments that are ROS's.

    `loads` are the kinds of plug-in that this node runs.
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
    """The policy node's settings, and the arguments that are ROS's."""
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
    own = remaps.get("__node", remaps.get("__name", role))
    overrides = {}
    for typed, value in parse_overrides(known.param).items():
        node, _, name = typed.rpartition(":")
        if node not in ("", role, own):
            raise InputError(f"-p {typed} is not for this node; {suggest(node, [role])}")
        overrides[name] = _unquoted(value)

    for_ros = ["--ros-args", *(word for word in others if word != "--")]
    for source, target in remaps.items():
        for_ros += ["-r", f"{source}:={target}"]
    sections = [section for path in known.params_file for section in read_sections(path)]
    return _Given(sections, overrides, own, remaps.get("__ns"), for_ros)


def _unquoted(value: str) -> str:
    """ROS users quote a string to keep YAML from reading it as something else."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
