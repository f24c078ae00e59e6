"""Read YAML with every scalar left as text, so that a setting's declared type can parse it.

YAML's own type guessing is often wrong: `3e-4` stays a string, while `010` becomes 8 and `off`
becomes a boolean.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from dt_rl_core.errors import InputError

MAX_FILE_BYTES = 64 * 1024
TWO_NUMBERS = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
LEADING_ZERO = re.compile(r"\d,0\d")


class Quoted(str):
    """A scalar that was written in quotes."""


class _TextLoader(yaml.BaseLoader):
    """A loader that keeps scalars as text, and rejects aliases, repeated keys, decimal commas."""

    def construct_scalar(self, node: Any) -> str:
        return Quoted(node.value) if node.style else node.value

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(
                problem="ROS takes no aliases; write the value out",
                problem_mark=self.peek_event().start_mark,
            )
        node = super().compose_node(parent, index)
        if number := _split_number(node):
            raise yaml.MarkedYAMLError(
                problem=f"{number} looks like a decimal comma, which here would separate two "
                "values; write decimal points, and a space after each comma",
                problem_mark=node.start_mark,
            )
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value).lower() in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is given twice; keep one", problem_mark=key.start_mark
                )
            seen.add(str(key.value).lower())
        return super().construct_mapping(node, deep)


def _split_number(node: Any) -> str:
    """Return a decimal-comma number such as 0,5 that YAML has split in two, or "".

    This happens inside brackets or braces. [64,64] is accepted as two numbers.
    """
    if not getattr(node, "flow_style", False):
        return ""
    if isinstance(node, yaml.MappingNode):
        scalars = [part for pair in node.value for part in pair]
        cut = zip(scalars[1::2], scalars[2::2], scalars[3::2], strict=False)
        pieces = [f"{one.value},{other.value}" for one, other, rest in cut if rest.value == ""]
        return next(filter(TWO_NUMBERS.fullmatch, pieces), "")
    if not all(isinstance(item, yaml.ScalarNode) and not item.style for item in node.value):
        return ""
    pieces, end = [], None
    for item in node.value:
        if item.start_mark.index - 1 == end:
            pieces[-1] += f",{item.value}"
        else:
            pieces.append(item.value)
        end = item.end_mark.index
    pairs = filter(TWO_NUMBERS.fullmatch, pieces if len(pieces) > 1 else ())
    return next(pairs, "") or next(filter(LEADING_ZERO.search, pieces), "")


def read_yaml(path: Path) -> Any:
    """Read a YAML file into lists, mappings and strings."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1024} KiB")
    return parse_yaml(data, path)


def parse_yaml(data: bytes | str, path: object) -> Any:
    """Parse YAML into lists, mappings and strings. `path` names the source in error messages."""
    try:
        return yaml.load(data, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "'\\t'" in problem:
            problem = "YAML takes no tabs; use spaces"
        elif error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
            problem += "; the text has a no-break space, so retype that as a plain one"
        raise InputError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply for a settings file") from None
