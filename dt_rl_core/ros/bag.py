"""Record a run to a rosbag2. This module queues messages; the `bag_writer` process writes them."""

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
    """A new bag in `folder`/recording, or in recording_1 and so on if that folder exists."""

    def __init__(self, folder: Path, spec: Spec, run_id: str) -> None:
        names = (f"recording_{index}" if index else "recording" for index in count())
        self._path = next(folder / name for name in names if not (folder / name).exists())
        self._may_wait, self._return = spec.settings["mode"] != "realtime", 0.0
        self._outbox: queue.Queue[tuple | None] = queue.Queue(spec.backlog(BACKLOG))
        self._broken, self._axes = False, spec.axes
        # A new session keeps the terminal's signals from the writer. It exits when its input ends,
        # so it closes the bag even if this process is killed.
        self._writer = subprocess.Popen(
            [sys.executable, "-P", "-m", "dt_rl_core.ros.bag_writer", self._path.absolute()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._writer.stdout
        if failure := self._writer.stdout.readline().decode().strip():  # an empty line means ready
            raise RunError(f"cannot record to {self._path}: {failure}")
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()
        self.add("/spec", messages.spec_message(spec, run_id))

    def add_observation(self, observation: Observation, data: bytes) -> None:
        """Record a serialised observation, and the episode's return if the episode has ended."""
        self.add("/observation", data)
        self._return = self._return + observation.reward if observation.step else 0.0
        if observation.status in (Status.TERMINATED, Status.TRUNCATED):
            self.add(
                "/episode",
                messages.episode_message(observation.episode, self._return, observation.step),
            )

    def add_motion(self, motion: np.ndarray) -> None:
        """Record a robot's control ticks, which the writer converts to states and commands."""
        if len(motion) and self._axes:
            self._queue(("motion", time.time_ns(), (self._axes, split_motion(motion, self._axes))))

    def close(self) -> None:
        """Wait until every message is written, and raise a RunError if the writer failed."""
        self._outbox.put(None)
        self._thread.join()
        assert self._writer.stdout
        with self._writer.stdout as output:
            failure = output.read().decode().strip()
        if status := self._writer.wait():
            raise RunError(f"cannot record to {self._path}: {failure or f'exit code {status}'}")

    def add(self, topic: str, message: Any) -> None:
        """Record a message, serialised or not, on one of the topics that `bag_writer` lists."""
        data = message if isinstance(message, bytes) else serialize_message(message)
        self._queue((topic, time.time_ns(), data))

    def _queue(self, entry: tuple) -> None:
        if self._broken:
            raise RunError("the recording failed")  # `close` reports the cause
        try:
            self._outbox.put(entry, self._may_wait)
        except queue.Full:
            self._writer.kill()
            raise RunError(f"the recording fell {self._outbox.maxsize:,} messages behind") from None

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
            # Mark the end explicitly, because a fork of this process may hold the pipe open.
            pipe.write(pickle.dumps(None))
