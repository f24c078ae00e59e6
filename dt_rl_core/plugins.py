"""Loading a run executes no code from it: a task that is code has to be named again."""

from shlex import quote
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.fields import as_text


def names_code(task: str) -> bool:
    """Whether loading this task imports a module of its own choice."""
    return ":" in task


def require_consent(stored: str, given: Any, source: object) -> None:
    """Code is loaded from the command line or an experiment file, and never on a run's word."""
    if names_code(stored) and as_text(given).strip() != stored:
        raise InputError(
            f"{source} names the task {stored}, which is code, and dt_rl imports none that a run "
            f"names; if you trust it, add {quote(f'task:={stored}')}"
        )
