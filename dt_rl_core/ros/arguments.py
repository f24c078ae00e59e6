"""A node's settings, from the `--params-file` and `-p` on its command line.

They go through the same reader as `dt-rl train`'s, and ROS gets only the remaining arguments. Its
own parser reads `010` as 8, refuses `[0, 1.5]`, passes over misspelt names, and lets a file win
over `-p`.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.layering import combine, parse_overrides
from dt_rl_core.settings.params_file import NODES, check_namespace, merge, read_sections
from dt_rl_core.settings.validation import known_name


class NodeArguments(NamedTuple):
    settings: Settings
    for_ros: list[str]


def read_node_arguments(
    role: str, argv: list[str], defaults: dict[str, str] | None = None
) -> NodeArguments:
    parser = argparse.ArgumentParser(
        description="A dt_rl node. `dt-rl train --help` lists the settings.", allow_abbrev=False
    )
    parser.add_argument("--ros-args", action="store_true")
    parser.add_argument("--params-file", action="append", default=[], type=Path, metavar="FILE")
    parser.add_argument("-p", "--param", action="append", default=[], metavar="NAME:=VALUE")
    parser.add_argument("-r", "--remap", action="append", default=[], metavar="FROM:=TO")
    known, others = parser.parse_known_args(argv)
    for word in others:
        if ":=" in word and word.partition(":=")[0].lower() in FIELDS:
            raise InputError(f"a node takes its settings as --ros-args -p {word}")

    remaps = parse_overrides(known.remap)
    nodes = NODES | {remaps.get("__node", remaps.get("__name", role)): role}
    sections = [section for path in known.params_file for section in read_sections(path)]
    overrides = {}
    for typed, value in parse_overrides(known.param).items():
        node, _, name = typed.rpartition(":")
        if node and nodes.get(node) != role:
            raise InputError(f"-p {typed} is not for this node; {suggest(node, [role])}")
        if role not in about(FIELDS[known_name(name)]).readers:
            readers = " or ".join(about(FIELDS[known_name(name)]).readers)
            raise InputError(f"{name} is not read by the {role} node; give it to the {readers}")
        overrides[name] = _unquoted(value)
    settings = combine((defaults or {}) | merge(sections, nodes), overrides)
    if settings.mode == "direct":
        raise InputError("mode direct has no nodes; start it with `dt-rl train`")

    for_ros = ["--ros-args", *(word for word in others if word != "--")]
    for source, target in remaps.items():
        for_ros += ["-r", f"{source}:={target}"]
    if "__ns" not in remaps and settings.namespace:
        for_ros += ["-r", f"__ns:=/{settings.namespace.lstrip('/')}"]
    check_namespace(sections, remaps.get("__ns", settings.namespace))
    return NodeArguments(settings, for_ros)


def _unquoted(value: str) -> str:
    """ROS users quote a string to keep YAML from reading it as something else."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
