"""The acting side of a recording. It only queues bytes: `bag_writer` is a process of its own."""

import pickle
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message

from dt_rl_core.errors import RunError
from dt_rl_core.records import Observation, Spec, Status, split_motion
from dt_rl_core.ros import messages

BACKLOG = 100_000  # messages that may wait for the writer: 100 s at δt 2 ms


class Recording:
    """Into `folder`/recording, or recording_1 and so on where that is taken."""

    def __init__(self, folder: Path, spec: Spec, run_id: str) -> None:
        names = (f"recording_{index}" if index else "recording" for index in count())
        self._path = next(folder / name for name in names if not (folder / name).exists())
        self._may_wait, self._return = spec.settings["mode"] != "realtime", 0.0
        self._outbox: queue.Queue[tuple | None] = queue.Queue(BACKLOG)
        self._broken, self._axes = False, spec.axes
        # Apart from the terminal: it ends when its input does, and so closes the bag even if we
        # are killed.
        self._writer = subprocess.Popen(
            [sys.executable, "-P", "-m", "dt_rl_core.ros.bag_writer", self._path.absolute()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._writer.stdout
        if failure := self._writer.stdout.readline().decode().strip():  # or else it is ready
            raise RunError(f"cannot record to {self._path}: {failure}")
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()
        self.add("/spec", messages.spec_message(spec, run_id))

    def add_observation(self, seen: Observation, data: bytes) -> None:
        """Records an observation's bytes, and the episode that it ends."""
        self.add("/observation", data)
        self._return = self._return + seen.reward if seen.step else 0.0
        if seen.status in (Status.TERMINATED, Status.TRUNCATED):
            self.add("/episode", messages.episode_message(seen.episode, self._return, seen.step))

    def add_motion(self, motion: np.ndarray) -> None:
        """Records a robot's ticks. The writer makes joint states and commands of them."""
        if len(motion) and self._axes:
            self._queue(("motion", time.time_ns(), (self._axes, split_motion(motion, self._axes))))

    def close(self) -> None:
        """Waits until all is written."""
        self._outbox.put(None)
        self._thread.join()
        assert self._writer.stdout
        with self._writer.stdout as said:
            failure = said.read().decode().strip()
        if status := self._writer.wait():
            raise RunError(f"cannot record to {self._path}: {failure or f'exit code {status}'}")

    def add(self, topic: str, message: Any) -> None:
        """Records a message, or its bytes, on one of the writer's topics."""
        data = message if isinstance(message, bytes) else serialize_message(message)
        self._queue((topic, time.time_ns(), data))

    def _queue(self, entry: tuple) -> None:
        if self._broken:
            raise RunError("the recording failed")  # `close` gives the cause
        try:
            self._outbox.put(entry, self._may_wait)
        except queue.Full:
            self._writer.kill()
            raise RunError(f"the recording fell {BACKLOG:,} messages behind") from None

    def _forward(self) -> None:
        pipe = self._writer.stdin
        assert pipe
        while entry := self._outbox.get():
            try:
                pipe.write(pickle.dumps(entry))
                if self._outbox.empty():
                    pipe.flush()
            except OSError:
                self._broken = True
        with suppress(OSError), pipe:
            pipe.write(pickle.dumps(None))  # a fork of this process would keep the pipe open
