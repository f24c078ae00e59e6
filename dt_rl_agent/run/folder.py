"""Choose and lock a run folder."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

from dt_rl_core.errors import InputError
from dt_rl_core.files import locked, user_path
from dt_rl_core.settings.stages import Settings

FORMAT = 3  # the version of the run folder's format, stored in summary.json and checkpoint.pt


def choose_folder(settings: Settings) -> Path:
    """Return the run's folder without creating it. Reject a non-empty one unless resuming."""
    if not settings.output:
        task = re.sub(r"[^\w.-]", "_", settings.task)
        name = f"{task}_{settings.algorithm}-{time.strftime('%Y%m%d-%H%M%S')}"
        return Path("runs", f"{name}-{secrets.token_hex(2)}")
    folder = user_path(settings.output)
    try:
        occupied = folder.exists() and not settings.resume and any(folder.iterdir())
    except OSError as error:
        raise InputError(f"output {folder} cannot be a run folder: {error.strerror}") from None
    if occupied:
        raise InputError(
            f"output {folder} is not empty, and a run is never overwritten; "
            f"choose a new folder, or continue this one with resume:={quote(str(folder))}"
        )
    return folder


@contextmanager
def owned_folder(settings: Settings) -> Iterator[Path]:
    """Create the run's folder, and lock it for the block."""
    folder = choose_folder(settings)
    with locked(folder, "run"):
        choose_folder(settings)  # check again: another run may have filled it before the lock
        yield folder
