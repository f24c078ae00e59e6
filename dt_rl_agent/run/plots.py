"""Draw the plots in a run folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from dt_rl_agent.run.logs import read_rows
from dt_rl_core.files import replacing
from dt_rl_core.timing import EDGES, MAX_LATE_FRACTION, Timing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEW, MAX_DOTS = 300, 5000  # episodes
BINS = 50


def plot_returns(folder: Path, title: str) -> None:
    """Write returns.png: each episode's return over task time, and below it any success rate."""
    triples = ((row.time, row.episode_return, row.success) for row in read_rows(folder))
    points = np.fromiter(triples, np.dtype((float, 3)))
    successes = points[np.isfinite(points[:, 2])][:, ::2]
    figure = new_figure(7, 5.2 if len(successes) else 3.6)
    heights = [2, 1] if len(successes) else [1]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    panels[0].set(title=title, ylabel="return")
    panels[-1].set(xlabel="task time (s)")
    _draw_episodes(panels[0], points[:, :2])
    if len(successes):
        panels[1].set(ylabel="success", ylim=(-0.08, 1.08))
        _draw_episodes(panels[1], successes)
    if len(points):
        panels[0].legend(loc="best" if len(points) < FEW else "lower right")
    save(figure, folder / "returns.png")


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


def plot_timing(folder: Path, timing: Timing, dt: float) -> None:
    """Write timing.png: the share of cycles whose latency or period error exceeds each time.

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
    save(figure, folder / "timing.png")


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
