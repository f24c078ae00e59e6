"""Finding, locking and replacing files, the shipped ones included."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dt_rl_core.errors import InputError, suggest


def user_path(typed: str | Path) -> Path:
    """As in a shell, a ~ that names no user stays as it is. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


@contextmanager
def locked(folder: Path, owner: str, patience: float = 0.0) -> Iterator[None]:
    """Creates the folder and locks it. The lock ends with the process, however that ends."""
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
    """A file that takes the place of `path` once it is whole and on the disk."""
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
    """A spreadsheet takes text that starts like a formula for one, unless a quote comes first."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def shipped(subfolder: str = "") -> dict[str, Path]:
    """By name, those in a checkout's config/, or else in the installed share folder."""
    here = Path(__file__).absolute()
    places = [here.parents[1] / "config"] if (here.parents[1] / "package.xml").exists() else []
    places += [prefix / "share/dt_rl/config" for prefix in here.parents]
    folder = next((place for place in places if place.is_dir()), None)
    return (
        {path.stem: path for path in sorted((folder / subfolder).glob("*.yaml"))} if folder else {}
    )


def find_file(name: str, kind: str, subfolder: str = "") -> Path:
    """The file at the path `name`, or else the shipped one of that name."""
    path, known = user_path(name), shipped(subfolder)
    if os.path.isfile(path):  # noqa: PTH113 (Path's own raises for a name that is too long)
        return path
    if found := known.get(name.lower()):
        return found
    raise InputError(f"there is no {kind} or file {name}; {suggest(path.stem, known)}")
