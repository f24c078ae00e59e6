"""Run the trainer in a separate process in real time, so that acting never waits for learning."""

import mmap
import multiprocessing
import os
import queue
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np

from dt_rl_agent.experience import ActionSample, Episode, PriorData, Transition
from dt_rl_agent.learner_watch import FROZEN_AFTER, FreezeDetector, StarvationDetector
from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.run.real_time import read_record, write_record
from dt_rl_agent.run.summary import write_summary
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.process import finish_loading
from dt_rl_core.records import RobotReport, RunResult, RunStatus, Spec
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import Timing

BACKLOG = 50_000  # cycles that may wait for the learner: 100 s at δt 2 ms
LOOK_EVERY = 0.1  # seconds
# The learner's niceness if the nodes have no real-time priority. A higher value would starve the
# learner on a busy machine.
NICENESS = 5
FROZEN = f"the learner process is frozen: it has not run for {FROZEN_AFTER:g} s"


class SharedWeights:
    """Policy weights in shared memory. Create this before the fork; both sides call `attach`."""

    def __init__(self) -> None:
        self._file, name = tempfile.mkstemp(dir="/dev/shm")  # conda's Python has no memfd_create
        Path(name).unlink()
        self._lock = multiprocessing.get_context("fork").Lock()
        self.rests = np.frombuffer(mmap.mmap(-1, 8), np.int64)  # counts the learner's idle waits
        # The number of episodes that the learner has taken in, on its host if it has one.
        self.confirmed = np.frombuffer(mmap.mmap(-1, 8), np.int64)

    def attach(self, actor: Actor) -> None:
        """Map shared memory of the size of this actor's weights."""
        size = 8 + actor.weights.nbytes
        os.ftruncate(self._file, size)
        memory = mmap.mmap(self._file, size)
        self._version = np.frombuffer(memory, np.int64, 1)
        self._weights = np.frombuffer(memory, np.float32, offset=8)

    def publish(self, actor: Actor) -> None:
        """Copy the actor's weights and version into shared memory."""
        if self._lock.acquire(timeout=1):  # the lock stays held if the other process dies with it
            self._weights[:], self._version[0] = actor.weights, actor.version
            self._lock.release()

    def swap_into(self, actor: Actor) -> None:
        """Copy newer shared weights into the actor, without ever waiting.

        If the lock is held, nothing is copied, and the next cycle tries again.
        """
        if self._version[0] > actor.version and self._lock.acquire(block=False):
            actor.weights[:], actor.version = self._weights, int(self._version[0])
            self._lock.release()


class LearnerProcess:
    """A proxy for a `Trainer` in a child process. Create it before ROS starts any thread."""

    def __init__(self) -> None:
        self.unfinished: list[ActionSample] = []  # a real-time episode cannot be replayed
        self._shared = SharedWeights()
        context = multiprocessing.get_context("fork")
        self._pipe, childs_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(childs_end, self._pipe, self._shared))
        self._process.start()
        childs_end.close()
        assert self._process.pid
        self._pid, self._freeze = self._process.pid, FreezeDetector(self._process.pid)
        self._outbox: queue.Queue[Any] = queue.Queue(BACKLOG)
        self._next_look = self._started = time.monotonic()
        self.folder: Path | None = None
        self._timing: Timing | None = None
        self._is_remote, self._logged = False, 0
        self._pace = StarvationDetector(1, 0)  # replaced once the learner reports its update rate

    @contextmanager
    def training(
        self,
        settings: RunConfig,
        spec: Spec,
        prior: PriorData | None,
        latest_timing: Callable[[], Timing | None],
        idle: Callable[[], None],
        has_priority: bool,
    ) -> Iterator["LearnerProcess"]:
        """Start training, like `trainer.training`. `idle` is called while the learner loads."""
        self._latest_timing, self._dt = latest_timing, settings.dt
        self._is_remote = bool(settings.learner_host)
        self._outbox.maxsize = spec.backlog(BACKLOG)
        threading.Thread(target=self._forward, daemon=True).start()
        # Send plain values: with plug-ins the settings class is created at run time, and cannot be
        # pickled.
        self._hand_over((settings.model_dump(), spec, prior))
        self._hand_over(0 if has_priority else NICENESS)
        self.actor, self.progress, self.folder, cycles_per_update = self._answer(idle)
        self._pace = StarvationDetector(cycles_per_update, self.actor.version)
        self._shared.attach(self.actor)
        try:
            yield self
        except RunError as error:
            with suppress(RunError):  # this fails too if the learner caused the error
                self.finish(RunResult(RunStatus.FAILED, str(error)), [])
            raise

    @property
    def must_wait(self) -> bool:
        """Whether a remote learner has yet to confirm the last episode."""
        return self._is_remote and self._shared.confirmed[0] < self._logged

    def store(self, transition: Transition) -> None:
        """Queue a transition for the learner."""
        self._pace.cycles += 1
        self._hand_over(transition)

    def log(self, episode: Episode) -> None:
        """Queue a finished episode for the log."""
        self._hand_over_timing()  # first, so that the verdict covers every logged episode
        self._hand_over(episode)
        self._logged = episode.progress.episodes

    def note_robot(self, report: RobotReport) -> None:
        """Queue a robot report for the run folder."""
        self._hand_over(report)

    def learn(self) -> None:
        """Load the newest weights, and check for a failed, frozen or starved learner."""
        self._shared.swap_into(self.actor)
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY
            self._hand_over_timing()
            if self._pipe.poll():
                self._answer()  # an unrequested message is always an error, which this raises
            if self._freeze.is_frozen():
                raise RunError(FROZEN)
            if warning := self._pace.look(self.actor.version, int(self._shared.rests[0])):
                logger.warning(warning)

    def finish(self, result: RunResult, unfinished: list[ActionSample]) -> None:
        """Wait for the learner to process everything in the queue and save the run."""
        self._pace.look(self.actor.version, int(self._shared.rests[0]), last=True)
        self._wait(lambda: self._outbox.qsize() <= self._outbox.maxsize - 2)
        self._hand_over_timing()
        self._hand_over(result)
        self._answer()
        if warning := self._pace.final_warning():
            logger.warning(warning)

    def close(self) -> None:
        """End the learner process."""
        if not self.folder:
            self._process.kill()  # it has opened no files, and may take seconds to finish loading
        self._pipe.close()
        self._wait(lambda: False)
        self._process.join()

    def _wait(self, until: Callable[[], object], idle: Callable[[], None] | None = None) -> None:
        """Wait until `until()` is true or the learner process has ended.

        A suspended process is resumed, and a frozen one is killed.
        """
        while not until() and self._process.is_alive():
            self._freeze.expect()
            if self._freeze.is_suspended():
                logger.info("note: the learner process was frozen by a signal; waking it")
                os.kill(self._pid, signal.SIGCONT)
            elif self._freeze.is_frozen():
                logger.error(FROZEN)
                self._process.kill()
            idle() if idle else self._process.join(LOOK_EVERY / 5)

    def _hand_over_timing(self) -> None:
        if (timing := self._latest_timing()) is not self._timing:
            self._timing = timing
            self._hand_over(timing)

    def _hand_over(self, message: object) -> None:
        try:
            self._outbox.put_nowait(message)
            self._freeze.expect()
        except queue.Full:
            raise RunError(
                f"the learner fell {self._outbox.maxsize:,} cycles behind; it hangs, or needs a "
                "larger dt"
            ) from None

    def _forward(self) -> None:
        with suppress(OSError):  # `_answer` reports that the learner has died
            while True:
                self._pipe.send(self._outbox.get())

    def _answer(self, idle: Callable[[], None] | None = None) -> Any:
        self._wait(self._pipe.poll, idle)
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            reason = f"the learner process died (exit code {self._process.exitcode})"
            if self.folder and self._process.exitcode and self._process.exitcode < 0:
                self._sum_up(self.folder, RunResult(RunStatus.FAILED, reason))
                folder = quote(str(self.folder))
                reason += f"; continue with resume:={folder}"
            raise RunError(reason) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _sum_up(self, folder: Path, result: RunResult) -> None:
        """Write the timing record and the summary on behalf of a learner that was killed."""
        figures = {"updates": self.actor.version, "wall_time": time.monotonic() - self._started}
        if record := read_record(folder):
            record.present = self._latest_timing() or record.present
            write_record(folder, record)
            figures |= record.figures(self._dt)
        write_summary(folder, result, **figures)


def _serve(pipe: Connection, parents_end: Connection, shared: SharedWeights) -> None:
    """Run the trainer in the child process.

    Stop signals only set the inherited flag; the agent node decides when this process ends.
    """
    parents_end.close()
    from dt_rl_agent.trainer import training

    with suppress(EOFError, ConnectionError):
        try:
            values, spec, prior = pipe.recv()
            with training(RunConfig(validate(values)), spec, prior) as trainer:
                shared.attach(trainer.actor)
                finish_loading()
                with suppress(ConnectionError):
                    pace = trainer.learner.cycles_per_update
                    pipe.send((trainer.actor, trainer.progress, trainer.folder, pace))
                os.nice(pipe.recv())
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                updated = False
                while not (result := _take_in(pipe, trainer, wait=not updated)):
                    if updated := trainer.learn():
                        shared.publish(trainer.actor)
                    elif not pipe.poll():
                        shared.rests += 1
                    if not trainer.must_wait:
                        shared.confirmed[0] = trainer.progress.episodes
                trainer.finish(result, [])
            pipe.send(None)
        except (InputError, RunError) as error:
            pipe.send(error)


def _take_in(pipe: Connection, trainer: Any, wait: bool) -> RunResult | None:
    """Pass waiting messages to the trainer, and return the run's result if it has ended.

    Reading stops at the end of an episode, because an update may be due there.
    """
    if trainer.must_wait:  # come back soon, to try the link again
        wait = pipe.poll(LOOK_EVERY)
    while wait or pipe.poll():
        wait = False
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            return RunResult(RunStatus.FAILED, "the agent node died")
        match message:
            case Transition():
                trainer.store(message)
            case RobotReport():
                trainer.note_robot(message)
            case Timing():
                trainer.note_timing(message)
            case Episode():
                trainer.log(message)
                return None
            case RunResult():
                return message
    return None
