"""Counts at every threshold, and the figures that follow from them.

Tests hold them equal to sed_scores_eval's. That library is not used here, since
importing it takes longer than scoring most test sets.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cmt_plugin.scores import THRESHOLD

SECONDS_PER_HOUR = 3600
MAX_FALSE_POSITIVE_RATE = 0.1


class Roc(NamedTuple):
    """A staircase of true positive rates, over rising false alarms an hour."""

    true_rates: np.ndarray
    false_rates: np.ndarray

    @classmethod
    def up_to(cls, limit: float, true: np.ndarray, false: np.ndarray) -> "Roc":
        """One whose last step runs on to a limit."""
        return cls(np.r_[true, true[-1]], np.r_[false, limit])

    def area(self) -> float:
        """Its mean height."""
        steps = self.true_rates[:-1] * np.diff(self.false_rates)
        return float(sum(steps) / self.false_rates[-1])


class Counts(NamedTuple):
    """What one class's detections find, as the threshold falls.

    Arguments
    ---------
    n_true : int
        How many events, segments or clips there are to find.
    scores : numpy.ndarray
        The scores below which the counts change, in any order.
    found, false : numpy.ndarray
        The changes there, to those found and to the false alarms.

    Example
    -------
    >>> counts = Counts.of_items(np.r_[0.9, 0.7, 0.2], np.r_[True, False, True])
    >>> counts.at(0.8), counts.precision(), counts.recall()
    ((1, 0), 0.5, 0.5)
    """

    n_true: int
    scores: np.ndarray
    found: np.ndarray
    false: np.ndarray

    @classmethod
    def of_items(cls, scores: np.ndarray, positive: np.ndarray) -> "Counts":
        """For segments or clips, each of which is positive or negative."""
        return cls(int(positive.sum()), scores, 1 * positive, 1 * ~positive)

    def at(self, threshold: float = THRESHOLD) -> tuple[float, float]:
        """Those found, and the false alarms, above a threshold."""
        above = self.scores > threshold
        return self.found[above].sum().item(), self.false[above].sum().item()

    def precision(self) -> float:
        """At the usual threshold; 1 if nothing counts."""
        found, false = self.at()
        return found / (found + false) if found + false else 1.0

    def recall(self) -> float:
        """At the usual threshold; 0 if there is nothing to find."""
        return self.at()[0] / max(self.n_true, 1)

    def f1(self) -> float:
        """At the usual threshold, rounded as sed_scores_eval's is."""
        return float(_harmonic_mean(self.precision(), self.recall()))

    def f1_at(self, threshold: float = THRESHOLD) -> float:
        """At any threshold, straight from the counts."""
        found, false = self.at(threshold)
        return 2 * found / (found + false + self.n_true)

    def totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scores that rise to infinity, and both counts from each one up."""
        scores, places = np.unique(self.scores, return_inverse=True)
        found, false = (
            np.append(np.bincount(places, changes)[::-1].cumsum()[::-1], 0)
            for changes in (self.found, self.false)
        )
        return np.append(scores.astype(float), np.inf), found, false

    def best_threshold(self) -> float:
        """The highest at which the F1 is best, which may be infinite."""
        scores, found, false = self.totals()
        precisions = found / np.maximum(found + false, 1)
        f1s = _harmonic_mean(precisions, found / self.n_true)
        best = np.flatnonzero(f1s == f1s.max())[-1]
        return (scores[best - 1] + scores[best]) / 2 if best else -np.inf

    def average_precision(self) -> float:
        """The area under the best precision at each recall."""
        # No threshold finds what has no score.
        scored = self._replace(found=self.found * (self.scores > -np.inf))
        _, found, false = scored.totals()
        order = np.lexsort((false, found))
        found, first = np.unique(found[order], return_index=True)
        precisions = found[1:] / (found + false[order][first])[1:]
        return float(np.sum(precisions * np.diff(found / self.n_true)))

    def interpolated_average_precision(self) -> float:
        """The same, where each recall has the best precision at or above it.

        At high thresholds detections are too short to fit their events, which
        would halve the plain area of a faultless detector.
        """
        _, found, false = self.totals()
        order = np.argsort(-found)
        found, false = found[order], false[order]
        best = np.maximum.accumulate(found / np.maximum(found + false, 1))
        return float(-np.diff(found, append=0) @ best / self.n_true)

    def partial_auc(self) -> float:
        """The mean height of items' ROC, up to a false positive rate of 0.1."""
        _, found, false = self.totals()
        true_rates = found[::-1] / self.n_true
        false_rates = np.r_[false[::-1] / self.false.sum(), 1]
        widths = np.diff(false_rates.clip(max=MAX_FALSE_POSITIVE_RATE))
        return float(widths @ true_rates / MAX_FALSE_POSITIVE_RATE)

    def roc(self, seconds: float, most_per_hour: float) -> Roc:
        """The best recall within each rate of false alarms, up to a limit."""
        _, found, false = self.totals()
        rates = false / seconds * SECONDS_PER_HOUR
        order = np.lexsort((-found, rates))
        order = order[rates[order] <= most_per_hour]
        best = np.maximum.accumulate(found[order])
        best, steps = np.unique(best / self.n_true, return_index=True)
        return Roc.up_to(most_per_hour, best, rates[order][steps])


def psds(rocs: Collection[Roc], alpha_st: float) -> tuple[float, Roc]:
    """The area under the classes' mean ROC less its spread, and that curve."""
    steps = np.unique(np.concatenate([false[:-1] for _, false in rocs]))
    heights = [
        np.r_[0, true][false.searchsorted(steps, side="right")]
        for true, false in rocs
    ]
    effective = np.mean(heights, axis=0) - alpha_st * np.std(heights, axis=0)
    limit = max(false[-1] for _, false in rocs)
    overall = Roc.up_to(limit, np.maximum(effective, 0), steps)
    return overall.area(), overall


def _harmonic_mean(
    precision: np.ndarray | float, recall: np.ndarray | float
) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-15)
