"""Choosing a run folder, and owning it."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

from dt_rl_core.errors import InputError
from dt_rl_core.files import locked, user_path
from dt_rl_core.settings.algorithms import Settings

FORMAT = 3  # of the folder as a whole; summary.json and checkpoint.pt both state it


def choose_folder(settings: Settings) -> Path:
    """Where the run will go. Nothing is created, and an existing run is refused."""
    if not settings.output:
        task = re.sub(r"[^\w.-]", "_", settings.task)
        name = f"{task}_{settings.algorithm}-{time.strftime('%Y%m%d-%H%M%S')}"
        return Path("runs", f"{name}-{secrets.token_hex(2)}")
    folder = user_path(settings.output)
    try:
        taken = folder.exists() and not settings.resume and any(folder.iterdir())
    except OSError as error:
        raise InputError(f"output {folder} cannot be a run folder: {error.strerror}") from None
    if taken:
        raise InputError(
            f"output {folder} is not empty, and a run is never overwritten; "
            f"choose a new folder, or continue this one with resume:={quote(str(folder))}"
        )
    return folder


@contextmanager
def owned_folder(settings: Settings) -> Iterator[Path]:
    """The run's folder, locked for the block."""
    folder = choose_folder(settings)
    with locked(folder, "run"):
        choose_folder(settings)  # it may have been filled before we had the lock
        yield folder
