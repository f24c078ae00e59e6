"""`dt-rl sweep`: execute the unfinished runs of a study."""

import os
import time
from collections import Counter, deque
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from shlex import quote
from typing import Protocol

from dt_rl.studies.local import LocalPool
from dt_rl.studies.manifest import record, with_stored_defaults
from dt_rl.studies.runs import (
    DAMAGED,
    FAILED,
    FINISHED,
    Run,
    failure_file,
    may_move_a_robot,
    run_status_of,
)
from dt_rl.studies.study import Study, label, run_folder
from dt_rl_agent.run.logs import logged_env_steps
from dt_rl_agent.run.summary import read_summary
from dt_rl_core.errors import InputError
from dt_rl_core.files import locked, user_path
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import SweepSettings
from dt_rl_core.terminal import Terminal, progress_bar
from dt_rl_env.loading import on_a_driver

LINE_EVERY = 30.0  # seconds
POLL = 0.25  # seconds
# Seconds to wait for the lock, which a killed sweep's runs hold while they write checkpoints.
LOCK_PATIENCE = 8.0


class Pool(Protocol):
    """Executes runs, on this machine or on a cluster."""

    def capacity(self) -> int: ...
    def start(self, run: Run) -> None: ...
    def ended(self, seconds: float) -> list[tuple[Run, str]]:
        """Wait up to `seconds`, and return newly ended runs, each with its error or ""."""

    def close(self) -> None: ...


class SweepProgress:
    """Shows a sweep's progress in env steps, since runs differ in length and may be resumed."""

    def __init__(self, to_do: list[Run], skipped: int, bar: bool) -> None:
        self._terminal = Terminal()
        self._before = {run.folder: _done(run) for run in to_do}
        self._total = sum(run.settings.env_steps for run in to_do) - sum(self._before.values())
        self._runs, self._finished, self._failed = len(to_do) + skipped, skipped, 0
        self._past, self._started = 0, time.monotonic()
        self._next_line = self._started + LINE_EVERY
        self._bar = progress_bar(self._terminal, shown=bar)
        self._task = self._bar.add_task("starting", total=max(self._total, 1))
        if not self._bar.disable:
            self._bar.start()

    def print(self, text: str, style: str = "") -> None:
        """Print a line above the progress bar."""
        with suppress(OSError):
            self._terminal.print(text, style=style)

    def end(self, run: Run, finished: bool) -> None:
        """Record that a run has ended."""
        self._past += _done(run) - self._before[run.folder]
        self._total -= run.settings.env_steps - _done(run)
        self._finished += finished
        self._failed += not finished

    def show(self, running: Collection[Run]) -> None:
        """Update the progress bar, or print an occasional line if there is no bar."""
        done = self._past + sum(_done(run) - self._before[run.folder] for run in running)
        now = time.monotonic()
        text = f"{self._finished}/{self._runs} runs finished"
        if self._failed:
            text += f", {self._failed} failed"
        if done > 0:
            left = (now - self._started) * (self._total - done) / done
            text += f", {timedelta(seconds=round(left))} left"
        if not self._bar.disable:
            with suppress(OSError):
                self._bar.update(
                    self._task, completed=done, total=self._total, description=text, refresh=True
                )
        elif now >= self._next_line:
            self._next_line = now + LINE_EVERY
            self.print(text)

    def close(self) -> None:
        """Stop the progress bar."""
        if not self._bar.disable:
            with suppress(OSError):
                self._bar.stop()


def output_of(study: Study, options: SweepSettings) -> Path:
    """Return the study's output folder."""
    return user_path(options.output or Path("runs", study.name))


def sweep(study: Study, output: Path, options: SweepSettings, stop: Stop) -> int:
    """Execute the unfinished runs, and return the exit status: 0 only if all are finished."""
    counts, terminal = finish_runs(study, output, options, stop), Terminal()
    terminal.print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    if counts[FINISHED] < counts.total():
        terminal.print("to continue, or to retry: run the same command again")
    terminal.print(f"to see the results: dt-rl report {quote(str(output))}")
    return 0 if counts[FINISHED] == counts.total() else 130 if stop.requested else 1


def finish_runs(study: Study, output: Path, options: SweepSettings, stop: Stop) -> Counter[str]:
    """Execute the unfinished runs, and return the number of runs that have each status."""
    workers, study = _workers_for(study, options), with_stored_defaults(study, output)
    # Order by seed, so that an interrupted study has about as many runs of each condition.
    runs = [
        Run(
            f"{label(condition.point)}, seed {seed}",
            condition.settings.model_copy(update={"seed": seed}),
            run_folder(output, condition.name, seed),
        )
        for condition in study.conditions
        for seed in condition.seeds or study.seeds
    ]
    runs.sort(key=lambda run: run.settings.seed)
    terminal = Terminal()
    with locked(output, "sweep", LOCK_PATIENCE):
        record(study, output)
        to_do = [run for run in runs if run_status_of(run.folder)[0] != FINISHED]
        where = f"on {options.cluster}" if options.cluster else f"{workers} at a time"
        terminal.print(f"{study.name}: {len(to_do)} of {len(runs)} runs to do, {where} → {output}")
        if to_do:
            # Show the runs' output on a robot: its operator must see faults and recovery steps.
            watched = workers == 1 and any(on_a_driver(run.settings) for run in to_do)
            with (
                closing(_pool(options.cluster, workers, watched)) as pool,
                closing(SweepProgress(to_do, len(runs) - len(to_do), not watched)) as progress,
            ):
                _work_through(deque(to_do), pool, progress, stop)
        return Counter(run_status_of(run.folder)[0] for run in runs)


def _workers_for(study: Study, options: SweepSettings) -> int:
    """Return how many runs to execute at once. Raise if the options do not suit the study."""
    every = [condition.settings for condition in study.conditions]
    if any(settings.robot == "driver" for settings in every):
        raise InputError("a study cannot start the driver; start it, and use robot:=external")
    if options.cluster:
        if options.workers:
            raise InputError("workers has no effect with cluster, which uses all of its cores")
        if modes := sorted({settings.mode for settings in every} - {"direct"}):
            raise InputError(f"a cluster runs only mode direct, not {modes[0]}; leave one out")
        if any(settings.init_from for settings in every):
            raise InputError("init_from is not sent to a cluster; leave one of the two out")
        if not find_spec("ray"):
            raise InputError("cluster needs Ray, which is an extra: pip install 'ray[client]'")
    if any(settings.robot != "simulated" or settings.namespace for settings in every):
        if options.workers not in (None, 1):
            raise InputError(
                "runs on one robot or in one namespace go one at a time; use workers:=1"
            )
        return 1
    if any(map(may_move_a_robot, every)) and options.workers not in (None, 1):
        raise InputError(
            "a task of your own in real time may drive a robot, so its runs go one at a time; "
            "use workers:=1, or for a simulator mode:=direct"
        )
    if any(settings.mode == "realtime" for settings in every):
        return options.workers or 1  # parallel real-time runs would delay each other
    return options.workers or len(os.sched_getaffinity(0))


def _pool(cluster: str, workers: int, watched: bool) -> Pool:
    if not cluster:
        return LocalPool(workers, to_terminal=watched)
    from dt_rl.studies.cluster import ClusterPool

    return ClusterPool(cluster)


def _work_through(waiting: deque[Run], pool: Pool, progress: SweepProgress, stop: Stop) -> None:
    running: list[Run] = []
    while (waiting or running) and not stop.requested:
        for _ in range(min(pool.capacity() - len(running), len(waiting))):
            running.append(run := waiting.popleft())
            run.folder.parent.mkdir(exist_ok=True)
            failure_file(run.folder).unlink(missing_ok=True)
            pool.start(run)
        for run, failure in pool.ended(POLL):
            running.remove(run)
            if failure:
                failure_file(run.folder).write_text(failure)
            finished = _announce(run, progress)
            progress.end(run, finished)
            if not finished and may_move_a_robot(run.settings) and waiting:
                progress.print(
                    "the sweep ends here: after this, the robot must not start by itself"
                )
                waiting.clear()
        progress.show(running)


def _announce(run: Run, progress: SweepProgress) -> bool:
    status, cause = run_status_of(run.folder)
    summary = read_summary(run.folder)
    if status in (FAILED, DAMAGED):
        progress.print(f"FAILED {run.label}: {cause}", "red")
    elif status != FINISHED:
        progress.print(f"{run.label}: stopped before its end", "yellow")
    elif summary.get("timing", {}).get("held_dt") is False:
        progress.print(f"{run.label}: finished, but δt WAS NOT HELD", "red")
    else:
        success = summary.get("final_success")
        goal = "" if success is None else f", final success {success:.0%}"
        progress.print(f"{run.label}: final return {summary['final_return']:.2f}{goal}")
    return status == FINISHED


def _done(run: Run) -> int:
    return min(logged_env_steps(run.folder), run.settings.env_steps)
