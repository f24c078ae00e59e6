"""TensorBoard events, written in this thread so that a full disk is an error here."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    def __init__(self, folder: Path, env_steps: int) -> None:
        name = f"events.out.tfevents.{time.time():.6f}"
        self._writer = RecordWriter((folder / name).open("wb"))
        self._write(file_version="brain.Event:2")
        # Makes TensorBoard forget what a killed run logged after its checkpoint.
        self._write(step=env_steps + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, env_steps: int, scalars: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._write(step=env_steps, summary=Summary(value=values))

    def close(self) -> None:
        self._writer.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()
