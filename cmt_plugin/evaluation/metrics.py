"""Every metric that a test set allows, and why it allows no others."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from cmt_plugin.evaluation.counts import SECONDS_PER_HOUR, Counts, Roc, psds
from cmt_plugin.evaluation.event_matching import Matcher
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.precision import PrecisionCurve
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.evaluation.settings import STANDARD, ScoringSettings
from cmt_plugin.events import Event
from cmt_plugin.scores import THRESHOLD, Scores, true_runs

_PSDS = ("psds1", "psds2")
EVENT_METRICS = (*_PSDS, "collar_f1", "intersection_f1")
COUNTING_METRICS = ("event_f1", "events", "found")
PER_EMPTY_HOUR = "false_alarms_per_empty_hour"
RECORDING_AP = "recording_average_precision"
ALL_METRICS = (
    *EVENT_METRICS,
    *COUNTING_METRICS,
    "event_average_precision",
    "precision",
    "recall",
    "average_precision",
    "false_alarms_per_hour",
    PER_EMPTY_HOUR,
    "segment_f1",
    "mpauc",
    RECORDING_AP,
)
MAX_PSDS2_CLASSES = 100
_RANKED_UNITS = {"mpauc": "segment", RECORDING_AP: "recording"}
# Overall, these are the classes' sum, and the others their mean.
_SUMMED = ("events", "found", "false_alarms_per_hour")


@dataclass
class Metric:
    """A figure overall and by class, with any curves behind it.

    Arguments
    ---------
    overall : float
        For all classes.
    per_class : dict
        For each class that has one.
    roc : Roc, optional
        The staircase whose area is a PSDS.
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


@dataclass
class Evaluation:
    """The metrics that could be computed, and what to know of them.

    Arguments
    ---------
    metrics : dict
        Each ``Metric``, by its name.
    notes : list of str
        Sentences for the user.
    settings : ScoringSettings
        What the metrics were computed with.
    """

    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: ScoringSettings = STANDARD

    def add(self, name: str, values: Mapping[str, Any]) -> None:
        """Takes each class's figure, or None where a ranking gives none."""
        self.notes += note_on(
            [label for label, value in values.items() if value is None],
            f"{name} leaves out the classes that are in every "
            f"{_RANKED_UNITS.get(name)}, or in none",
        )
        if known := {c: v for c, v in values.items() if v is not None}:
            overall = sum(known.values())
            if name == "collar_f1":
                # NumPy adds in another order, which earlier results have.
                overall = float(np.mean([*known.values()]))
            elif name not in _SUMMED:
                overall /= len(known)
            self.metrics[name] = Metric(overall, known)

    def add_psds(self, name: str, rocs: dict[str, Roc]) -> None:
        """Takes each class's curve for "psds1" or "psds2"."""
        alpha_st = getattr(self.settings, name).alpha_st
        overall, roc = psds(rocs.values(), alpha_st)
        areas = {label: each.area() for label, each in rocs.items()}
        self.metrics[name] = Metric(overall, areas, roc, rocs)
        mean = sum(areas.values()) / len(areas)
        # As the table shows them.
        if round(overall, 3) == 0 < round(mean, 3):
            self.notes.append(
                f"{name} is 0.000 only because the spread over the classes is "
                f"subtracted. The mean over the classes is {mean:.3f}."
            )

    def as_json(self) -> dict[str, Any]:
        """The form in results.json, with None for a missing metric."""
        blank: dict[str, Any] = dict.fromkeys(ALL_METRICS)
        per_class: dict[str, dict] = {}
        for name, metric in self.metrics.items():
            for label, value in metric.per_class.items():
                per_class.setdefault(label, dict(blank))[name] = value
        overall = {name: m.overall for name, m in self.metrics.items()}
        figures = blank | overall
        if changes := self.settings.changes():
            figures["scoring"] = changes
        return figures | {"per_class": per_class, "notes": self.notes}


def evaluate(
    scores: Mapping[str, Scores],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[Event]],
    duration: float,
    wanted: Sequence[str] = ALL_METRICS,
    unknown: Mapping[str, Sequence[Event]] | None = None,
    settings: ScoringSettings = STANDARD,
    lengths: Mapping[str, float] | None = None,
) -> Evaluation:
    """Scores a system's output as it is.

    Arguments
    ---------
    scores : mapping
        Each clip's scores.
    classes : sequence of str
        The names of their columns.
    reference : mapping
        The same clips' true events; those of one class must not overlap.
    duration : float
        Seconds of audio in all.
    wanted : sequence of str
        The metrics to compute, from ``ALL_METRICS``. No others cost any time.
    unknown : mapping, optional
        For some clips, stretches in which a class, or with the label "" every
        class, counts in no metric. Its own events there still count.
    settings : ScoringSettings
        PSDS's settings, the collars and the segments' length.
    lengths : mapping, optional
        Each clip's seconds. By default it ends with its last frame.

    Returns
    -------
    evaluation : Evaluation

    Example
    -------
    >>> scores = {"a": Scores(np.arange(3.0), np.array([[0.9], [0.1]]))}
    >>> result = evaluate(scores, ["dog"], {"a": [Event(0, 1, "dog")]}, 2.0)
    >>> result.as_json()["psds1"], result.as_json()["psds2"]
    (1.0, None)
    """
    unknown, clips = unknown or {}, sorted(scores)
    timestamps = {clip: scores[clip].timestamps for clip in clips}
    timeline = Timeline(timestamps, reference, duration, unknown, lengths)
    present = list(timeline.events)
    result = Evaluation(notes=_class_notes(classes, present), settings=settings)
    result.notes += _unknown_notes(clips, unknown)
    if present:
        values = [scores[clip].values for clip in clips]
        matchers = _matchers(timeline, classes, values)
        _add_metrics(result, wanted, timeline, matchers)
    empty = {
        clip: lengths[clip] if lengths else scores[clip].timestamps[-1]
        for clip in scores
        if not (reference[clip] or unknown.get(clip))
    }
    if PER_EMPTY_HOUR in wanted and sum(empty.values()) > 0:
        rates = _per_hour(scores, classes, empty, present)
        result.metrics[PER_EMPTY_HOUR] = rates
    result.notes += _precision_notes(result.metrics)
    if not present:
        result.notes.append(
            "No precision, recall or F1 is defined without reference events."
        )
    if changes := settings.changes():
        listed = ", ".join(f"{name}={v:g}" for name, v in changes.items())
        result.notes.append(
            f"Scored with {listed}, so those figures are not DCASE's."
        )
    return result


def evaluate_tags(
    clip_scores: Mapping[str, np.ndarray],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[str]],
    unknown: Mapping[str, Sequence[Event]] | None = None,
    wanted: Sequence[str] = (),
) -> Evaluation:
    """Scores clips' tags against weak labels.

    Arguments
    ---------
    clip_scores : mapping
        Each clip's scores, [K].
    classes : sequence of str
        Their names.
    reference : mapping
        The classes that each clip holds.
    unknown : mapping, optional
        A class that is unknown in any part of a clip is no false alarm there.
    wanted : sequence of str
        Of ``ALL_METRICS``, tags allow "recording_average_precision".

    Returns
    -------
    evaluation : Evaluation
        It always has the macro F1, as "clip_f1".
    """
    unknown, clips = unknown or {}, sorted(clip_scores)
    present = sorted({label for clip in clips for label in reference[clip]})
    result = Evaluation(notes=_class_notes(classes, present))
    result.notes.append(
        "The reference has no times, so the event metrics are null."
    )
    result.notes += _unknown_notes(clips, unknown)
    if not present:
        return result
    columns = dict(zip(classes, np.transpose([clip_scores[c] for c in clips])))
    unsure = [{event.label for event in unknown.get(c, ())} for c in clips]
    counts = {}
    for label in present:
        positive = np.array([label in reference[clip] for clip in clips])
        known = positive | [not labels & {label, ""} for labels in unsure]
        scores = columns.get(label, np.full(len(clips), -np.inf))
        counts[label] = Counts.of_items(scores[known], positive[known])
    result.add("clip_f1", {c: each.f1_at() for c, each in counts.items()})
    if RECORDING_AP in wanted:
        area = Counts.average_precision
        result.add(RECORDING_AP, {c: _ranked(area, counts[c]) for c in counts})
    return result


def _matchers(
    timeline: Timeline, classes: Sequence[str], clips: Sequence[np.ndarray]
) -> Iterator[Matcher]:
    """One for each class of the reference, even if it has no scores."""
    columns = {label: column for column, label in enumerate(classes)}
    for label in timeline.events:
        if label in columns:
            curve = timeline.join([v[:, columns[label]] for v in clips], label)
        else:
            curve = np.full(len(timeline.edges) - 1, -np.inf, np.float32)
        yield Matcher(timeline, label, curve)


def _add_metrics(
    result: Evaluation,
    wanted: Sequence[str],
    timeline: Timeline,
    matchers: Iterable[Matcher],
) -> None:
    """Goes class by class, so that only one's counts are held at a time."""
    figures = _class_figures(timeline, result.settings)
    values: dict[str, dict] = {}
    for name in wanted:
        if reason := _why_no_psds(name, result.settings, len(timeline.events)):
            result.notes.append(reason)
        elif name in figures:
            values[name] = {}
    curves = {}
    for matcher in matchers:
        for name, by_class in values.items():
            by_class[matcher.label] = figures[name](matcher)
        if "average_precision" in values:
            n_true, totals = matcher.overlaps.n_true, matcher.overlaps.totals()
            curves[matcher.label] = PrecisionCurve.of(n_true, *totals)
    for name, by_class in values.items():
        (result.add_psds if name in _PSDS else result.add)(name, by_class)
    if curves:
        result.metrics["average_precision"].precision_curves = curves


def _class_figures(
    timeline: Timeline, settings: ScoringSettings
) -> dict[str, Callable[[Matcher], Any]]:
    """How each metric's figure for one class is found; for PSDS, its curve."""
    cut, seconds = cache(timeline.segments), settings.segment_seconds
    return {
        "psds1": lambda m: m.roc(settings.psds1),
        "psds2": lambda m: m.roc(settings.psds2),
        "collar_f1": lambda m: m.by_collar(settings.collars).f1(),
        "intersection_f1": lambda m: m.overlaps.f1(),
        "event_f1": lambda m: m.pairs.f1(),
        "events": lambda m: m.pairs.n_true,
        "found": lambda m: sum(m.pairs.at()),
        "event_average_precision": lambda m: (
            m.pairs.interpolated_average_precision()
        ),
        "precision": lambda m: m.overlaps.precision(),
        "recall": lambda m: m.overlaps.recall(),
        "average_precision": lambda m: m.overlaps.average_precision(),
        "false_alarms_per_hour": Matcher.false_alarms_per_hour,
        "segment_f1": lambda m: m.by_segment(cut(seconds)).f1(),
        "mpauc": lambda m: _ranked(
            Counts.partial_auc, m.by_segment(cut(seconds), as_mean=True)
        ),
        RECORDING_AP: lambda m: _ranked(
            Counts.average_precision, m.by_segment(cut())
        ),
    }


def _ranked(figure: Callable[[Counts], float], items: Counts) -> float | None:
    """A figure that needs both positive and negative items."""
    return figure(items) if 0 < items.n_true < len(items.scores) else None


def _per_hour(
    scores: Mapping[str, Scores],
    classes: Sequence[str],
    lengths: Mapping[str, float],
    listed: Sequence[str],
) -> Metric:
    """Detections in some clips. Overall, even unlisted classes count."""
    counts = np.zeros(len(classes))
    for clip in lengths:
        counts += [len(true_runs(c)) for c in scores[clip].values.T > THRESHOLD]
    rates = counts * SECONDS_PER_HOUR / sum(lengths.values())
    by_class = dict(zip(classes, rates.tolist()))
    return Metric(float(rates.sum()), {c: by_class.get(c, 0.0) for c in listed})


def _why_no_psds(name: str, settings: ScoringSettings, n_classes: int) -> str:
    is_confused = name in _PSDS and getattr(settings, name).alpha_ct
    if not is_confused or 2 <= n_classes <= MAX_PSDS2_CLASSES:
        return ""
    return (
        f"{name} is null: it counts confusions between each pair of classes, "
        f"for 2 to {MAX_PSDS2_CLASSES} classes with reference events, and "
        f"there are {n_classes}."
    )


def _precision_notes(metrics: Mapping[str, Metric]) -> list[str]:
    if not {"precision", "recall"} <= metrics.keys():
        return []
    silent = [
        label
        for label, precision in metrics["precision"].per_class.items()
        if precision == 1 and metrics["recall"].per_class[label] == 0
    ]
    return note_on(
        silent,
        "Precision is 1 only by convention where there is neither a found "
        "event nor a false alarm",
    )


def _unknown_notes(
    clips: Sequence[str], unknown: Mapping[str, Sequence[Event]]
) -> list[str]:
    partial = [clip for clip in clips if unknown.get(clip)]
    return note_on(
        partial,
        f"In {len(partial)} clips, some stretches or classes are unknown, and "
        "count in no score",
    )


def _class_notes(classes: Sequence[str], present: Sequence[str]) -> list[str]:
    unused = sorted(set(classes) - set(present))
    missed = sorted(set(present) - set(classes))
    return [
        *note_on(unused, "Left out for having no reference event", len(unused)),
        *note_on(
            missed, "Counted as missed, since the output has no such class"
        ),
    ]
