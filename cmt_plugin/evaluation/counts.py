"""Counts at every threshold, and sed_scores_eval's figures for them."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.settings import Criteria
from cmt_plugin.scores import THRESHOLD

with warnings.catch_warnings():
    # A dependency of the library's warns of this, and users can do nothing.
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    from sed_scores_eval import intersection_based
    from sed_scores_eval.base_modules import precision_recall, statistics

MAX_FALSE_POSITIVE_RATE = 0.1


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
        """At the usual threshold."""
        return precision_recall.fscore_from_precision_recall(
            self.precision(), self.recall()
        )

    def totals(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Rising scores, and the "tps" and "fps" from each one up."""
        scores, totals = (
            statistics.accumulated_intermediate_statistics_from_deltas(
                _deltas({"": self})
            )[""]
        )
        return scores, totals | {"n_ref": self.n_true}

    def best_threshold(self) -> float:
        """Where the F1 is highest, which may be at either infinity."""
        return precision_recall.best_fscore_from_intermediate_statistics(
            self.totals()
        )[3]

    def average_precision(self) -> float:
        """The area under the precision-recall curve."""
        # No threshold finds what has no score.
        scored = self._replace(found=self.found * (self.scores > -np.inf))
        return precision_recall.average_precision_from_intermediate_statistics(
            scored.totals()
        )[0]

    def interpolated_average_precision(self) -> float:
        """The same, where each recall has the best precision at or above it.

        At high thresholds detections are too short to fit their events, which
        would halve the plain area of a faultless detector.
        """
        _, totals = self.totals()
        order = np.argsort(-totals["tps"])
        found, false = totals["tps"][order], totals["fps"][order]
        best = np.maximum.accumulate(found / np.maximum(found + false, 1))
        return float(-np.diff(found, append=0) @ best / self.n_true)

    def partial_auc(self) -> float:
        """The mean height of items' ROC, up to a false positive rate of 0.1."""
        # The library's own area varies with how NumPy happens to sort ties.
        _, totals = self.totals()
        true = totals["tps"][::-1] / self.n_true
        false = np.r_[totals["fps"][::-1] / self.false.sum(), 1]
        widths = np.diff(false.clip(max=MAX_FALSE_POSITIVE_RATE))
        return widths @ true / MAX_FALSE_POSITIVE_RATE


def psds(
    counts: Mapping[str, Counts], timeline: Timeline, criteria: Criteria
) -> tuple[float, dict[str, float], tuple, dict[str, tuple]]:
    """The PSDS and each class's, and the curves whose areas they are."""
    events = [(*e, c) for c in counts for e in timeline.events[c].tolist()]
    # The timeline is one clip. Given counts, the library needs no thresholds.
    return intersection_based.psds(
        scores=None,
        ground_truth={"": events},
        audio_durations={"": timeline.duration},
        deltas=_deltas(counts),
        dtc_threshold=None,
        gtc_threshold=None,
        alpha_st=criteria.alpha_st,
        max_efpr=criteria.max_efpr,
    )


def _deltas(counts: Mapping[str, Counts]) -> dict[str, dict]:
    """Classes' counts as those of one clip, in the library's form."""
    by_class = {
        label: (scores, {"tps": found, "fps": false})
        for label, (_, scores, found, false) in counts.items()
    }
    return {"": by_class}
