"""Find, lock and atomically replace files, including the shipped configuration files."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dt_rl_core.errors import InputError, suggest


def user_path(typed: str | Path) -> Path:
    """Expand `~` in a path.

    As in a shell, `~name` is kept if there is no such user; `Path.expanduser` would raise.
    """
    return Path(os.path.expanduser(typed))  # noqa: PTH111


@contextmanager
def locked(folder: Path, owner: str, patience: float = 0.0) -> Iterator[None]:
    """Create a folder and lock it for the block, waiting up to `patience` seconds for the lock.

    The lock is also released if the process dies.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"output {folder} cannot be created: {error.strerror}") from None
    try:
        deadline = time.monotonic() + patience
        while not _lock(descriptor):
            if time.monotonic() >= deadline:
                raise InputError(f"another {owner} is writing to {folder}; stop it first")
            time.sleep(0.1)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that atomically replaces `path` once it is written and synced."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    os.fsync(directory)
    os.close(directory)


def spreadsheet_text(text: str) -> str:
    """Prefix a quote to text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def shipped(subfolder: str = "") -> dict[str, Path]:
    """Return the paths of the shipped YAML files, by name.

    They are in a checkout's config/, or else in the installed share folder.
    """
    here = Path(__file__).absolute()
    places = [here.parents[1] / "config"] if (here.parents[1] / "package.xml").exists() else []
    places += [prefix / "share/dt_rl/config" for prefix in here.parents]
    folder = next((place for place in places if place.is_dir()), None)
    return (
        {path.stem: path for path in sorted((folder / subfolder).glob("*.yaml"))} if folder else {}
    )


def find_file(name: str, kind: str, subfolder: str = "") -> Path:
    """Return the file at the path `name`, or else the shipped file with that name."""
    path, known = user_path(name), shipped(subfolder)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if the name is too long)
        return path
    if found := known.get(name.lower()):
        return found
    raise InputError(f"there is no {kind} or file {name}; {suggest(path.stem, known)}")
