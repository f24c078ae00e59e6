"""Means over seeds, with their uncertainty. A run is one sample; its episodes are not."""

from typing import NamedTuple

import numpy as np

from dt_rl.studies.results import ConditionResult

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """None where there are too few runs to say."""

    mean: float | None = None
    se: float | None = None  # the standard error
    low: float | None = None  # with `high`, the 95% percentile bootstrap interval
    high: float | None = None


def estimate(condition: ConditionResult, measure: str) -> Estimate:
    """Over the finished runs. The same runs always give the same figures."""
    values = np.array([run.measures[measure] for run in condition.finished])
    if len(values) < 2:
        return Estimate(*values.tolist())
    random, means = np.random.default_rng(0), np.zeros(RESAMPLES)
    for _ in values:  # a draw at a time keeps the memory the same for any number of seeds
        means += random.choice(values, RESAMPLES) / len(values)
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return Estimate(float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5), low, high)


def mean_curve(curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and its standard error at each time, over the runs that have got there."""
    known = np.ma.masked_invalid(curves)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))
    return known.mean(axis=0).filled(np.nan), error.filled(np.nan)


def in_words(value: Estimate) -> str:
    if value.mean is None:
        return ""
    digits = 0 if abs(value.mean) >= 1000 else 2 if abs(value.mean) >= 0.1 else 5
    interval = (
        f" ({value.low:.{digits}f} to {value.high:.{digits}f})" if value.se is not None else ""
    )
    return f"{value.mean:.{digits}f}{interval}"
