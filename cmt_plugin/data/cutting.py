"""Cutting a long recording in time, to hold part of it out."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from cmt_plugin.data.manifest import Recording
from cmt_plugin.events import Event


def choose_cuts(
    recording: Recording, share: float, window_seconds: float
) -> list[float]:
    """Finds a stretch of whole windows to hold out.

    It is the latest of those with the most classes, among those that leave each
    class in the rest. It is never the first, so that a run's history can tell
    it from the whole recording.

    Arguments
    ---------
    recording : Recording
        A strongly labelled recording.
    share : float
        About how much of it to hold out.
    window_seconds : float
        The least that either side may get.

    Returns
    -------
    cuts : list of float
        The stretch's start, and its end unless it runs to the recording's. If
        no stretch will do, there are none.

    Example
    -------
    >>> events = [Event(1, 2, "dog"), Event(45, 46, "dog")]
    >>> choose_cuts(Recording("a", "a.wav", 100.0, events), 0.1, 10.0)
    [40.0, 50.0]
    """
    n_windows = math.floor(recording.duration / window_seconds)
    if n_windows < 2 or share == 0:
        return []
    step = min(max(round(share * n_windows), 1), n_windows // 2)
    length, last = float(step * window_seconds), n_windows // step - 1
    classes = defaultdict(set)
    for onset, offset, label, _ in recording.events or ():
        first, stop = int(onset / length), math.ceil(offset / length)
        for part in range(min(first, last), min(stop, last + 1)):
            classes[part].add(label)
    n_parts = Counter(label for found in classes.values() for label in found)
    usable = [
        (len(found), part)
        for part, found in classes.items()
        if part and all(n_parts[label] > 1 for label in found)
    ]
    if not usable:
        return []
    _, part = max(usable)
    return [round(n * length, 6) for n in (part, part + 1) if n <= last]


def cut(recording: Recording, cuts: Sequence[float]) -> list[Recording]:
    """Gives the stretches between sorted times, each with its own labels."""
    edges = [0.0, *cuts, recording.duration]
    return [_stretch(recording, *span) for span in zip(edges, edges[1:])]


def _stretch(recording: Recording, start: float, end: float) -> Recording:
    def within(events: list[Event] | None) -> list[Event]:
        moved = (
            event._replace(
                onset=_since(start, event.onset),
                offset=_since(start, min(event.offset, end)),
            )
            for event in events or ()
        )
        return [event for event in moved if event.onset < event.offset]

    events = within(recording.events)
    return recording._replace(
        id=f"{recording.id}@{start:g}s",
        start=start,
        duration=_since(start, end),
        events=events,
        labels=sorted({event.label for event in events}),
        soft=None if recording.soft is None else within(recording.soft),
        unknown=within(recording.unknown) or None,
    )


def _since(start: float, time: float) -> float:
    return max(round(time - start, 9), 0.0)
