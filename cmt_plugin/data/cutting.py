"""Choosing stretches of a long recording, to validate or to train on."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from cmt_plugin.data.manifest import Recording
from cmt_plugin.events import Event
from cmt_plugin.grid import FrameGrid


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


def marked_starts(recording: Recording, grid: FrameGrid) -> list[int]:
    """Places windows over a recording's marks, since the rest teaches nothing.

    Arguments
    ---------
    recording : Recording
        One whose only labels are marks.
    grid : FrameGrid
        The frames and the window's length.

    Returns
    -------
    starts : list of int
        Each window's first frame. Marks that fit in one window share it.

    Example
    -------
    >>> marks = [Event(50, 52, "owl"), Event(55, 56, "bat")]
    >>> hour = Recording("a", "a.wav", 3600.0, marked=marks)
    >>> marked_starts(hour, FrameGrid(16000, 400, 4, 10.0))
    [480]
    """
    n_frames = grid.count_frames(grid.count_samples(recording.duration))
    size = grid.window_frames
    spans = sorted(grid.frames_of(e, n_frames) for e in recording.marked or ())
    groups: list[list[int]] = []
    for first, stop in spans:
        if groups and stop <= max(groups[-1][0] + size, groups[-1][1]):
            groups[-1][1] = max(groups[-1][1], stop)
        else:
            groups.append([first, stop])
    starts: set[int] = set()
    for first, stop in groups:
        # Rounding a window's length outwards may add a frame at each end.
        n_windows = max(math.ceil((stop - first - 2) / size), 1)
        start = (first + stop - n_windows * size) // 2
        starts.update(range(start, start + n_windows * size, size))
    last = max(n_frames - size, 0)
    return sorted({min(max(start, 0), last) for start in starts})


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
