"""Write the files of a run folder. The trainer decides when to write them."""

import gc
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from dt_rl_agent.experience import Episode, Progress, Transition
from dt_rl_agent.run.checkpoint import Checkpoint, save_checkpoint
from dt_rl_agent.run.episodes import remove_episodes, write_cycles, write_states
from dt_rl_agent.run.evaluations import Evaluations
from dt_rl_agent.run.logs import EpisodeLog, EventLog, read_rows, rewind_log
from dt_rl_agent.run.motion import MotionRecord
from dt_rl_agent.run.plots import returns_figure, save, timing_figure
from dt_rl_agent.run.real_time import RealTimeRecord, write_record
from dt_rl_agent.run.summary import SUMMARY_FILE, write_summary
from dt_rl_core.files import replacing
from dt_rl_core.records import RobotReport, RunResult, Spec
from dt_rl_core.seeding import FRESH_EPISODES
from dt_rl_core.settings.params_file import BEST_FOLDER, PARAMS_FILE, as_params_file
from dt_rl_core.settings.robot_file import write_copy
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.timing import Timing

DRAW_EVERY = 60.0  # seconds between two pictures of the motion, in real time


class RunFolder:
    """The folder of one run, open for writing. docs/run-folder.md describes each file."""

    def __init__(
        self, path: Path, settings: RunConfig, spec: Spec, first: Checkpoint, files: ExitStack
    ) -> None:
        """Bring the folder to the state of the checkpoint `first`. `files` closes the logs."""
        self.path, self._settings, self._spec = path, settings, spec
        self._is_live = settings.mode == "realtime"
        self._next_picture = time.monotonic() + DRAW_EVERY
        progress, period = first.progress, spec.settings["env_period"]
        self._motion = MotionRecord(path, spec, first.filter_counts) if spec.robot else None
        rewind_log(path, progress)
        remove_episodes(path, progress.episodes)
        (path / SUMMARY_FILE).unlink(missing_ok=True)
        self._episodes = files.enter_context(closing(EpisodeLog(path, period, progress.episodes)))
        self._evaluations = Evaluations(path, settings.eval_interval, period, progress.env_steps)
        self.save(first)
        if spec.robot:
            write_copy(path, spec.robot)
        with replacing(path / PARAMS_FILE) as file:
            file.write(as_params_file(first.settings).encode())
        if self._is_live:
            write_record(path, first.real_time)
        self._events = files.enter_context(closing(EventLog(path, progress.env_steps)))

    @property
    def filter_counts(self) -> dict[str, Any]:
        """Counts of the control ticks that followed the task, were limited, were overridden."""
        return self._motion.counts if self._motion else {}

    def save(self, checkpoint: Checkpoint) -> None:
        """Replace the checkpoint."""
        self._episodes.sync()  # the log must never be behind the checkpoint
        save_checkpoint(self.path, checkpoint)

    def log_episode(
        self, episode: Episode, cycles: list[Transition], real_time: RealTimeRecord
    ) -> None:
        """Write an episode's row. In real time, its cycles and its timing reach the disk first."""
        if self._is_live:
            if not episode.discarded:
                write_cycles(self.path, cycles, episode.terminated)
            write_record(self.path, real_time)
        if not episode.discarded:
            self._episodes.append(episode)
        if self._is_live:
            self._episodes.sync()
            if self._motion and time.monotonic() > self._next_picture:
                self._next_picture = time.monotonic() + DRAW_EVERY
                self._motion.save_ticks()
                self._motion.plot()
                gc.collect()  # a figure has reference cycles, and keeps about 10 MB until then

    def log_curves(self, episode: Episode, metrics: dict[str, float]) -> None:
        """Write an episode's return, length and success, and update metrics, for TensorBoard."""
        scalars = {f"train/{name}": value for name, value in metrics.items()}
        scalars |= {"episode/return": episode.episode_return, "episode/length": episode.length}
        if self._episodes.has_success:
            scalars["episode/success"] = bool(episode.succeeded)
        self._events.add(episode.progress.env_steps, scalars)

    def log_robot(self, report: RobotReport, episode: int) -> None:
        """Record a robot report. Robot states are saved only if the run also saves its cycles."""
        if self._motion:
            self._motion.add(report, episode)
        keeps_cycles = self._is_live or self._settings.keeps_experience
        if report.states and keeps_cycles and report.episode < FRESH_EPISODES:
            write_states(self.path, report.episode, report.states)

    def evaluation_is_due(self, progress: Progress) -> bool:
        """Return whether another `eval_interval` has passed."""
        return self._evaluations.is_due(progress.env_steps)

    def log_evaluation(self, mean_return: float, checkpoint: Checkpoint) -> None:
        """Write an evaluation's score, and keep the policy if it is the best so far."""
        if self._evaluations.would_be_best(mean_return):
            (best := self.path / BEST_FOLDER).mkdir(exist_ok=True)
            for data in ("buffer", "prior"):
                checkpoint.learner.pop(data, None)
            save_checkpoint(best, checkpoint)
            if self._spec.robot:
                write_copy(best, self._spec.robot)
        self._evaluations.add(checkpoint.progress.env_steps, mean_return)
        self._events.add(checkpoint.progress.env_steps, {"evaluation/return": mean_return})

    def write_report(
        self, result: RunResult, progress: Progress, timing: Timing, figures: dict[str, Any]
    ) -> dict[str, Any]:
        """Write the plots and then the summary, and return the summary."""
        with suppress(OSError):  # still write the summary if a plot cannot be saved
            if self._motion and self._is_live:
                self._motion.save_ticks()
            self._draw(timing)
        discarded = progress.episodes - sum(1 for _ in read_rows(self.path))
        of_robot = self._motion.figures() if self._motion else {}
        return write_summary(self.path, result, discarded_episodes=discarded, **figures, **of_robot)

    def _draw(self, timing: Timing) -> None:
        if self._motion:
            self._motion.plot()
        if timing.cycles:
            save(timing_figure(timing, self._settings.dt), self.path / "timing.png")
        save(returns_figure(self.path, self._settings), self.path / "returns.png")
