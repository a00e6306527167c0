"""Fitting a recording's labels to its audio, for training and for scoring."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from cmt_plugin.events import Event, clip_to, merge_overlaps, repair_events
from cmt_plugin.field.labels.label_set import SOFT_THRESHOLD, ClipLabels

HAS_UNKNOWN = "left what is unknown out of every loss and score"


class FittedLabels(NamedTuple):
    """Labels as ``Recording`` holds them.

    Arguments
    ---------
    events : list of Event
        The certain and the likely events, merged and clipped.
    soft : list of Event or None
        The targets to train on, if the labels are soft.
    unknown : list of Event or None
        The stretches that are neither trained on nor scored, if any.
    changes : list of str
        What fitting them changed, in words.
    """

    events: list[Event]
    soft: list[Event] | None
    unknown: list[Event] | None
    changes: list[str]


def fit_labels(
    clip: ClipLabels, duration: float, classes: Collection[str]
) -> FittedLabels:
    """Merges and clips a recording's labels, and sets apart what is unknown.

    Arguments
    ---------
    clip : ClipLabels
        The labels as they were written.
    duration : float
        The recording's length in seconds.
    classes : collection of str
        Those of them that the labels do not cover are unknown where unmarked.

    Returns
    -------
    fitted : FittedLabels
    """
    certain = [
        e if e.confidence == 1 else Event(*e[:3])
        for e in clip.events
        if e.label
    ]
    has_classless = len(certain) < len(clip.events)
    if clip.is_segments:
        certain = merge_overlaps(certain)
    likely, soft = [], None
    if clip.soft:
        # Soft labels come in pieces, so joining them is no repair.
        rows = (row for row in clip.soft if row.confidence > SOFT_THRESHOLD)
        likely = merge_overlaps(Event(*row[:3]) for row in rows)
        soft = sorted(clip_to(clip.soft + certain, duration))
    events, changes = repair_events(certain + likely, duration)

    unknown = clip.unknown_in(duration, classes)
    if unknown or has_classless:
        unknown += (event for event in clip.events if not event.label)
        unknown = merge_overlaps(
            Event(*e[:3]) for e in clip_to(unknown, duration)
        )
        changes += [HAS_UNKNOWN] * bool(unknown)
    return FittedLabels(events, soft, unknown or None, changes)


def without_times(clip: ClipLabels) -> ClipLabels:
    """Gives the weak labels that follow from labels with times."""
    present = {event.label for event in clip.selections()}
    unsure = {event.label for event in clip.unknown} | (present & {""})
    tags, covered = sorted(present - {""}), clip.covered
    if "" in unsure or (unsure and covered is None):
        covered = frozenset(tags)
    elif covered is not None:
        covered = covered - unsure | present
    return ClipLabels(tags=tags, covered=covered)


def present_classes(clips: Iterable[ClipLabels]) -> set[str]:
    """Gives the classes that are heard somewhere, if only with a soft label."""
    classes: set[str] = set()
    for clip in clips:
        classes.update(clip.tags, (event.label for event in clip.events))
        classes.update(row.label for row in clip.soft if row.confidence)
    return classes - {""}
