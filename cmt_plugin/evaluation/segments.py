"""Metrics that ask only whether a class is in a segment, or in a recording."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmt_plugin.evaluation.library import average_precision, segment_based
from cmt_plugin.evaluation.scorer import Metric
from cmt_plugin.evaluation.timeline import Timeline
from cmt_plugin.scores import THRESHOLD

MAX_FALSE_POSITIVE_RATE = 0.1
_ROUNDING_SECONDS = 5e-7


class SegmentScorer:
    """Scores each segment by its highest frame, and for mpAUC by their mean.

    A segment is positive if an event touches it. A negative one is left out
    if the class is unknown in any part of it.

    Arguments
    ---------
    timeline : Timeline
        The clips and their reference.
    curves : mapping
        For classes that have reference events, what ``timeline.join`` gave.
    seconds : float, optional
        The segments' length. By default each recording is one segment.
    """

    def __init__(
        self,
        timeline: Timeline,
        curves: Mapping[str, np.ndarray],
        seconds: float | None = None,
    ) -> None:
        self.edges, self.spans = timeline.edges, timeline.segments(seconds)
        onsets, offsets = self.spans.T
        onsets = onsets + _ROUNDING_SECONDS
        offsets = offsets - _ROUNDING_SECONDS
        first = timeline.edges.searchsorted(onsets) - 1
        frames = np.c_[first, timeline.edges.searchsorted(offsets)].ravel()

        def highest(values: np.ndarray) -> np.ndarray:
            """In each segment. The last may end where the values do."""
            return np.maximum.reduceat(np.r_[values, values[-1]], frames)[::2]

        self.curves, self.counted, self.segments = curves, {}, {}
        for label, curve in curves.items():
            begins, ends = timeline.events[label].T
            positive = begins.searchsorted(offsets) > ends.searchsorted(onsets)
            counts = positive | ~highest(~timeline.known_frames(label))
            self.counted[label] = counts
            self.segments[label] = highest(curve)[counts], positive[counts]

    def f1(self) -> Metric:
        """Macro F1 of the segments above the threshold."""
        f1 = {}
        for label, (scores, positive) in self.segments.items():
            f1[label] = 0.0
            if positive.any():
                decisions = (scores > THRESHOLD).astype(float)
                f1[label] = segment_based.fscore(
                    **_arguments(decisions, positive), threshold=THRESHOLD
                )[0][""]
        return Metric.mean_of(f1)

    def mpauc(self) -> Metric:
        """The mean height of the ROC up to a false positive rate of 0.1."""
        cuts = np.union1d(self.edges, self.spans.ravel())
        frames = self.edges.searchsorted(cuts[:-1], side="right") - 1
        frames = frames.clip(max=len(self.edges) - 2)
        pieces, widths = cuts.searchsorted(self.spans.ravel()), np.diff(cuts)

        def total(values: np.ndarray) -> np.ndarray:
            """Each segment's integral over time."""
            return np.add.reduceat(np.r_[values * widths, 0], pieces)[::2]

        areas = {}
        for label, (_, positive) in self._with_both_kinds().items():
            curve = self.curves[label][frames]
            is_scored = curve > -np.inf
            seconds = total(is_scored)
            means = np.divide(
                total(np.where(is_scored, curve, 0)),
                seconds,
                out=np.full_like(seconds, -np.inf),
                where=seconds > _ROUNDING_SECONDS,
            )
            # In single precision, equal scores have equal means.
            scores = means[self.counted[label]].astype(np.float32)
            areas[label] = _partial_area(scores, positive)
        return Metric.mean_of(areas)

    def average_precision(self) -> Metric:
        """How well each class's scores put its positive segments first."""
        ranked = self._with_both_kinds().items()
        return Metric.mean_of(
            {c: ranking_precision(*both) for c, both in ranked}
        )

    def _with_both_kinds(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """A ranking says nothing unless it has positives and negatives."""
        return {
            label: (scores, positive)
            for label, (scores, positive) in self.segments.items()
            if 0 < positive.sum() < len(positive)
        }


def _partial_area(scores: np.ndarray, positive: np.ndarray) -> float:
    """The library's own area varies with how NumPy happens to sort ties."""
    _, curves = segment_based.auroc(**_arguments(scores, positive))
    true, false = curves[""][:2]
    order = np.lexsort((true, false))
    widths = np.diff(np.r_[false[order], 1].clip(max=MAX_FALSE_POSITIVE_RATE))
    return float(widths @ true[order] / MAX_FALSE_POSITIVE_RATE)


def ranking_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The average precision of items' scores, of which some are positive."""
    curves = segment_based.precision_recall_curve(
        **_arguments(scores, positive)
    )
    precision, recall, thresholds, _ = curves[""]
    # No threshold finds what has no score.
    precision[thresholds == -np.inf] = 0
    return average_precision(precision, recall)


def _arguments(scores: np.ndarray, positive: np.ndarray) -> dict[str, Any]:
    """One class's segments as one clip, in sed_scores_eval's form."""
    changes = {"tps": positive.astype(int), "fps": (~positive).astype(int)}
    unused = "scores", "ground_truth", "audio_durations", "segment_length"
    return dict.fromkeys(unused) | {"deltas": {"": {"": (scores, changes)}}}
