"""The learning side: a learner, and the run folder that records and outlives it."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from math import isfinite
from pathlib import Path
from statistics import fmean

import numpy as np

from dt_rl_agent.experience import ActionSample, Episode, Progress, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.learners.off_policy import OffPolicyLearner
from dt_rl_agent.prior.read import STATES_FOLDER
from dt_rl_agent.run.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from dt_rl_agent.run.display import Display, title
from dt_rl_agent.run.evaluations import BEST_FOLDER, Evaluations
from dt_rl_agent.run.folder import owned_folder
from dt_rl_agent.run.logs import EpisodeLog, EventLog, logged_progress, read_rows, rewind_log
from dt_rl_agent.run.motion import MotionRecord
from dt_rl_agent.run.plots import plot_returns, plot_timing
from dt_rl_agent.run.real_time import RealTimeRecord, resumed_record, write_record
from dt_rl_agent.run.summary import SUMMARY_FILE, write_summary
from dt_rl_agent.run.transfer import transfer
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing
from dt_rl_core.records import Floats, RobotReport, RunResult, RunStatus, Source, Spec
from dt_rl_core.seeding import FRESH_EPISODES
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.params_file import as_params_file
from dt_rl_core.settings.robot_file import ROBOT_FILE, require_same_meaning, write_copy
from dt_rl_core.settings.run import RELEASED_TASKS
from dt_rl_core.settings.schema import task_settings
from dt_rl_core.settings.stored import PARAMS_FILE, refuse_changes
from dt_rl_core.timing import Timing

INSPECTED, FAR = 500, 50.0  # cycles whose observations are looked at, and a size that is warned of


class Trainer:
    """Use `with training(...)`, and end with `finish`."""

    def __init__(self, settings: Settings, spec: Spec, prior: Sequence[Transition] = ()) -> None:
        self.learner = make_learner(scale_to_dt(settings), spec)
        if settings.init_from and not settings.resume:
            transfer(self.learner, settings, spec)
        if prior and isinstance(self.learner, OffPolicyLearner):
            self.learner.take_prior(prior)
        self.actor = self.learner.actor
        self._sources = [0] * len(Source)  # cycles by who chose their action
        self.progress = Progress()
        self.unfinished: list[ActionSample] = []
        self._settings, self._spec = settings, spec
        self._started = time.monotonic()
        self._metrics: dict[str, float] = {}
        self._update_times: deque[float] = deque(maxlen=1000)
        self._ended: Episode | None = None
        self._live, self._real_time = settings.mode == "realtime", RealTimeRecord()
        self._any_on_policy = False
        self._to_inspect = 0 if settings.normalize or settings.task in RELEASED_TASKS else INSPECTED
        self._motion: MotionRecord | None = None

    def open(self, folder: Path, files: ExitStack) -> None:
        """Starts a run in `folder`, or takes up the one there."""
        self.folder = folder
        self._stored = self._settings.model_dump(mode="json", exclude={"resume"})
        self._stored["output"] = str(folder)
        checkpoint = load_checkpoint(folder) if self._settings.resume else None
        if checkpoint:
            self._restore(checkpoint)
        if self._spec.robot:
            counts = checkpoint.filter_counts if checkpoint else []
            self._motion = MotionRecord(folder, self._spec, counts or [0, 0, 0])
        rewind_log(folder, self.progress)
        (folder / SUMMARY_FILE).unlink(missing_ok=True)
        self._episodes = files.enter_context(
            closing(EpisodeLog(folder, self._spec.settings["env_period"]))
        )
        interval, period = self._settings.eval_interval, self._spec.settings["env_period"]
        self._evaluations = (
            Evaluations(folder, interval, period, self.progress.env_steps) if interval else None
        )
        self._checkpoint(self.unfinished)
        if self._spec.robot:
            write_copy(folder, self._spec.robot)
        with replacing(folder / PARAMS_FILE) as file:
            file.write(as_params_file(self._stored).encode())
        if self._live:
            write_record(folder, self._real_time)
        self._events = files.enter_context(closing(EventLog(folder, self.progress.env_steps)))
        update = "fast (compiled)" if self.learner.fast else f"torch, on {self.learner.device}"
        note = f"update: {update}; buffer: {self.learner.buffer_bytes / 1e6:,.1f} MB"
        if self._settings.resume:
            note += f"; resuming at {self.progress.env_steps:,} env steps"
        self.display = Display(self._settings, folder, self.progress.env_steps, note)
        files.callback(self.display.stop)

    def _restore(self, checkpoint: Checkpoint) -> None:
        refuse_changes(self._settings, checkpoint.settings, self.folder)
        if mismatch := self._spec.mismatch(checkpoint.spec):
            raise InputError(f"the task has changed since {self.folder} was trained: {mismatch}")
        require_same_meaning(checkpoint.spec.robot, self._spec.robot, self.folder)
        if self._stored["robot_file"] == str(self.folder.absolute() / ROBOT_FILE):
            self._stored["robot_file"] = checkpoint.settings["robot_file"]  # where that came from
        self.learner.load_state_dict(checkpoint.learner)
        self.learner.change_learning_rate(checkpoint.settings["learning_rate"])
        self.progress, self.unfinished = checkpoint.progress, checkpoint.unfinished
        self._started -= checkpoint.wall_time
        self._sources = checkpoint.source_counts or self._sources
        if checkpoint.settings["mode"] == "realtime":  # those episodes cannot be redone
            self.progress = logged_progress(self.folder, self.progress)
        later_cycles = self.progress.agent_steps - checkpoint.progress.agent_steps
        self._real_time = resumed_record(self.folder, checkpoint.real_time, later_cycles)
        if self._live:
            self.unfinished = []

    def store(self, transition: Transition) -> None:
        """Hands a transition to the learner."""
        self.learner.take_in(transition)
        self._any_on_policy |= transition.on_policy or bool(transition.action.source)
        self._sources[transition.action.source] += 1
        if self._to_inspect:
            self._to_inspect -= 1
            self._mind_the_scale(transition.observation)
        if self._live:
            self._real_time.cycles += 1
            if transition.on_policy:
                self._real_time.age += self.learner.updates - transition.action.policy_version

    def note_timing(self, timing: Timing) -> None:
        """Takes in the env node's latest timing."""
        self._real_time.present = timing

    def note_robot(self, report: RobotReport) -> None:
        """Takes in what the robot has done."""
        if self._motion:
            self._motion.add(report, self.progress.episodes)
        if (
            report.states
            and self._settings.algorithm == "fast_sac"
            and report.episode < FRESH_EPISODES
        ):
            (self.folder / STATES_FOLDER).mkdir(exist_ok=True)
            (self.folder / STATES_FOLDER / f"{report.episode}.npz").write_bytes(report.states)

    def log(self, episode: Episode) -> None:
        """Records an episode that has ended."""
        self.progress, self._ended = episode.progress, episode
        if self._live:
            write_record(self.folder, self._real_time)
        if not episode.discarded:
            self._episodes.append(episode)

    def learn(self) -> bool:
        """Makes an update if one is due, and says whether. Checkpoints after an episode's end."""
        before, began = self.learner.updates, time.monotonic()
        metrics = self.learner.update_if_due()
        if metrics is not None:
            self._require_finite(metrics)
            self._metrics = metrics
            if self._live:
                self._update_times.append(
                    (time.monotonic() - began) / (self.learner.updates - before)
                )
            self._real_time.updates += self._live * (self.learner.updates - before)
        if episode := self._ended:
            self._ended = None
            if not episode.discarded:
                self._show(episode)
            # After a fault the operator may well restart everything.
            if episode.discarded or time.monotonic() >= self._next_checkpoint:
                self._checkpoint([])
        return metrics is not None

    def evaluation_is_due(self) -> bool:
        """Whether the policy should be scored before the next episode."""
        return bool(self._evaluations and self._evaluations.is_due(self.progress.env_steps))

    def note_evaluation(self, mean_return: float) -> None:
        """Logs the policy's score, and keeps the policy if it is the best so far."""
        assert self._evaluations
        if self._evaluations.would_be_best(mean_return):
            (best := self.folder / BEST_FOLDER).mkdir(exist_ok=True)
            checkpoint = self._as_checkpoint([])
            for data in ("buffer", "prior"):
                checkpoint.learner.pop(data, None)
            save_checkpoint(best, checkpoint)
            if self._spec.robot:
                write_copy(best, self._spec.robot)
        self._evaluations.add(self.progress.env_steps, mean_return)
        self._events.add(self.progress.env_steps, {"evaluation/return": mean_return})

    def finish(self, result: RunResult, unfinished: list[ActionSample]) -> None:
        """Writes the last checkpoint, and the report."""
        self._checkpoint(unfinished)
        self.report(result)

    def report(self, result: RunResult) -> None:
        """Writes the pictures and then the summary, and prints the result."""
        timing, dt = self._real_time.timing, self._settings.dt
        in_real_time = self._real_time.figures(dt) if self._live or timing != Timing() else {}
        if times := list(self._update_times)[1:]:  # the first one loads compiled code
            in_real_time["update_time"] = fmean(times)
        with suppress(OSError):  # the summary matters more
            self._draw(timing)
        summary = write_summary(
            self.folder,
            result,
            discarded_episodes=self.progress.episodes - sum(1 for _ in read_rows(self.folder)),
            updates=self.learner.updates,
            update="fast" if self.learner.fast else "torch",
            wall_time=round(time.monotonic() - self._started, 3),
            teacher_cycles=self._sources[Source.TEACHER],
            person_cycles=self._sources[Source.PERSON],
            **in_real_time,
            **(self._motion.figures() if self._motion else {}),
        )
        self.display.close(summary)

    def _draw(self, timing: Timing) -> None:
        if self._motion:
            self._motion.plot()
        if timing.cycles:
            plot_timing(self.folder, timing, self._settings.dt)
        plot_returns(self.folder, title(self._settings))

    def _require_finite(self, metrics: dict[str, float]) -> None:
        bad = [name for name, value in metrics.items() if not isfinite(value)]
        if bad or not np.isfinite(self.actor.weights).all():
            raise RunError(
                f"{bad[0] if bad else 'a weight'} is not finite after update "
                f"{self.learner.updates}; a lower learning_rate or smaller rewards may help"
            )

    def _mind_the_scale(self, observation: Floats) -> None:
        """Networks learn badly from numbers that are far from ±1."""
        actor, spec, far = self.actor, self._spec, ""
        at = int(np.abs(observation).argmax())
        odd = (np.abs(actor.middle) > 2 * actor.reach) | (np.abs(np.log10(actor.reach)) > 0.7)
        if not actor.scales and odd.any():
            low, high = (bound[odd.argmax()] for bound in actor.bounds)
            far = f"action {spec.name_of('action', int(odd.argmax()))} is from {low:g} to {high:g}"
        elif abs(observation[at]) > FAR:
            far = f"observation {spec.name_of('observation', at)} is {observation[at]:g}"
        if far:
            self._to_inspect = 0
            self.display.print(f"warning: {far}, far from ±1; normalize:=true would scale it")

    def _show(self, episode: Episode) -> None:
        scalars = {f"train/{name}": value for name, value in self._metrics.items()}
        scalars |= {"episode/return": episode.episode_return, "episode/length": episode.length}
        self._metrics = {}
        self._events.add(episode.progress.env_steps, scalars)
        self.display.show(episode, self._real_time.present.late_fraction if self._live else None)
        if self.learner.on_policy and not self._any_on_policy:
            self._any_on_policy = True  # once is enough
            self.display.print(
                f"note: no action took effect within its own cycle, and {self._settings.algorithm} "
                "learns only from those that do; raise dt above the latency, or use history:=N"
            )

    def _checkpoint(self, unfinished: list[ActionSample]) -> None:
        self._episodes.sync()  # the log must never be behind the checkpoint
        save_checkpoint(self.folder, self._as_checkpoint(unfinished))
        self._next_checkpoint = time.monotonic() + self._settings.checkpoint_interval

    def _as_checkpoint(self, unfinished: list[ActionSample]) -> Checkpoint:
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
            self._motion.counts if self._motion else [],
            self._sources,
        )


@contextmanager
def training(settings: Settings, spec: Spec, prior: Sequence[Transition] = ()) -> Iterator[Trainer]:
    """A trainer in its folder. After an error the last good checkpoint stays as it is."""
    trainer = Trainer(settings, spec, prior)
    with owned_folder(settings) as folder:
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
