"""Every metric that a test set allows, and why it allows no others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cmt_plugin.evaluation.counts import Counts
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.evaluation.scorer import SECONDS_PER_HOUR, Metric, Scorer
from cmt_plugin.evaluation.settings import STANDARD, ScoringSettings
from cmt_plugin.events import Event
from cmt_plugin.scores import THRESHOLD, Scores, true_runs

EVENT_METRICS = ("psds1", "psds2", "collar_f1", "intersection_f1")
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

    def add(self, name: str, metric: Metric, classes: Sequence[str]) -> None:
        """Takes a metric, and notes which of the classes it says nothing of."""
        self.notes += note_on(
            [label for label in classes if label not in metric.per_class],
            f"{name} leaves out the classes that are in every "
            f"{_RANKED_UNITS.get(name)}, or in none",
        )
        if not metric.per_class:
            return
        self.metrics[name] = metric
        mean = sum(metric.per_class.values()) / len(metric.per_class)
        # As the table shows them.
        if metric.roc and round(metric.overall, 3) == 0 < round(mean, 3):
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
    nothing = np.full(len(timeline.edges) - 1, -np.inf, dtype=np.float32)
    curves = dict.fromkeys(timeline.events, nothing)
    for column, label in enumerate(classes):
        if label in curves:
            parts = [scores[clip].values[:, column] for clip in clips]
            curves[label] = timeline.join(parts, label)
    scorer, present = Scorer(timeline, curves, settings), list(curves)
    result = Evaluation(notes=_class_notes(classes, present), settings=settings)
    result.notes += _unknown_notes(clips, unknown)
    for name in wanted:
        if name == PER_EMPTY_HOUR:
            empty = {
                clip: lengths[clip] if lengths else scores[clip].timestamps[-1]
                for clip in scores
                if not (reference[clip] or unknown.get(clip))
            }
            if sum(empty.values()) > 0:
                result.metrics[name] = _per_hour(
                    scores, classes, empty, present
                )
        elif not present:
            continue
        elif reason := _why_no_psds(name, settings, len(present)):
            result.notes.append(reason)
        else:
            result.add(name, getattr(scorer, name)(), present)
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
    result.add("clip_f1", Metric.mean_of(_clip_f1, counts.items()), present)
    if RECORDING_AP in wanted:
        areas = Metric.of_ranking(Counts.average_precision, counts.items())
        result.add(RECORDING_AP, areas, present)
    return result


def _clip_f1(counts: Counts) -> float:
    found, false = counts.at()
    return 2 * found / (found + false + counts.n_true)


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
    is_confused = (
        name in ("psds1", "psds2") and getattr(settings, name).alpha_ct
    )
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
