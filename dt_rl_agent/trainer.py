"""The trainer, which feeds the learner and decides what the run folder records."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dt_rl_agent.experience import ActionSample, Episode, PriorData, Progress, Transition
from dt_rl_agent.fit import require_fit
from dt_rl_agent.learners import make_learner, warm_up
from dt_rl_agent.learners.learner import Learner
from dt_rl_agent.remote.learner import RemoteUpdates
from dt_rl_agent.run.checkpoint import Checkpoint, load_checkpoint
from dt_rl_agent.run.display import Display
from dt_rl_agent.run.episodes import read_cycles, read_frames, write_frames
from dt_rl_agent.run.folder import owned_folder
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.real_time import RealTimeRecord, resumed_record
from dt_rl_agent.run.run_folder import RunFolder
from dt_rl_agent.run.transfer import transfer
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.plugins import is_plugin
from dt_rl_core.records import RobotReport, RunResult, RunStatus, Source, Spec
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.robot_file import ROBOT_FILE
from dt_rl_core.settings.run import HOST_SETTINGS
from dt_rl_core.settings.schema import task_settings
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.stored import refuse_changes
from dt_rl_core.timing import Timing


class Trainer:
    """The learner of a run and its folder. Create it with `training`, and end with `finish`."""

    def __init__(self, settings: RunConfig, spec: Spec, prior: PriorData | None = None) -> None:
        here = scale_to_dt(settings).model_copy(
            update={"device": "cpu"} if settings.learner_host else {}
        )
        self.learner = make_learner(here, spec)
        if settings.init_from and not settings.resume:
            transfer(self.learner, settings, spec)
        if prior:
            self.learner.take_prior(prior)
        self.actor = self.learner.actor
        self._sources = [0] * len(Source)  # the number of cycles for each action source
        self.progress = Progress()
        self.unfinished: list[ActionSample] = []
        self._settings, self._spec = settings, spec
        self._started = time.monotonic()
        self._metrics: dict[str, float] = {}
        self._update_times: deque[float] = deque(maxlen=1000)
        self._ended: Episode | None = None
        self._live, self._real_time = settings.mode == "realtime", RealTimeRecord()
        self._any_on_policy = False
        self._cycles: list[Transition] = []  # the current episode's transitions, in real time only
        self.remote = RemoteUpdates(settings, self.learner) if settings.learner_host else None
        # `open` switches to the remote updater, after a resume has restored the local learner.
        self._updater: Learner | RemoteUpdates = self.learner
        if self._live and not self.remote:
            warm_up(here, spec)

    @property
    def must_wait(self) -> bool:
        """Whether the run must wait for the learner's host. `learn` tries to reach it again."""
        return bool(self.remote and self.remote.is_down)

    def open(self, folder: Path, files: ExitStack) -> None:
        """Start a run in `folder`, or resume the run that is there."""
        self.folder = folder
        self._stored = self._settings.model_dump(mode="json", exclude={"resume", *HOST_SETTINGS})
        self._stored["output"] = str(folder)
        filter_counts = self._restore(load_checkpoint(folder)) if self._settings.resume else {}
        self._write_frames("prior", "prior")
        first = self._as_checkpoint(self.unfinished, filter_counts)
        self._files = RunFolder(folder, self._settings, self._spec, first, files)
        self._next_checkpoint = time.monotonic() + self._settings.checkpoint_interval
        update = "fast (compiled)" if self.learner.compiled else f"torch, on {self.learner.device}"
        if self.remote:
            self.remote.begin(self._read_frames)
            self._updater = self.remote
            update = f"on {self._settings.learner_host}, on its {self._settings.device}"
        note = f"update: {update}; buffer: {self.learner.buffer_bytes / 1e6:,.1f} MB"
        if self._settings.resume:
            note += f"; resuming at {self.progress.env_steps:,} env steps"
        self.display = Display(self._settings, folder, self.progress.env_steps, note)
        files.callback(self.display.stop)

    def _restore(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Restore the state in a checkpoint, and return its safety filter counts."""
        refuse_changes(self._settings, checkpoint.settings, self.folder)
        require_fit(checkpoint.spec, self._spec, self.folder)
        if self._spec.was_edited_since(checkpoint.spec):
            self._confirm_edit()
        if self._stored["robot_file"] == str(self.folder.absolute() / ROBOT_FILE):
            # The run uses its own copy of the robot file; store the original's path.
            self._stored["robot_file"] = checkpoint.settings["robot_file"]
        self.learner.load_state_dict(checkpoint.learner)
        for part, store in self.learner.frame_stores().items():
            store.load(checkpoint.learner[part]["frames"], self._read_frames)
        self.learner.change_learning_rate(checkpoint.settings["learning_rate"])
        self.progress, self.unfinished = checkpoint.progress, checkpoint.unfinished
        self._started -= checkpoint.wall_time
        self._sources = checkpoint.source_counts or self._sources
        if checkpoint.settings["mode"] == "realtime":  # real-time episodes cannot be replayed
            self._take_in_logged_episodes()
        later_cycles = self.progress.agent_steps - checkpoint.progress.agent_steps
        self._real_time = resumed_record(self.folder, checkpoint.real_time, later_cycles)
        if self._live:
            self.unfinished = []
        return checkpoint.filter_counts

    def _confirm_edit(self) -> None:
        """Log that the task's source has changed. On real hardware, require `accept_edits`."""
        settings = self._settings
        change = f"the source of task {settings.task} has changed since {self.folder} was trained"
        is_own_env = is_plugin("task", settings.task) and not self._spec.robot
        is_real = settings.robot != "simulated" or (self._live and is_own_env)
        if is_real and not settings.accept_edits:
            raise InputError(
                f"{change}. Should the robot move under the edited task? If so, add "
                "accept_edits:=true; if its rewards have changed, start a new run with init_from "
                "and prior_data"
            )
        logger.info(f"note: {change}; the experience so far keeps its old rewards")

    def _take_in_logged_episodes(self) -> None:
        """Give the learner the episodes that were logged after the checkpoint."""
        missing = 0
        for row in read_rows(self.folder):
            if row.episode < self.progress.episodes:
                continue
            agent_steps = self.progress.agent_steps + row.length
            self.progress = Progress(row.episode + 1, row.env_steps, agent_steps)
            cycles = read_cycles(self.folder, row.episode)
            frames = self._read_frames(str(row.episode))
            if not cycles or (self._spec.images and frames is None):
                missing += 1
                continue
            for transition in cycles.transitions(row.episode, frames):
                self._take_in(transition)
                # An on-policy learner keeps no backlog, so repeat each update when it is due.
                if self.learner.on_policy:
                    self.learner.update_if_due()
            if store := self.learner.frame_stores().get("buffer"):
                store.hand_over(str(row.episode))  # mark these frames as already written
        if missing:
            logger.warning(
                f"warning: {self.folder} lacks the cycles of {missing} logged episodes, "
                "so the learner goes on without them"
            )

    def _read_frames(self, name: str) -> np.ndarray | None:
        return read_frames(self.folder, self._spec.frame_size, name)

    def _write_frames(self, part: str, name: str) -> None:
        """Write the newest images of a part of the learner, so that no checkpoint holds them."""
        store = self.learner.frame_stores().get(part)
        if store and (frames := store.hand_over(name)) is not None:
            write_frames(self.folder, name, frames)

    def _take_in(self, transition: Transition) -> None:
        self._updater.take_in(transition)
        self._sources[transition.action.source] += 1

    def store(self, transition: Transition) -> None:
        """Pass a transition to the learner."""
        self._take_in(transition)
        self._any_on_policy |= transition.on_policy or bool(transition.action.source)
        if self._live:
            self._cycles.append(transition)
            self._real_time.cycles += 1
            if transition.on_policy:
                self._real_time.age += self.learner.updates - transition.action.policy_version

    def note_timing(self, timing: Timing) -> None:
        """Store the env node's latest timing statistics."""
        self._real_time.present = timing

    def note_robot(self, report: RobotReport) -> None:
        """Record a robot report in the run folder."""
        self._files.log_robot(report, self.progress.episodes)

    def log(self, episode: Episode) -> None:
        """Record an episode that has ended."""
        cycles, self._cycles = self._cycles, []
        self._write_frames("buffer", str(self.progress.episodes))
        self._files.log_episode(episode, cycles, self._real_time)
        self.progress, self._ended = episode.progress, episode
        if self.remote:
            self.remote.end_episode()

    def learn(self) -> bool:
        """Make an update if one is due, and return whether one was made.

        After an episode has ended, also show the progress, and write a checkpoint if one is due.
        """
        before, began = self.learner.updates, time.monotonic()
        metrics = self._updater.update_if_due()
        if metrics is not None:
            self._require_finite(metrics)
            self._metrics = metrics
            if self._live:
                seconds = (time.monotonic() - began) / (self.learner.updates - before)
                self._update_times.append(self.remote.update_time if self.remote else seconds)
            self._real_time.updates += self._live * (self.learner.updates - before)
        if episode := self._ended:
            self._ended = None
            if not episode.discarded:
                self._show(episode)
            # Always save after a fault, because the operator is likely to restart everything.
            if episode.discarded or time.monotonic() >= self._next_checkpoint:
                self._checkpoint([])
        return metrics is not None

    def evaluation_is_due(self) -> bool:
        """Return whether the policy should be evaluated before the next episode."""
        return self._files.evaluation_is_due(self.progress)

    def note_evaluation(self, mean_return: float) -> None:
        """Log an evaluation's mean return, and save the policy if it is the best so far."""
        self._files.log_evaluation(mean_return, self._as_checkpoint([], self._files.filter_counts))

    def finish(self, result: RunResult, unfinished: list[ActionSample]) -> None:
        """Write the final checkpoint and the report."""
        self._checkpoint(unfinished)
        self.report(result)

    def report(self, result: RunResult) -> None:
        """Write the plots and then the summary, and print the result."""
        timing, dt = self._real_time.timing, self._settings.dt
        in_real_time = self._real_time.figures(dt) if self._live or timing != Timing() else {}
        if self._update_times:
            in_real_time["update_time"] = fmean(self._update_times)
        is_compiled = self.learner.compiled and self._settings.device == "cpu"
        figures = {
            "updates": self.learner.updates,
            "update": "fast" if is_compiled else "torch",
            "wall_time": round(time.monotonic() - self._started, 3),
            "teacher_cycles": self._sources[Source.TEACHER],
            "person_cycles": self._sources[Source.PERSON],
        }
        summary = self._files.write_report(result, self.progress, timing, figures | in_real_time)
        self.display.close(summary)

    def _require_finite(self, metrics: dict[str, float]) -> None:
        bad = [name for name, value in metrics.items() if not isfinite(value)]
        if bad or not np.isfinite(self.actor.weights).all():
            raise RunError(
                f"{bad[0] if bad else 'a weight'} is not finite after update "
                f"{self.learner.updates}; a lower learning_rate or smaller rewards may help"
            )

    def _show(self, episode: Episode) -> None:
        self._files.log_curves(episode, self._metrics)
        self._metrics = {}
        self.display.show(episode, self._real_time.present.late_fraction if self._live else None)
        if self.learner.on_policy and not self._any_on_policy:
            self._any_on_policy = True  # print this note only once
            self.display.print(
                f"note: no action took effect within its own cycle, and {self._settings.algorithm} "
                "learns only from those that do; raise dt above the latency, or use history:=N"
            )

    def _checkpoint(self, unfinished: list[ActionSample]) -> None:
        if self.remote:
            self.remote.settle()
        self._files.save(self._as_checkpoint(unfinished, self._files.filter_counts))
        self._next_checkpoint = time.monotonic() + self._settings.checkpoint_interval

    def _as_checkpoint(
        self, unfinished: list[ActionSample], filter_counts: dict[str, Any]
    ) -> Checkpoint:
        return Checkpoint(
            self._stored,
            self._spec,
            self.learner.state_dict(),
            self.progress,
            unfinished,
            time.monotonic() - self._started,
            self._real_time,
            self.actor,
            task_settings(self._spec.settings),
            filter_counts,
            self._sources,
        )


@contextmanager
def training(settings: RunConfig, spec: Spec, prior: PriorData | None = None) -> Iterator[Trainer]:
    """Yield a trainer with its run folder open and locked.

    After an error, a failure summary is written, and the last good checkpoint is kept.
    """
    trainer = Trainer(settings, spec, prior)
    with (
        closing(trainer.remote) if trainer.remote else nullcontext(),
        owned_folder(settings) as folder,
    ):
        opened = False
        try:
            with ExitStack() as files:
                trainer.open(folder, files)
                opened = True
                yield trainer
        except Exception as error:
            reason = str(error)
            if isinstance(error, OSError):
                reason = f"cannot write to {folder}: {error.strerror}"
            if opened:
                with suppress(OSError):
                    trainer.report(RunResult(RunStatus.FAILED, reason))
            if isinstance(error, OSError):
                raise RunError(reason) from None
            raise
