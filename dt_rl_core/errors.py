"""The two failures that a user sees as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, file or folder that the user has to correct. Exit status 2."""


class RunError(RuntimeError):
    """A run that cannot go on, for a cause that the message names. Exit status 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest known word, or else all of them."""
    options = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), options, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(options)}"
