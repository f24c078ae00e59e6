"""Fingerprints that tell whether a task, or a part of it, has changed since it recorded data."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

from dt_rl_env.tasks.attributes import encode
from dt_rl_env.tasks.task import RobotTask


def of_task(task: RobotTask, arguments: dict[str, Any]) -> str:
    """Digest the task's class, its arguments, and the user's modules that it is made of."""
    kind = type(task)
    modules = {sys.modules.get(base.__module__) for base in kind.__mro__ if _is_own(base, task)}
    used = [value for module in filter(None, modules) for value in vars(module).values()]
    modules |= {inspect.getmodule(value) for value in used if _is_own(value, task)}
    sources = sorted(_source(module) for module in modules if not _is_shipped(module))
    return _digest([kind.__qualname__, repr(sorted(arguments.items())), *sources])


def of_hooks(task: RobotTask, hooks: Iterable[str]) -> str:
    """Digest these hooks' code, and the methods, functions and constants that it names.

    Call it on a task that has just been made. Comments and layout do not count.
    """
    parts: set[str] = set()
    seen: set[FunctionType] = set()
    waiting = [(hook, value) for hook in hooks for value in _attribute(task, hook)]
    while waiting:
        name, value = waiting.pop()
        value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
        if not isinstance(value, FunctionType):
            parts.add(f"{name} = {encode(value)}")
        elif value not in seen and _is_own(function := inspect.unwrap(value), task):
            seen.add(value)
            with suppress(SyntaxError):  # a lambda's source may be a part of a statement
                tree = ast.parse(textwrap.dedent(_source(function)))
                parts.add(ast.unparse(tree))
                waiting += _named_in(tree, function, task)
    return _digest(sorted(parts))


def _named_in(tree: ast.AST, function: FunctionType, task: RobotTask) -> Iterator[tuple[str, Any]]:
    names = function.__globals__
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in names:
            yield node.id, names[node.id]
        elif isinstance(node, ast.Attribute):
            owner = names.get(node.value.id) if isinstance(node.value, ast.Name) else None
            if inspect.ismodule(owner):
                yield node.attr, vars(owner).get(node.attr)
            else:
                yield from ((node.attr, value) for value in _attribute(task, node.attr))


def _attribute(task: RobotTask, name: str) -> list[Any]:
    """Return the attribute in the instance and in each class, since `super()` may reach any."""
    owners = (task, *(base for base in type(task).__mro__ if base is not RobotTask))
    return [vars(owner)[name] for owner in owners if name in vars(owner)]


def _is_own(value: Any, task: RobotTask) -> bool:
    """Say whether this code shares a package or a folder with one of the task's classes."""
    is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
    homes = (_home(base) for base in type(task).__mro__ if issubclass(base, RobotTask))
    return is_code and _home(value) in set(homes) - {None}


def _home(code: Any) -> Path | None:
    """Return the folder of the top-level package or module that holds this code."""
    top = sys.modules.get(getattr(inspect.getmodule(code), "__name__", "").partition(".")[0])
    place = getattr(top, "__file__", None)
    return Path(place).parent if place else next(map(Path, getattr(top, "__path__", ())), None)


def _is_shipped(module: Any) -> bool:
    """Say whether a module is dt_rl's, whose tasks keep their rewards over releases."""
    return getattr(module, "__name__", "").partition(".")[0] == "dt_rl_env"


def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # it was typed at a prompt, or is compiled
        return ""


def _digest(parts: Iterable[str]) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()
