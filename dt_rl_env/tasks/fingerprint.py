"""Hashes that show whether a task, or a part of it, has changed since it recorded data."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from dt_rl_env.tasks.attributes import encode
from dt_rl_env.tasks.task import RobotTask

START_HOOKS, STEP_HOOKS = ("reset", "on_start"), ("command", "observe")


def of_source(code: Any) -> str:
    """Hash the user's modules that define a class, function or module, ignoring comments."""
    roots = _roots(code)
    homes = set(map(_home, roots)) - {None}
    waiting, modules = list(roots), set()
    while waiting:
        module = waiting.pop()
        if module not in modules and not _is_shipped(module):
            modules.add(module)
            used = (inspect.getmodule(value) for value in vars(module).values() if _is_code(value))
            waiting += [other for other in used if other and _home(other) in homes]
    return _digest(sorted(_code_text(ast.parse(_source(module))) for module in modules))


def of_task(task: RobotTask, arguments: dict[str, Any]) -> str:
    """Hash the task's source and arguments, and the robot values that its steps depend on."""
    _, values = _parts(task, ("command", "observe", "reward"), with_robot=True)
    kind = type(task)
    return _digest([kind.__qualname__, repr(sorted(arguments.items())), of_source(kind), *values])


def of_episodes(task: RobotTask) -> str:
    """Hash the code and values that decide targets, and what actions and observations mean."""
    start = _parts(task, START_HOOKS, with_robot=False)  # the target itself is recorded
    steps = _parts(task, STEP_HOOKS, with_robot=True)
    return _digest(part for parts in (*start, *steps) for part in parts)


def _parts(task: RobotTask, hooks: Iterable[str], with_robot: bool) -> tuple[list[str], list[str]]:
    """Return the code of these hooks and the functions they use, and the values they read.

    Call this on a newly created task. Comments and formatting are ignored.
    """
    code: set[str] = set()
    values: set[str] = set()
    visited: set[FunctionType] = set()
    waiting = [(hook, value) for hook in hooks for value in _attribute(task, hook)]
    while waiting:
        name, value = waiting.pop()
        value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
        if not isinstance(value, FunctionType):
            values.add(f"{name} = {encode(value)}")
        elif value not in visited and _is_own(function := inspect.unwrap(value), task):
            visited.add(value)
            with suppress(SyntaxError):  # a lambda's source may be a part of a statement
                tree = ast.parse(textwrap.dedent(_source(function)))
                code.add(_code_text(tree))
                waiting += _named_in(tree, function, task)
                waiting += _robot_keys_in(tree, task) if with_robot else ()
    return sorted(code), sorted(values)


def _robot_keys_in(tree: ast.AST, task: RobotTask) -> Iterator[tuple[str, Any]]:
    """Yield each key of the robot file that the code reads as `robot.KEY`, with its value."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("robot"):
            value = getattr(vars(task).get("robot"), node.attr, None)
            if not callable(value):
                yield f"robot.{node.attr}", value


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
    """Return the attribute's values in the instance and each class, as `super()` may use any."""
    owners = (task, *(base for base in type(task).__mro__ if base is not RobotTask))
    return [vars(owner)[name] for owner in owners if name in vars(owner)]


def _is_own(value: Any, task: RobotTask) -> bool:
    """Return whether this code shares a package or folder with one of the task's classes."""
    homes = (_home(base) for base in type(task).__mro__ if issubclass(base, RobotTask))
    return _is_code(value) and _home(value) in set(homes) - {None}


def _is_code(value: Any) -> bool:
    return inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)


def _roots(code: Any) -> list[ModuleType]:
    """Return the module that defines this code, and for a `RobotTask` those of its bases."""
    is_task = inspect.isclass(code) and issubclass(code, RobotTask)
    parts = [base for base in code.__mro__ if issubclass(base, RobotTask)] if is_task else [code]
    return [module for module in map(inspect.getmodule, parts) if module]


def _home(code: Any) -> Path | None:
    """Return the folder of the top-level package or module that holds this code."""
    top = sys.modules.get(getattr(inspect.getmodule(code), "__name__", "").partition(".")[0])
    place = getattr(top, "__file__", None)
    return Path(place).parent if place else next(map(Path, getattr(top, "__path__", ())), None)


def _is_shipped(module: Any) -> bool:
    """Return whether a module is dt_rl's own, whose tasks keep their rewards across releases."""
    return getattr(module, "__name__", "").partition(".")[0] == "dt_rl_env"


def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # the code was typed at a prompt, or is compiled
        return ""


def _code_text(tree: ast.AST) -> str:
    """Return the code as text, without its comments, its layout and its docstrings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.unparse(tree)


def _digest(parts: Iterable[str]) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()
