"""Choosing a run folder, owning it, and replacing its files whole."""

import fcntl
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import Settings

FORMAT = 1  # of the folder as a whole; summary.json and checkpoint.pt both state it


def choose_folder(settings: Settings) -> Path:
    """Where the run will go. Nothing is created, and an existing run is refused."""
    if not settings.output:
        task = re.sub(r"[^\w.-]", "_", settings.task)
        name = f"{task}_{settings.algorithm}-{time.strftime('%Y%m%d-%H%M%S')}"
        return Path("runs", f"{name}-{secrets.token_hex(2)}")
    folder = Path(settings.output).expanduser()
    try:
        taken = folder.exists() and not settings.resume and any(folder.iterdir())
    except OSError as error:
        raise InputError(f"output {folder} cannot be a run folder: {error.strerror}") from None
    if taken:
        raise InputError(
            f"output {folder} is not empty, and a run is never overwritten; "
            f"choose a new folder, or continue this one with resume:={folder}"
        )
    return folder


@contextmanager
def owned_folder(settings: Settings) -> Iterator[Path]:
    folder = choose_folder(settings)
    with locked(folder, "run"):
        choose_folder(settings)  # it may have been filled before we had the lock
        yield folder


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
