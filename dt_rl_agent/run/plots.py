"""Draw the plots in a run folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from dt_rl_agent.run.display import title
from dt_rl_agent.run.evaluations import read_evaluations
from dt_rl_agent.run.logs import read_rows
from dt_rl_core.files import replacing
from dt_rl_core.settings.stages import Settings
from dt_rl_core.timing import EDGES, MAX_LATE_FRACTION, Timing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEW, MAX_DOTS = 300, 5000  # episodes
BINS = 50


def returns_figure(
    folder: Path, settings: Settings, latest: tuple[float, float] | None = None
) -> "Figure":
    """Draw each episode's return over task time, and below it any success rate.

    The teacher's phase and the evaluations are marked. `latest` is a further time and score.
    """
    triples = ((row.time, row.episode_return, row.success) for row in read_rows(folder))
    points = np.fromiter(triples, np.dtype((float, 3)))
    successes = points[np.isfinite(points[:, 2])][:, ::2]
    figure = new_figure(7, 5.2 if len(successes) else 3.6)
    heights = [2, 1] if len(successes) else [1]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    panels[0].set(title=title(settings), ylabel="return")
    panels[-1].set(xlabel="task time (s)")
    _draw_episodes(panels[0], points[:, :2])
    if len(successes):
        panels[1].set(ylabel="success", ylim=(-0.08, 1.08))
        _draw_episodes(panels[1], successes)
    values = settings.model_dump()
    if len(points) and values.get("teacher"):
        until = min(values["warmup_time"], points[-1, 0])
        for panel in panels:
            panel.axvspan(0, until, color="0.5", alpha=0.15, lw=0, label="teacher")
    scores = [
        (steps * (settings.env_period or 0), mean) for steps, mean in read_evaluations(folder)
    ]
    if scores:
        panels[0].plot(*zip(*scores, strict=True), "D-", color="C2", ms=5, label="evaluation")
    if latest:
        panels[0].plot(*latest, "*", color="C3", ms=14, label="policy now, deterministic")
    if len(points):
        panels[0].legend(loc="best" if len(points) < FEW else "lower right", fontsize=8)
    return figure


def _draw_episodes(axes: "Axes", points: np.ndarray) -> None:
    """Draw a dot for each (time, value) pair, and a moving mean through the dots."""
    axes.grid(alpha=0.3)
    few = len(points) < FEW
    dots = points[:: len(points) // MAX_DOTS + 1].T
    axes.plot(*dots, ".", ms=8 if few else 2, alpha=0.6 if few else 0.3, label="episode")
    if (span := max(len(points) // BINS, min(len(points) // 4, 10))) > 1:
        sums = np.cumsum(np.vstack([[0, 0], points]), axis=0)
        means = (sums[span:] - sums[:-span]) / span
        axes.plot(*means[:: len(means) // MAX_DOTS + 1].T, lw=2, label=f"mean of {span}")
    axes.set_xlim(left=0)


def timing_figure(timing: Timing, dt: float) -> "Figure":
    """Draw the share of cycles whose latency or period error exceeds each time.

    For δt to be held, each curve must pass below the cross that marks its limit.
    """
    figure = new_figure(7, 3.6)
    axes = figure.subplots()
    verdict = "held" if timing.held(dt) else "NOT held"
    axes.set(xscale="log", yscale="log", xlabel="time (ms)", ylabel="share of cycles above")
    axes.set_title(f"δt {1000 * dt:g} ms {verdict}: {timing.late_fraction:.2%} of cycles late")
    axes.grid(alpha=0.3)
    curves = (("action latency", timing.latency, dt), ("period error", timing.period_error, dt / 2))
    for index, (label, times, limit) in enumerate(curves):
        above = 1 - np.cumsum(times.counts) / max(sum(times.counts), 1)
        shown = (above > 0) & (above < 1)
        axes.plot(1000 * EDGES[shown], above[shown], color=f"C{index}", label=label)
        axes.plot(1000 * limit, MAX_LATE_FRACTION, "X", color=f"C{index}", label="its limit")
    axes.legend(loc="lower left")
    return figure


def new_figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> "Figure":
    """Create a figure with a size in inches.

    matplotlib is imported here, so that it does not delay the start of a run.
    """
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout=layout)


def save(figure: "Figure", path: Path) -> None:
    """Save a figure as a PNG file, replacing any old one atomically."""
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)
