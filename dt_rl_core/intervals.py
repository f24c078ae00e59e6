"""95% confidence intervals, for a mean and for a success rate."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, stdev

Z = NormalDist().inv_cdf(0.975)


def standard_error(values: Sequence[float]) -> float:
    """Return the standard error of the mean of two or more values."""
    return stdev(values) / sqrt(len(values))


def mean_margin(values: Sequence[float]) -> float:
    """Return half the width of the mean's interval, from Student's t."""
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(len(values) - 1, 0.975)) * standard_error(values)


def rate_interval(successes: int, count: int) -> list[float]:
    """Return Wilson's score interval, which stays accurate at rates near 0 and 1."""
    middle = (successes + Z**2 / 2) / (count + Z**2)
    margin = Z * sqrt(successes * (count - successes) / count + Z**2 / 4) / (count + Z**2)
    return [max(0.0, middle - margin), min(1.0, middle + margin)]


def success_in_words(successes: int, count: int) -> str:
    """Describe a success rate with its interval."""
    low, high = rate_interval(successes, count)
    return (
        f"{successes / count:.0%} reached the goal "
        f"({successes} of {count}; 95% interval {low:.0%} to {high:.0%})"
    )
