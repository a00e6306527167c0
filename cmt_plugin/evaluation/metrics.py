"""Every metric that a test set allows, and why it allows no others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cmt_plugin.errors import first_few
from cmt_plugin.evaluation.scorer import PSDS1, PSDS2, Metric, Scorer
from cmt_plugin.evaluation.timeline import Timeline
from cmt_plugin.events import Event
from cmt_plugin.scores import THRESHOLD, Scores

EVENT_METRICS = ("psds1", "psds2", "collar_f1", "intersection_f1")
MAX_PSDS2_CLASSES = 100


@dataclass
class Evaluation:
    """The metrics that could be computed, by name, and what to know of them."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """The form in results.json, with None for a missing metric."""
        blank: dict[str, Any] = dict.fromkeys(EVENT_METRICS)
        per_class: dict[str, dict] = {}
        for name, metric in self.metrics.items():
            for label, value in metric.per_class.items():
                per_class.setdefault(label, dict(blank))[name] = value
        overall = {name: m.overall for name, m in self.metrics.items()}
        return blank | overall | {"per_class": per_class, "notes": self.notes}


def evaluate(
    scores: Mapping[str, Scores],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[Event]],
    duration: float,
    wanted: Sequence[str] = EVENT_METRICS,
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
        The metrics to compute.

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
    clips = sorted(scores)
    timestamps = {clip: scores[clip].timestamps for clip in clips}
    timeline = Timeline(timestamps, reference, duration)
    result = Evaluation(notes=_class_notes(classes, list(timeline.events)))
    if not timeline.events:
        result.notes.append("No metric is defined without reference events.")
        return result

    nothing = np.full(len(timeline.edges) - 1, -np.inf, dtype=np.float32)
    curves = dict.fromkeys(timeline.events, nothing)
    for column, label in enumerate(classes):
        if label in curves:
            parts = [scores[clip].values[:, column] for clip in clips]
            curves[label] = timeline.join(parts)
    scorer = Scorer(timeline, curves)
    computations = {
        "psds1": lambda: scorer.psds(PSDS1),
        "psds2": lambda: scorer.psds(PSDS2),
        "collar_f1": scorer.collar_f1,
        "intersection_f1": scorer.intersection_f1,
    }
    for name in wanted:
        if name == "psds2" and not 2 <= len(curves) <= MAX_PSDS2_CLASSES:
            result.notes.append(
                "psds2 is null: it counts confusions between each pair of "
                f"classes, for 2 to {MAX_PSDS2_CLASSES} classes with reference "
                f"events, and there are {len(curves)}."
            )
        else:
            result.metrics[name] = computations[name]()
    return result


def evaluate_tags(
    clip_scores: Mapping[str, np.ndarray],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[str]],
) -> Evaluation:
    """Macro F1 of clips' [K] scores against weak labels, as "clip_f1"."""
    present = sorted(
        {label for clip in clip_scores for label in reference[clip]}
    )
    notes = _class_notes(classes, present)
    notes.append("The reference has no times, so the event metrics are null.")
    found, said, true = (dict.fromkeys(present, 0) for _ in range(3))
    for clip, values in clip_scores.items():
        tags = {c for c, value in zip(classes, values) if value > THRESHOLD}
        for label in tags & said.keys():
            said[label] += 1
        for label in reference[clip]:
            true[label] += 1
            found[label] += label in tags
    f1 = {c: 2 * found[c] / (said[c] + true[c]) for c in present}
    metrics = {"clip_f1": Metric(sum(f1.values()) / len(f1), f1)} if f1 else {}
    return Evaluation(metrics, notes)


def _class_notes(classes: Sequence[str], present: Sequence[str]) -> list[str]:
    notes = []
    if unused := sorted(set(classes) - set(present)):
        names = ", ".join(unused)
        notes.append(f"Left out for having no reference event: {names}.")
    if unknown := sorted(set(present) - set(classes)):
        notes.append(
            "Counted as missed, since the output has no such class: "
            f"{first_few(unknown)}."
        )
    return notes
