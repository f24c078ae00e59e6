"""A run's terminal output: its settings, its progress and its result."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from shlex import quote
from statistics import fmean
from typing import Any

from rich import box
from rich.table import Table

from dt_rl_agent.experience import Episode
from dt_rl_core.plugins import names_code
from dt_rl_core.settings.dt_rules import formulas, values_in_force
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_core.terminal import Terminal, progress_bar
from dt_rl_core.timing import verdict_in_words

RECENT_EPISODES = 100  # the displayed return is the mean over this many episodes
RECENT_MARKS = 12  # the displayed speed is measured over this many progress reports
BAR_EVERY, LINE_EVERY = 0.25, 5.0  # seconds


def title(settings: Settings) -> str:
    """Return a one-line description of a run."""
    return f"{settings.algorithm} on {settings.task}, δt {settings.dt:g} s, seed {settings.seed}"


def filter_in_words(summary: dict[str, Any]) -> str:
    """Describe how often the safety filter stepped in, or return "" for a run without one."""
    if not ((share := summary.get("filter")) and share["ticks"]):
        return ""
    by_limit = share.get("overridden_by", {})
    causes = ", ".join(f"{name} {part:.1%}" for name, part in by_limit.items())
    return (
        f"the safety filter overrode the policy at a bound in {share['overridden']:.1%} of control "
        f"ticks{causes and f' ({causes})'}, and changed its command in {share['limited']:.1%}"
    )


def values_table(
    settings: Settings, names: Iterable[str], origins: Mapping[str, str] | None = None
) -> Table:
    """Tabulate each value before and after the δt rule, with the formula where it changed."""
    rules, in_force = formulas(settings), values_in_force(settings)
    scaled = {name for name in rules if getattr(settings, name) != in_force[name]}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    last = f"rule: {settings.dt_rule}" if scaled else ""
    for heading in ("setting", "given", *["from"] * bool(origins), "in force", last):
        table.add_column(heading, overflow="fold")
    for name in names:
        if name == "tuned_at":  # each formula already shows its tuned δt
            continue
        given, now, rule = getattr(settings, name), in_force[name], ""
        shown = as_text(now) if now == given or isinstance(now, int) else f"{now:.6g}"
        if name in scaled:
            rule = f"{rules[name].text}, from {settings.tuned_dt(name):g} s"
        elif name == "env_period" and settings.base_env_period:
            given, shown, rule = settings.base_env_period, f"{now:.6g}", "shortened to divide dt"
        table.add_row(name, as_text(given), *([origins[name]] if origins else []), shown, rule)
    return table


class Display:
    """A run's progress display: a bar on a terminal, and plain lines anywhere else."""

    def __init__(self, settings: RunConfig, folder: Path, env_steps: int, note: str) -> None:
        self._terminal, self._folder, self._total = Terminal(), folder, settings.env_steps
        self._returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._successes: deque[bool | None] = deque(maxlen=RECENT_EPISODES)
        self._marks = deque([(time.monotonic(), env_steps)], maxlen=RECENT_MARKS)
        self._next, self._period = 0.0, settings.env_period or 0.0
        self._command = "the same launch line with" if settings.robot == "driver" else "dt-rl train"
        for kind in ("task", "algorithm", "teacher"):
            if names_code(name := getattr(settings, kind, "")):
                self._command += f" {kind}:={quote(name)}"
        self._bar = progress_bar(self._terminal)
        self._task = self._bar.add_task("starting", total=self._total, completed=env_steps)
        real = "" if settings.robot == "simulated" else f", robot {settings.robot}"
        self.print(f"{title(settings)}, {settings.mode}{real} → {folder}")
        self.print(values_table(settings, ["dt", "env_period", *formulas(settings)]))
        self.print(note)
        self._bar.start()

    def print(self, text: object, style: str = "") -> None:
        """Print text above the progress bar."""
        with suppress(OSError):
            self._terminal.print(text, style=style)

    def show(self, episode: Episode, late_fraction: float | None) -> None:
        """Show the progress after an episode."""
        self._returns.append(episode.episode_return)
        self._successes.append(episode.succeeded)
        env_steps, now = episode.progress.env_steps, time.monotonic()
        if now < self._next and env_steps < self._total:
            return
        then, steps_then = self._marks[0]
        self._marks.append((now, env_steps))
        speed = max(env_steps - steps_then, 1) / (now - then)
        left = timedelta(seconds=round(max(self._total - env_steps, 0) / speed))
        text = f"{env_steps * self._period:,.0f} s of task time  return {fmean(self._returns):7.2f}"
        if set(self._successes) != {None}:
            text += f"  success {fmean(map(bool, self._successes)):4.0%}"
        text += f"  {speed:,.0f} env steps/s  {left} left"
        if late_fraction is not None:
            text += f"  {late_fraction:.2%} late"
        if self._terminal.is_terminal:
            self._next = now + BAR_EVERY
            with suppress(OSError):
                self._bar.update(self._task, completed=env_steps, description=text, refresh=True)
        else:
            self._next = now + LINE_EVERY
            self.print(f"{env_steps:,}/{self._total:,} env steps  {text}")

    def stop(self) -> None:
        """Stop the progress bar."""
        if self._terminal.is_terminal:
            with suppress(OSError):
                self._bar.stop()

    def close(self, summary: dict[str, Any]) -> None:
        """Print how the run ended."""
        self.stop()
        line = f"{summary['status']} after {summary['env_steps']:,} env steps"
        if summary["episodes"]:
            line += (
                f": final return {summary['final_return']:.2f}, "
                f"average {summary['average_return']:.2f}"
            )
        if "final_success" in summary:
            line += f", final success {summary['final_success']:.0%}"
        self.print(f"{line}, in {self._folder}")
        if summary.get("person_cycles"):
            self.print(f"a person chose the action in {summary['person_cycles']:,} cycles")
        if words := filter_in_words(summary):
            self.print(words)
        if "timing" in summary:
            self._show_verdict(summary)
        if summary["status"] != "finished":
            self.print(f"to continue: {self._command} resume:={quote(str(self._folder))}")

    def _show_verdict(self, summary: dict[str, Any]) -> None:
        timing = summary["timing"]
        if timing["held_dt"] is None:
            self.print(verdict_in_words(timing))
            return
        self.print(verdict_in_words(timing), "green" if timing["held_dt"] else "bold red")
        self.print(
            f"updates a cycle: {summary['update_ratio']:.3g}; "
            f"mean age of the acting policy: {summary['policy_age']:.2f} updates"
        )
