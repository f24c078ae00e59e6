"""How far a sweep has come: a bar on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from dt_rl.studies.runs import Run
from dt_rl_agent.run.episodes import logged_env_steps
from dt_rl_core.terminal import Terminal, progress_bar

LINE_EVERY = 30.0  # seconds


class SweepProgress:
    """Counts env steps, since runs differ in length and a resumed one is partly done."""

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
        with suppress(OSError):
            self._terminal.print(text, style=style)

    def end(self, run: Run, finished: bool) -> None:
        self._past += _done(run) - self._before[run.folder]
        self._total -= run.settings.env_steps - _done(run)
        self._finished += finished
        self._failed += not finished

    def show(self, running: Collection[Run]) -> None:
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
        if not self._bar.disable:
            with suppress(OSError):
                self._bar.stop()


def _done(run: Run) -> int:
    return min(logged_env_steps(run.folder), run.settings.env_steps)
