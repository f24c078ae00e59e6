"""`dt-rl report RUN`: the page of a single run, which may still be going on."""

import csv
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dt_rl.evaluate import evaluate, in_words
from dt_rl.studies.page import write_page
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_agent.run.display import filter_in_words, title
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.motion import EVENTS_FILE, MOTION_FILE
from dt_rl_agent.run.plots import returns_figure, timing_figure
from dt_rl_agent.run.real_time import read_record
from dt_rl_agent.run.summary import read_summary
from dt_rl_core import plugins
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import EvaluationSettings, ReportSettings
from dt_rl_core.settings.dt_rules import values_in_force
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.stored import read_stored
from dt_rl_core.timing import verdict_in_words
from dt_rl_env.loading import is_own_env

EPISODES = 20  # on which the latest checkpoint is scored
MAX_EVENTS = 200  # the latest ones are listed


def report_run(folder: Path, options: ReportSettings, stop: Stop) -> str:
    """Write the run's page, and return a one-line summary."""
    settings, summary, rows = read_stored(folder), read_summary(folder), list(read_rows(folder))
    played = f"{len(rows):,} episodes and {rows[-1].time if rows else 0:,.0f} s of task time"
    state = f"{summary.get('status', 'still going on, or killed,')} after {played}"
    state += f": {summary['reason']}" if summary.get("reason") else ""
    score, point = _latest_score(folder, settings, options, stop)
    record = read_record(folder)
    verdict = summary.get("timing") or (record and record.timing.verdict(settings.dt))
    events, in_force = _events(folder), values_in_force(settings)
    page = write_page(
        folder,
        "run.html.jinja",
        name=folder.resolve().name,
        title=title(settings),
        mode=settings.mode + f", robot {settings.robot}" * (settings.robot != "simulated"),
        state=state,
        failed=summary.get("status") == "failed",
        score=score,
        returns=_inline(returns_figure(folder, settings, point)),
        verdict=verdict and verdict_in_words(verdict).splitlines(),
        held=verdict and verdict["held_dt"],
        timing=record
        and record.timing.cycles
        and _inline(timing_figure(record.timing, settings.dt)),
        interventions=_interventions(summary, events),
        events=events[-MAX_EVENTS:],
        motion=(folder / MOTION_FILE).is_file()
        and b64encode((folder / MOTION_FILE).read_bytes()).decode(),
        settings={
            name: as_text(in_force[name])
            for name in settings.in_mode(settings.mode)
            if in_force[name] not in ("", None, ())
        },
    )
    return f"{state}; see {page}"


def _latest_score(
    folder: Path, settings: Settings, options: ReportSettings, stop: Stop
) -> tuple[str, tuple[float, float] | None]:
    """Score the checkpoint in simulation. Return a sentence, and the time and return if any."""
    try:
        plugins.require_consent("task", settings.task, options.task, folder)
        if settings.mode == "realtime" and is_own_env(settings.task):
            raise InputError("the task may drive a robot; `dt-rl evaluate` scores it")
        seconds = load_checkpoint(folder).progress.env_steps * (settings.env_period or 0)
        result = evaluate(folder, EvaluationSettings(task=options.task, episodes=EPISODES), stop)
    except (InputError, RunError) as error:
        return f"The policy is not scored here: {error}.", None
    if not result:
        return "The scoring of the policy was interrupted.", None
    words = f"The policy as of {seconds:,.0f} s, in simulation: {in_words(result)}."
    return words, (seconds, result["mean_return"])


def _events(folder: Path) -> list[dict[str, str]]:
    if not (folder / EVENTS_FILE).is_file():
        return []
    with (folder / EVENTS_FILE).open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return [row for row in csv.DictReader(file) if row.get("utc") and row.get("cause")]


def _interventions(summary: dict[str, Any], events: list[dict[str, str]]) -> list[str]:
    kinds = [event.get("event") for event in events]
    lines = [", ".join(f"{kind}s: {kinds.count(kind)}" for kind in ("fault", "pause", "discard"))]
    for who in ("teacher", "person"):
        if cycles := summary.get(f"{who}_cycles"):
            lines.append(f"a {who} chose the action in {cycles:,} cycles")
    return [*lines, *filter(None, [filter_in_words(summary)])]


def _inline(figure: Figure) -> str:
    figure.savefig(picture := BytesIO(), format="png", dpi=130)
    return b64encode(picture.getvalue()).decode()
