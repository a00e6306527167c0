"""DCASE task 4's four metrics, computed by sed_scores_eval from our counts."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cmt_plugin.evaluation.counting import (
    Criteria,
    Deltas,
    Detections,
    collar_deltas,
    intersection_deltas,
)
from cmt_plugin.evaluation.timeline import Timeline
from cmt_plugin.scores import THRESHOLD, true_runs

with warnings.catch_warnings():
    # A dependency of the library's warns of this, and users can do nothing.
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    from sed_scores_eval import collar_based, intersection_based

MAX_FALSE_ALARMS_PER_HOUR = 100.0
PSDS1 = Criteria(0.7, 0.7)
PSDS2 = Criteria(0.1, 0.1, cross_trigger=0.3, cross_trigger_cost=0.5)
INTERSECTION = Criteria(0.5, 0.5)
# The library needs these names; given counts, it does not use their values.
_COUNTED = {"dtc_threshold": None, "gtc_threshold": None}
_COLLARED = {"onset_collar": None, "offset_collar": None}


class Roc(NamedTuple):
    """A staircase of true positive rates over false alarms per hour."""

    true_rate: np.ndarray
    false_rate: np.ndarray


class Metric(NamedTuple):
    """A figure overall and by class; for PSDS, with the curves behind it."""

    overall: float
    per_class: dict[str, float]
    roc: Roc | None = None
    class_rocs: dict[str, Roc] | None = None


class Scorer:
    """Scores some classes' curves against a timeline's events.

    Arguments
    ---------
    timeline : Timeline
        The clips and their reference.
    curves : mapping
        For classes that have reference events, what ``timeline.join`` gave.
    """

    def __init__(
        self, timeline: Timeline, curves: Mapping[str, np.ndarray]
    ) -> None:
        self.timeline = timeline
        self.curves = curves

    def psds(self, criteria: Criteria) -> Metric:
        """The area under the mean ROC, less its spread over the classes."""
        overall, per_class, roc, rocs = intersection_based.psds(
            **self._arguments(self._intersections(criteria)),
            **_COUNTED,
            audio_durations={"": self.timeline.duration},
            alpha_st=1,
            max_efpr=MAX_FALSE_ALARMS_PER_HOUR,
        )
        class_rocs = {c: Roc(*r[:2]) for c, r in self._by_name(rocs).items()}
        return Metric(
            float(overall), self._floats(per_class), Roc(*roc), class_rocs
        )

    def intersection_f1(self) -> Metric:
        """Macro F1 where an event and its detections must overlap by half."""
        arguments = self._arguments(self._intersections(INTERSECTION))
        f1, *_ = intersection_based.fscore(
            **arguments, **_COUNTED, threshold=THRESHOLD
        )
        return Metric(float(f1["macro_average"]), self._floats(f1))

    def best_thresholds(self) -> dict[str, float]:
        """For each class, where its intersection F1 is highest."""
        arguments = self._arguments(self._intersections(INTERSECTION))
        _, _, _, thresholds, _ = intersection_based.best_fscore(
            **arguments, **_COUNTED
        )
        return self._floats(thresholds)

    def collar_f1(self) -> Metric:
        """Macro F1 where onsets and offsets must be close."""
        deltas = [
            collar_deltas(
                self.timeline.edges[true_runs(curve > THRESHOLD)],
                self.timeline.events[label],
            )
            for label, curve in self.curves.items()
        ]
        f1, *_ = collar_based.fscore(
            **self._arguments(deltas), **_COLLARED, threshold=THRESHOLD
        )
        return Metric(float(f1["macro_average"]), self._floats(f1))

    def _intersections(self, criteria: Criteria) -> list[Deltas]:
        return [
            intersection_deltas(
                Detections.of(curve), self.timeline, c, criteria
            )
            for c, curve in self.curves.items()
        ]

    def _arguments(self, deltas: list[Deltas]) -> dict[str, Any]:
        """The timeline as one clip. Numbers keep users' names out of keys."""
        events = [
            (onset, offset, str(number))
            for number, label in enumerate(self.curves)
            for onset, offset in self.timeline.events[label].tolist()
        ]
        by_class = {str(number): counts for number, counts in enumerate(deltas)}
        return {
            "scores": None,
            "ground_truth": {"": events},
            "deltas": {"": by_class},
        }

    def _by_name(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {c: values[str(number)] for number, c in enumerate(self.curves)}

    def _floats(self, values: Mapping[str, Any]) -> dict[str, float]:
        return {c: float(value) for c, value in self._by_name(values).items()}
