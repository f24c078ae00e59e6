"""Errors that the user sees as one message, with no traceback."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """A setting, file or folder that the user has to correct. Exit status 2."""


class SettingError(InputError):
    """A setting's value is wrong, or does not apply. The message begins with the setting."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(setting, problem)
        self.setting = setting

    def __str__(self) -> str:
        return " ".join(self.args)


class RunError(RuntimeError):
    """A failure that ends a run. The message names the cause. Exit status 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint for a misspelt word: the closest known word, or else all known words."""
    options = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), options, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(options)}"


def require_extra(user: str, extra: str, module: str) -> None:
    """Raise an InputError if `module`, which the feature `user` needs, is not installed."""
    if not find_spec(module):
        raise InputError(f"{user} needs {module}, of dt_rl's extra [{extra}]: pip install {module}")
