"""The pictures in a run folder."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dt_rl_agent.run.logs import read_rows
from dt_rl_core.files import replacing
from dt_rl_core.timing import EDGES, MAX_LATE_FRACTION, Timing

MAX_DOTS = 5000
BINS = 50


def plot_returns(folder: Path, title: str) -> None:
    """Draws each episode's return over task time."""
    pairs = ((row.time, row.episode_return) for row in read_rows(folder))
    points = np.fromiter(pairs, np.dtype((float, 2)))
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel="task time (s)", ylabel="return")
    axes.grid(alpha=0.3)
    if len(points):
        axes.plot(*points[:: len(points) // MAX_DOTS + 1].T, ".", ms=2, alpha=0.3, label="episode")
        groups = np.array_split(points, min(BINS, len(points) // 5 + 1))
        means = np.array([group.mean(axis=0) for group in groups])
        axes.plot(*means.T, lw=2, label=f"mean of {len(groups[-1])}")
        axes.legend(loc="lower right")
    save(figure, folder / "returns.png")


def plot_timing(folder: Path, timing: Timing, dt: float) -> None:
    """The share of cycles over each time. To hold δt, each curve must pass below its cross."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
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


def save(figure: Figure, path: Path) -> None:
    """Replaces a picture."""
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)
