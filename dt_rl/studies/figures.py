"""A report's figures: learning curves, and the return against each numeric axis."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dt_rl.studies.results import ConditionResult, bin_times, estimate, mean_curve, smoothed
from dt_rl.studies.runs import DETERMINISTIC, MEASURES
from dt_rl.studies.study import label
from dt_rl_core.settings.fields import as_text

MAX_LINES = 12  # the most lines in a panel, and the most panels in a figure
COLOURS = (  # from Paul Tol's bright and muted schemes, made for readers with colour blindness
    *("#4477AA", "#EE6677", "#228833", "#CCBB44", "#AA3377", "#66CCEE"),
    *("#332288", "#999933", "#882255", "#44AA99", "#000000", "#BBBBBB"),
)
MARKERS = "os^Dv<>PXph*"

Lines = dict[str, list[ConditionResult]]


class Drawing(NamedTuple):
    """One figure of a report."""

    name: str
    caption: str
    figure: Figure


def drawings(conditions: list[ConditionResult]) -> Iterator[Drawing]:
    """Yield every figure for which the results have data."""
    numeric = [
        axis
        for axis in conditions[0].point
        if all(type(condition.point[axis]) in (int, float) for condition in conditions)
        and len({condition.point[axis] for condition in conditions}) > 1
    ]
    if any(condition.finished for condition in conditions):
        for axis in dict.fromkeys(["dt", *numeric]):
            yield _against(axis, conditions)
    yield _curves(conditions)


def _against(axis: str, conditions: list[ConditionResult]) -> Drawing:
    lines, note = _lines(conditions, axis)
    values = sorted({condition.settings[axis] for condition in conditions})
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    is_scored = any(
        DETERMINISTIC in run.measures for condition in conditions for run in condition.runs
    )
    measures = [*MEASURES, *[DETERMINISTIC] * is_scored]
    for axes, measure in zip(figure.subplots(1, len(measures)), measures, strict=True):
        place = _number_line(axes, axis, values)
        for index, (name, members) in enumerate(lines.items()):
            ordered = sorted(members, key=lambda condition: condition.settings[axis])
            mean, _, low, high = np.array(
                [estimate(condition, measure) for condition in ordered], float
            ).T
            axes.errorbar(
                [place(condition.settings[axis]) for condition in ordered],
                mean,
                np.abs([mean - low, high - mean]),
                color=COLOURS[index],
                marker=MARKERS[index],
                capsize=3,
                alpha=0.85,
                label=f" {name}",
            )
        axes.set_ylabel(measure.replace("_", " ") + ", exploring" * (measure in MEASURES))
        axes.grid(alpha=0.3)
    _legend(figure)
    caption = f"Return against {axis}: means of the finished runs, with 95% intervals."
    return Drawing(f"against_{axis}", caption + note, figure)


def _number_line(axes: Axes, axis: str, values: list[float]) -> Callable[[float], float]:
    """Set up the x axis, and return the function that maps a value to its x position.

    Values of γ and λ crowd toward 1, so they are spaced evenly.
    """
    evenly = axis in ("gamma", "gae_lambda")
    scale = 1000 if axis == "dt" else 1
    if not evenly and 0 < 4 * values[0] <= values[-1]:
        axes.set_xscale("log")
    places = {value: index if evenly else scale * value for index, value in enumerate(values)}
    ticks = values[:: ceil(len(values) / MAX_LINES)]
    names = [as_text(scale * value) for value in ticks]
    axes.set_xticks([places[value] for value in ticks], names, rotation=45 * (len(ticks) > 6))
    axes.set_xticks([], minor=True)
    axes.set_xlabel("δt (ms)" if axis == "dt" else axis)
    return places.__getitem__


def _curves(conditions: list[ConditionResult]) -> Drawing:
    lines, note = _lines(conditions, "dt")
    every = sorted({condition.settings["dt"] for condition in conditions})
    shown = every[:: ceil(len(every) / MAX_LINES)]
    if shown != every:
        note += f" Only {len(shown)} of the {len(every)} values of δt are drawn."
    columns = min(len(shown), 3)
    rows = ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 0.4 + 3 * rows), layout="constrained")
    for number, dt in enumerate(shown):
        axes = figure.add_subplot(rows, columns, number + 1, sharey=next(iter(figure.axes), None))
        axes.set(title=f"δt {1000 * dt:g} ms", xlabel="task time (s)")
        axes.set_ylabel("" if number % columns else "return")
        axes.grid(alpha=0.3)
        for colour, (name, members) in zip(COLOURS, lines.items(), strict=False):
            for condition in members:
                if condition.settings["dt"] == dt:
                    _draw_curve(axes, condition, color=colour, label=f" {name}")
    _legend(figure)
    caption = (
        "Smoothed exploring return over task time: means of the finished runs, shaded by one "
        "standard error. A dashed line has no finished run, and shows the others as far as "
        "they got."
    )
    return Drawing("curves", caption + note, figure)


def _draw_curve(axes: Axes, condition: ConditionResult, color: str, label: str) -> None:
    mean, error = mean_curve([smoothed(run.curve) for run in condition.finished or condition.runs])
    times = bin_times(condition)
    style: dict[str, Any] = {"linestyle": "-" if condition.finished else "--"}
    if np.isfinite(mean).sum() == 1:
        style["marker"] = "."
    axes.plot(times, mean, color=color, label=label, **style)
    axes.fill_between(times, mean - error, mean + error, color=color, alpha=0.2, lw=0)


def _lines(conditions: list[ConditionResult], along: str) -> tuple[Lines, str]:
    """Group conditions that differ only in `along` into lines, and return a caption note too.

    If there are more than MAX_LINES lines, only the best are kept.
    """
    lines: Lines = defaultdict(list)
    for condition in conditions:
        lines[label({axis: v for axis, v in condition.point.items() if axis != along})].append(
            condition
        )
    if len(lines) <= MAX_LINES:
        return lines, ""

    def score(name: str) -> float:
        returns = [
            run.measures[MEASURES[0]] for condition in lines[name] for run in condition.finished
        ]
        return float(np.mean(returns)) if returns else -np.inf

    best = sorted(lines, key=score, reverse=True)[:MAX_LINES]
    note = f" Of {len(lines)} lines, the {MAX_LINES} with the best average return are drawn."
    return {name: lines[name] for name in best}, note


def _legend(figure: Figure) -> None:
    """Add one legend for all panels.

    The labels start with a space, since matplotlib hides a label that starts with an underscore.
    """
    handles = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(handles) > 1:
        columns = max(1, min(len(handles), 100 // (8 + max(map(len, handles)))))
        figure.set_figheight(figure.get_figheight() + 0.25 * ceil(len(handles) / columns))
        legend = figure.legend(
            handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
