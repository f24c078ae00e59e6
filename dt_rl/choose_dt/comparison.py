"""Compare the scores of the candidate δt values: which are still close, and which to advise."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from statistics import fmean, median, variance

import numpy as np
from scipy.special import stdtrit

# These are shares of the gain, the best candidate's score minus an untrained policy's.
NEGLIGIBLE = 0.02  # a candidate that loses no more is as good as the best
SETTLED = 0.03  # no more runs are needed once no candidate can beat the advice by more
INCONCLUSIVE = 0.2  # an advice that may lose more is inconclusive
PRIOR_FREEDOM = 2  # the median variance's weight in each candidate's, in degrees of freedom
CONFIDENCE = 0.95  # one-sided
NEIGHBOUR_WEIGHT = 0.25  # of a neighbouring δt's score, if noise and difference are equal


class Comparison:
    """The mean score of each candidate, with its uncertainty. Each needs two or more scores."""

    def __init__(self, scores: Mapping[float, Sequence[float]], untrained: float) -> None:
        self.dts = sorted(scores)
        self.means = {dt: fmean(scores[dt]) for dt in self.dts}
        self._best = max(self.dts, key=self.means.__getitem__)
        self.gain = self.means[self._best] - untrained
        # Two seeds can agree by chance, so each variance is pulled toward the median one.
        typical = median(map(variance, scores.values()))
        self._freedom = {dt: len(own) - 1 + PRIOR_FREEDOM for dt, own in scores.items()}
        prior = PRIOR_FREEDOM * typical
        self._variances = {  # of the means
            dt: ((len(own) - 1) * variance(own) + prior) / self._freedom[dt] / len(own)
            for dt, own in scores.items()
        }

    def margin(self, *dts: float) -> float:
        """Return the margin of error of one candidate's mean, or of the difference of two."""
        if not (total := sum(self._variances[dt] for dt in dts)):
            return 0.0
        freedom = 1 / sum((self._variances[dt] / total) ** 2 / self._freedom[dt] for dt in dts)
        return float(stdtrit(freedom, CONFIDENCE) * np.sqrt(total))  # Welch's approximation

    @property
    def has_learned(self) -> bool:
        """Whether the best candidate clearly beats an untrained policy."""
        return self.gain > self.margin(self._best)

    @property
    def as_good(self) -> list[float]:
        """The unbroken range around the advice that is not clearly worse than the best."""
        close, at = self._close(), self.dts.index(self.advice)
        below, above = (
            takewhile(close.__contains__, side) for side in (self.dts[at::-1], self.dts[at:])
        )
        return sorted({*below, *above})

    def _close(self) -> list[float]:
        best, slack = self._best, NEGLIGIBLE * max(self.gain, 0)
        return [
            dt
            for dt in self.dts
            if self.means[best] - self.means[dt] <= max(self.margin(best, dt), slack)
        ]

    @property
    def advice(self) -> float:
        """The best δt. Of candidates that tie, it is the largest, which is the easiest to hold."""
        expected = {dt: self._smoothed_mean(dt) for dt in self._close()}
        enough = max(expected.values()) - NEGLIGIBLE / 4 * abs(self.gain)
        return max(dt for dt, score in expected.items() if score >= enough)

    def _smoothed_mean(self, dt: float) -> float:
        """Return a mean score, pulled toward its neighbours' if they differ only by noise."""
        at, own = self.dts.index(dt), self.means[dt]
        total, weight = own, 1.0
        for other in {*self.dts[max(at - 1, 0) : at + 2]} - {dt}:
            noise = self._variances[dt] + self._variances[other]
            share = 2 * NEIGHBOUR_WEIGHT * noise / (noise + (own - self.means[other]) ** 2 or 1)
            total, weight = total + share * self.means[other], weight + share
        return total / weight

    def _possible_lead(self, dt: float) -> float:
        """Return by how much a candidate may be better than the advice."""
        advice = self.advice
        return (
            0.0 if dt == advice else self.means[dt] - self.means[advice] + self.margin(dt, advice)
        )

    @property
    def possible_loss(self) -> float | None:
        """The share of the gain that the advice may lose; None if nothing was learned."""
        return max(map(self._possible_lead, self.dts)) / self.gain if self.has_learned else None

    @property
    def is_conclusive(self) -> bool:
        """Whether the runs support the advice."""
        return self.possible_loss is not None and self.possible_loss <= INCONCLUSIVE

    @property
    def undecided(self) -> list[float]:
        """The advice and the candidates that may beat it, the closest first; or [] if none may."""
        rivals = [dt for dt in self.dts if self._possible_lead(dt) > SETTLED * max(self.gain, 0)]
        rivals.sort(key=self._possible_lead, reverse=True)
        return [self.advice, *rivals] if rivals else []
