"""Metrics of events, computed by sed_scores_eval from our counts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cmt_plugin.evaluation.counting import (
    Deltas,
    Detections,
    collar_deltas,
    intersection_deltas,
)
from cmt_plugin.evaluation.library import (
    average_precision,
    collar_based,
    intersection_based,
)
from cmt_plugin.evaluation.precision import PrecisionCurve
from cmt_plugin.evaluation.settings import (
    INTERSECTION,
    PSDS1 as PSDS1,
    PSDS2 as PSDS2,
    STANDARD,
    Collars,
    Criteria,
)
from cmt_plugin.evaluation.timeline import Timeline
from cmt_plugin.scores import THRESHOLD, true_runs

SECONDS_PER_HOUR = 3600
# The library needs these names; given counts, it does not use their values.
_COUNTED = {"dtc_threshold": None, "gtc_threshold": None}
_COLLARED = {"onset_collar": None, "offset_collar": None}


class Roc(NamedTuple):
    """A staircase of true positive rates over false alarms per hour."""

    true_rate: np.ndarray
    false_rate: np.ndarray


class Metric(NamedTuple):
    """A figure overall and by class, with any curves behind it.

    Arguments
    ---------
    overall : float
        For all classes.
    per_class : dict
        For each class that has one.
    roc : Roc, optional
        The curve whose area is a PSDS.
    class_rocs : dict, optional
        The same for each class.
    precision_curves : dict, optional
        For the average precision, each class's ``PrecisionCurve``.
    """

    overall: float
    per_class: dict[str, float]
    roc: Roc | None = None
    class_rocs: dict[str, Roc] | None = None
    precision_curves: dict[str, PrecisionCurve] | None = None

    @classmethod
    def mean_of(cls, per_class: Mapping[str, Any]) -> "Metric":
        """The figure whose overall value is the mean; of no class, NaN."""
        values = {label: float(value) for label, value in per_class.items()}
        return cls(sum(values.values()) / (len(values) or np.nan), values)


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
            **self._arguments(self._intersections(criteria, as_rates=True)),
            **_COUNTED,
            audio_durations={"": self.timeline.duration},
            alpha_st=criteria.alpha_st,
            max_efpr=criteria.max_efpr,
        )
        class_rocs = {c: Roc(*r[:2]) for c, r in self._by_name(rocs).items()}
        return Metric(
            float(overall), self._floats(per_class), Roc(*roc), class_rocs
        )

    def intersection_f1(self) -> Metric:
        """Macro F1 where an event and its detections must overlap by half."""
        return Metric.mean_of(self._at_threshold[0])

    def precision(self) -> Metric:
        """The precision behind the intersection F1; 1 if nothing counts."""
        return Metric.mean_of(self._at_threshold[1])

    def recall(self) -> Metric:
        """The recall behind the intersection F1."""
        return Metric.mean_of(self._at_threshold[2])

    def events(self) -> Metric:
        """The number of reference events; overall, their sum."""
        counts: dict[str, float] = {
            label: len(self.timeline.events[label]) for label in self.curves
        }
        return Metric(sum(counts.values()), counts)

    def false_alarms_per_hour(self) -> Metric:
        """Those behind the intersection F1; overall, the classes' sum."""
        hours = self.timeline.duration / SECONDS_PER_HOUR
        rates = {
            c: float(counts["fps"] / (hours * self.timeline.known_share(c)))
            for c, counts in self._at_threshold[3].items()
        }
        return Metric(sum(rates.values()), rates)

    def average_precision(self) -> Metric:
        """The area under the intersection F1's precision-recall curve."""
        areas, curves = {}, {}
        points = intersection_based.precision_recall_curve(
            **self._half_overlaps
        )
        for label, curve in self._by_name(points).items():
            precision, recall, scores, counts = curve
            areas[label] = average_precision(precision, recall)
            curves[label] = PrecisionCurve.of(
                counts["n_ref"], scores, counts["tps"], counts["fps"]
            )
        return Metric.mean_of(areas)._replace(precision_curves=curves)

    def best_thresholds(self) -> dict[str, float]:
        """For each class, where its intersection F1 is highest."""
        _, _, _, thresholds, _ = intersection_based.best_fscore(
            **self._half_overlaps
        )
        return self._floats(thresholds)

    def collar_f1(self, collars: Collars = STANDARD.collars) -> Metric:
        """Macro F1 where onsets and offsets must be close."""
        deltas = [
            collar_deltas(
                self.timeline.edges[true_runs(curve > THRESHOLD)],
                self.timeline.events[label],
                collars,
            )
            for label, curve in self.curves.items()
        ]
        f1, *_ = collar_based.fscore(
            **self._arguments(deltas), **_COLLARED, threshold=THRESHOLD
        )
        return Metric(float(f1["macro_average"]), self._floats(f1))

    @cached_property
    def _half_overlaps(self) -> dict[str, Any]:
        return self._arguments(self._intersections(INTERSECTION)) | _COUNTED

    @cached_property
    def _at_threshold(self) -> list[dict[str, Any]]:
        """Each class's F1, precision, recall and counts."""
        figures = intersection_based.fscore(
            **self._half_overlaps, threshold=THRESHOLD
        )
        return [self._by_name(values) for values in figures]

    def _intersections(
        self, criteria: Criteria, as_rates: bool = False
    ) -> list[Deltas]:
        # The library divides by one duration, and classes may each have less.
        return [
            intersection_deltas(
                Detections.of(curve),
                self.timeline,
                label,
                criteria,
                1 / self.timeline.known_share(label) if as_rates else 1.0,
            )
            for label, curve in self.curves.items()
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
