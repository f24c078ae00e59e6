"""Hashes that show whether a task, or a part of it, has changed since it recorded data."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from dt_rl_env.tasks.attributes import encode, is_opaque
from dt_rl_env.tasks.task import RobotTask

START_HOOKS, STEP_HOOKS = ("reset", "on_start"), ("command", "observe")
DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef  # the nodes that can have a docstring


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


def code_of(task: RobotTask, *hooks: str) -> str:
    """Return the code of these hooks, and of the user's functions that they call."""
    return "\n".join(_parts(task, hooks, with_robot=False)[0])


def _parts(task: RobotTask, hooks: Iterable[str], with_robot: bool) -> tuple[list[str], list[str]]:
    """Return the code of these hooks and the functions they use, and the values they read.

    Call this on a newly created task. Comments and formatting are ignored.
    """
    reach = _Reach(task, with_robot)
    reach.follow_attributes(hooks)
    return sorted(reach.code), sorted(reach.values)


class _Reach:
    """Collects the user's code and the values that some attributes of a task lead to.

    An attribute that the code names is looked up on every object found so far, such as a config
    object or a helper. Attributes that no code names, such as a device's handle, are left out.
    """

    def __init__(self, task: RobotTask, with_robot: bool) -> None:
        self.code: set[str] = set()
        self.values: set[str] = set()
        self._task, self._with_robot = task, with_robot
        self._names = {"__call__", "__getitem__"}  # code uses these without naming them
        self._owners: list[Any] = [task]
        self._visited = {id(value): value for value in (task, vars(task).get("robot"))}

    def follow_attributes(self, names: Iterable[str]) -> None:
        """Visit these attributes of every object that has been found, and will be found."""
        new = set(names) - self._names
        self._names |= new
        for owner in list(self._owners):
            self._look_up(owner, new)

    def _look_up(self, owner: Any, names: Iterable[str]) -> None:
        for name in sorted(names):
            for value in _attribute(owner, name):
                self._visit(name, value)

    def _visit(self, name: str, value: Any) -> None:
        value = value.fget if isinstance(value, property) else value
        if inspect.ismethod(value):
            self._visit(name, value.__self__)
        if isinstance(value, MethodType | classmethod | staticmethod):
            value = value.__func__
        if not is_opaque(plain := encode(value)):
            self.values.add(f"{name} = {plain}")
        elif isinstance(value, Enum | set | frozenset):
            members = [value] if isinstance(value, Enum) else value
            self.values.add(f"{name} = {sorted(map(repr, members))}")
        elif isinstance(value, np.ndarray) and value.dtype.kind != "O":
            self.values.add(f"{name} = {sha256(value.tobytes()).hexdigest()}")
        elif id(value) not in self._visited and not inspect.ismodule(value):
            self._visited[id(value)] = value  # keep the object, so that its id is not used again
            self._visit_parts(name, value)

    def _visit_parts(self, name: str, value: Any) -> None:
        if isinstance(value, FunctionType):
            self._visit_function(inspect.unwrap(value))
        elif isinstance(value, partial):
            self._visit(name, [value.func, value.args, value.keywords])
        elif isinstance(value, dict | list | tuple):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._visit(f"{name}[{encode(key)}]", item)
        elif not inspect.isclass(value) or _is_own(value, self._task):
            self._owners.append(value)
            self._look_up(value, self._names)

    def _visit_function(self, function: FunctionType) -> None:
        if not _is_own(function, self._task):
            return
        self._visit("defaults", [function.__defaults__, function.__kwdefaults__])
        for name, value in inspect.getclosurevars(function).nonlocals.items():
            if name != "__class__":
                self._visit(name, value)
        with suppress(SyntaxError):  # a lambda's source may be a part of a statement
            code, nodes = _parsed(function)
            self.code.add(code)
            for name, value in _globals_in(nodes, function):
                self._visit(name, value)
            for name, value in _robot_keys_in(nodes, self._task) if self._with_robot else ():
                self.values.add(f"{name} = {encode(value)}")
            self.follow_attributes(node.attr for node in nodes if isinstance(node, ast.Attribute))


@cache
def _parsed(function: FunctionType) -> tuple[str, list[ast.AST]]:
    """Return a function's code as normalised text, and the nodes of its syntax tree."""
    tree = ast.parse(textwrap.dedent(_source(function)))
    return _code_text(tree), list(ast.walk(tree))


def _robot_keys_in(nodes: list[ast.AST], task: RobotTask) -> Iterator[tuple[str, Any]]:
    """Yield each key of the robot file that the code reads as `robot.KEY`, with its value."""
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("robot"):
            value = getattr(vars(task).get("robot"), node.attr, None)
            if not callable(value):
                yield f"robot.{node.attr}", value


def _globals_in(nodes: list[ast.AST], function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield the global names, and the attributes of modules, that a function's code reads."""
    names = function.__globals__
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in names:
            yield node.id, names[node.id]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = names.get(node.value.id)
            if inspect.ismodule(module):
                yield node.attr, vars(module).get(node.attr)


def _attribute(owner: Any, name: str) -> list[Any]:
    """Return the attribute's values in the instance and each class, as `super()` may use any."""
    classes = (owner if inspect.isclass(owner) else type(owner)).__mro__
    places = [
        getattr(place, "__dict__", {}) for place in (owner, *classes) if place is not RobotTask
    ]
    found = [place[name] for place in places if name in place]
    in_slots = any(inspect.ismemberdescriptor(value) for value in found)
    return [getattr(owner, name, None)] if in_slots else found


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
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)


def _digest(parts: Iterable[str]) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()
