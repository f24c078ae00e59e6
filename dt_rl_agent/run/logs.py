"""The logs that grow during a run: episodes.csv, with a row per episode, and TensorBoard events."""

import csv
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from dt_rl_agent.experience import Episode, Progress
from dt_rl_core.errors import InputError
from dt_rl_core.files import replacing
from dt_rl_core.timing import to_ns, to_seconds

EPISODES_FILE = "episodes.csv"
COLUMNS = ("episode", "env_steps", "time", "return", "length", "success")  # `success` is optional


class Row(NamedTuple):
    """One episode in episodes.csv."""

    episode: int
    env_steps: int
    time: float
    episode_return: float
    length: int
    success: int | None = None  # 1 or 0; None with no goal, or in a row of an earlier release


def _line(cells: Sequence[object], has_success: bool) -> bytes:
    texts = ("" if cell is None else str(cell) for cell in cells[: None if has_success else -1])
    return f"{','.join(texts)}\n".encode()


def read_rows(folder: Path) -> Iterator[Row]:
    """Yield the rows of episodes.csv, skipping a last line that a crash has truncated."""
    path = folder / EPISODES_FILE
    try:
        with path.open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(line for line in file if line.endswith("\n")):
                yield Row(
                    int(row["episode"]),
                    int(row["env_steps"]),
                    float(row["time"]),
                    float(row["return"]),
                    int(row["length"]),
                    int(row["success"]) if row.get("success") else None,
                )
    except (FileNotFoundError, KeyError, TypeError, ValueError, csv.Error) as error:
        raise _damaged(path, error) from None


def read_returns(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the `time` and `return` columns, many times faster than `read_rows` would."""
    path = folder / EPISODES_FILE
    try:
        lines = path.read_text("utf-8").split("\n")[1:-1]
        if not lines:
            raise ValueError("it has no rows")
        columns = np.asarray_chkfinite(np.loadtxt(lines, delimiter=",", usecols=(2, 3), ndmin=2))
    except (FileNotFoundError, ValueError) as error:
        raise _damaged(path, error) from None
    return columns[:, 0], columns[:, 1]


def logged_env_steps(folder: Path) -> int:
    """Return the env steps in the last complete row, or 0. Only the end of the file is read."""
    try:
        with (folder / EPISODES_FILE).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 512))
            return int(file.read().split(b"\n")[-2].split(b",")[1])
    except (OSError, IndexError, ValueError):
        return 0


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is missing or damaged ({error}); restore it")


def rewind_log(folder: Path, progress: Progress) -> None:
    """Drop the rows after `progress`. At the start of a run, this leaves just the header."""
    logged = read_rows(folder) if progress.episodes else ()
    rows = [row for row in logged if row.episode < progress.episodes]
    if (env_steps := rows[-1].env_steps if rows else 0) != progress.env_steps:
        raise InputError(
            f"{folder / EPISODES_FILE} ends at {env_steps} env steps, before the checkpoint's "
            f"{progress.env_steps}; restore it"
        )
    _write_rows(folder, rows, any(row.success is not None for row in rows))


def _write_rows(folder: Path, rows: list[Row], has_success: bool) -> None:
    with replacing(folder / EPISODES_FILE) as file:
        file.writelines(_line(row, has_success) for row in [COLUMNS, *rows])


class EpisodeLog:
    """The writer of episodes.csv. It adds a `success` column once the task reports success."""

    def __init__(self, folder: Path, env_period: float, first_episode: int) -> None:
        self._folder, self._first_episode = folder, first_episode
        self._file = (folder / EPISODES_FILE).open("ab")
        self._env_period = to_ns(env_period)
        self.has_success = any(row.success is not None for row in read_rows(folder))

    def append(self, episode: Episode) -> None:
        """Write an episode's row."""
        if episode.succeeded is not None and not self.has_success:
            self._add_success_column()
        episodes, env_steps, _ = episode.progress
        time = to_seconds(env_steps * self._env_period)
        row = Row(episodes - 1, env_steps, time, episode.episode_return, episode.length)
        self._file.write(
            _line(row._replace(success=int(bool(episode.succeeded))), self.has_success)
        )
        self._file.flush()

    def _add_success_column(self) -> None:
        """Rewrite the file with a `success` column, with 0 for episodes since the last start.

        Some envs report success only when it happens, so no report means a failure.
        """
        rows = [
            row._replace(success=0) if row.episode >= self._first_episode else row
            for row in read_rows(self._folder)
        ]
        _write_rows(self._folder, rows, has_success=True)
        self._file.close()
        self._file, self.has_success = (self._folder / EPISODES_FILE).open("ab"), True

    def sync(self) -> None:
        """Wait until the rows are on the disk."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Close the file."""
        self._file.close()


class EventLog:
    """The writer of TensorBoard's event file."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        name = f"events.out.tfevents.{time.time():.6f}"
        self._writer = RecordWriter((folder / name).open("wb"))
        self._write(file_version="brain.Event:2")
        # This makes TensorBoard discard what a killed run logged after its checkpoint.
        self._write(step=env_steps + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, env_steps: int, scalars: dict[str, float]) -> None:
        """Write one point of each curve."""
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._write(step=env_steps, summary=Summary(value=values))

    def close(self) -> None:
        """Close the file."""
        self._writer.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()
