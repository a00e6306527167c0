"""A model's precision-recall curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmt_plugin.files import write_json

CURVES_FILE = "precision_recall.json"


class Point(NamedTuple):
    """A threshold, and the events found and the false alarms above it."""

    threshold: float
    found: int
    false_alarms: int

    @property
    def precision(self) -> float:
        """As in the intersection F1."""
        return self.found / (self.found + self.false_alarms)


class PrecisionCurve(NamedTuple):
    """One class's reference events, and a point for each recall above 0."""

    events: int = 0
    points: Sequence[Point] = ()

    @classmethod
    def of(
        cls,
        events: int,
        scores: np.ndarray,
        found: np.ndarray,
        false_alarms: np.ndarray,
    ) -> "PrecisionCurve":
        """Keeps, for each number of events found, the fewest false alarms.

        Arguments
        ---------
        events : int
            The number of reference events.
        scores : numpy.ndarray
            Distinct scores, in any order.
        found, false_alarms : numpy.ndarray
            The counts while the threshold is just below each score.

        Returns
        -------
        curve : PrecisionCurve
            Each threshold is in the middle of those that give its counts.
        """
        order = np.argsort(scores)
        order = order[scores[order] > 0]
        counts = np.c_[found, false_alarms][order].round().astype(int)
        is_top = np.diff(counts, axis=0, append=-1).any(1)
        counts, tops = counts[is_top], scores[order][is_top]
        bottoms = np.r_[0, tops[:-1]]
        # Scores are single precision, in which the middle may be the top.
        middles = ((bottoms + tops) / 2).astype(np.float32)
        middles = np.where(middles < tops, middles, bottoms)
        best_first = np.lexsort((bottoms - tops, counts[:, 1], counts[:, 0]))
        _, first = np.unique(counts[best_first, 0], return_index=True)
        points = [
            Point(float(middles[k]), *counts[k].tolist())
            for k in best_first[first]
        ]
        return cls(events, [point for point in points if point.found])


def write_curves(path: Path, curves: Mapping[str, PrecisionCurve]) -> None:
    """Writes each class's number of events, and its points as columns."""
    content = {
        label: {"events": events}
        | {name: [getattr(p, name) for p in points] for name in Point._fields}
        for label, (events, points) in curves.items()
    }
    write_json(path, content)
