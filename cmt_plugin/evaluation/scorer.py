"""Each metric of a test set, from its classes' counts."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cmt_plugin.evaluation.counts import Counts, psds
from cmt_plugin.evaluation.event_matching import (
    by_collar,
    by_overlap,
    one_to_one,
)
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.precision import PrecisionCurve
from cmt_plugin.evaluation.segments import Segments
from cmt_plugin.evaluation.settings import (
    INTERSECTION,
    STANDARD,
    Criteria,
    ScoringSettings,
)

SECONDS_PER_HOUR = 3600
ByClass = Iterable[tuple[str, Counts]]


class Metric(NamedTuple):
    """A figure overall and by class, with any curves behind it.

    Arguments
    ---------
    overall : float
        For all classes.
    per_class : dict
        For each class that has one.
    roc : tuple, optional
        The staircase whose area is a PSDS: true positive rates, and false
        alarms per hour.
    class_rocs : dict, optional
        The same for each class.
    precision_curves : dict, optional
        For the average precision, each class's ``PrecisionCurve``.
    """

    overall: float
    per_class: dict[str, float]
    roc: tuple | None = None
    class_rocs: dict[str, tuple] | None = None
    precision_curves: dict[str, PrecisionCurve] | None = None

    @classmethod
    def mean_of(cls, figure: Callable, counts: ByClass) -> "Metric":
        """A figure of each class's counts, and the mean; of no class, NaN."""
        values = {label: float(figure(each)) for label, each in counts}
        return cls(sum(values.values()) / (len(values) or np.nan), values)

    @classmethod
    def of_ranking(cls, figure: Callable, counts: ByClass) -> "Metric":
        """The same, for the classes with both positive and negative items."""
        mixed = ((c, n) for c, n in counts if 0 < n.n_true < len(n.scores))
        return cls.mean_of(figure, mixed)


class Scorer:
    """Scores some classes' curves, with a method named for each metric.

    Arguments
    ---------
    timeline : Timeline
        The clips and their reference.
    curves : mapping
        For classes that have reference events, what ``timeline.join`` gave.
    settings : ScoringSettings
        PSDS's settings, the collars and the segments' length.
    """

    def __init__(
        self,
        timeline: Timeline,
        curves: Mapping[str, np.ndarray],
        settings: ScoringSettings = STANDARD,
    ) -> None:
        self.timeline, self.curves, self.settings = timeline, curves, settings

    def psds1(self) -> Metric:
        """The area under the mean ROC, less its spread over the classes."""
        return self._psds(self.settings.psds1)

    def psds2(self) -> Metric:
        """The same, in the second scenario."""
        return self._psds(self.settings.psds2)

    def collar_f1(self) -> Metric:
        """Macro F1 where onsets and offsets must be close."""
        count = partial(by_collar, self.timeline, self.settings.collars)
        _, f1, *_ = Metric.mean_of(Counts.f1, self._each(count))
        return Metric(float(np.mean([*f1.values()])), f1)

    def intersection_f1(self) -> Metric:
        """Macro F1 where an event and its detections must overlap by half."""
        return Metric.mean_of(Counts.f1, self._overlaps)

    def event_f1(self) -> Metric:
        """Macro F1 where each event must have one detection of its own."""
        return Metric.mean_of(Counts.f1, self._pairs)

    def event_average_precision(self) -> Metric:
        """The area under the event F1's precision-recall curve."""
        area = Counts.interpolated_average_precision
        return Metric.mean_of(area, self._pairs)

    def precision(self) -> Metric:
        """The precision behind the intersection F1."""
        return Metric.mean_of(Counts.precision, self._overlaps)

    def recall(self) -> Metric:
        """The recall behind the intersection F1."""
        return Metric.mean_of(Counts.recall, self._overlaps)

    def events(self) -> Metric:
        """The number of reference events; overall, their sum."""
        counts: Any = {
            c: len(self.timeline.separate_events[c]) for c in self.curves
        }
        return Metric(sum(counts.values()), counts)

    def found(self) -> Metric:
        """The number of detections, right or wrong; overall, their sum."""
        counts: Any = {c: sum(each.at()) for c, each in self._pairs}
        return Metric(sum(counts.values()), counts)

    def false_alarms_per_hour(self) -> Metric:
        """Those behind the intersection F1; overall, the classes' sum."""
        hours = self.timeline.duration / SECONDS_PER_HOUR
        rates = {
            c: float(counts.at()[1] / (hours * self.timeline.known_share(c)))
            for c, counts in self._overlaps
        }
        return Metric(sum(rates.values()), rates)

    def average_precision(self) -> Metric:
        """The area under the intersection F1's precision-recall curve."""
        curves = {}
        for label, counts in self._overlaps:
            scores, totals = counts.totals()
            curves[label] = PrecisionCurve.of(
                counts.n_true, scores, totals["tps"], totals["fps"]
            )
        areas = Metric.mean_of(Counts.average_precision, self._overlaps)
        return areas._replace(precision_curves=curves)

    def segment_f1(self) -> Metric:
        """Macro F1 of the segments above the threshold."""
        segments = Segments(self.timeline, self.settings.segment_seconds)
        return Metric.mean_of(Counts.f1, self._each(segments.by_highest))

    def mpauc(self) -> Metric:
        """The partial area under the segments' ROC."""
        segments = Segments(self.timeline, self.settings.segment_seconds)
        counts = self._each(segments.by_mean)
        return Metric.of_ranking(Counts.partial_auc, counts)

    def recording_average_precision(self) -> Metric:
        """How well each class's scores put the recordings with it first."""
        counts = self._each(Segments(self.timeline).by_highest)
        return Metric.of_ranking(Counts.average_precision, counts)

    @cached_property
    def _overlaps(self) -> ByClass:
        return [*self._each(partial(by_overlap, self.timeline, INTERSECTION))]

    @cached_property
    def _pairs(self) -> ByClass:
        return [*self._each(partial(one_to_one, self.timeline))]

    def _psds(self, criteria: Criteria) -> Metric:
        count = partial(by_overlap, self.timeline, criteria, as_rates=True)
        counts = dict(self._each(count))
        overall, areas, roc, rocs = psds(counts, self.timeline, criteria)
        areas = {label: float(area) for label, area in areas.items()}
        rocs = {label: curve[:2] for label, curve in rocs.items()}
        return Metric(float(overall), areas, roc, rocs)

    def _each(self, count: Callable[[np.ndarray, str], Counts]) -> ByClass:
        return ((c, count(curve, c)) for c, curve in self.curves.items())
