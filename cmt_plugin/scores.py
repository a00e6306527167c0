"""A recording's scores over time, and the events that they stand for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import Event

THRESHOLD = 0.5
# One for all classes, or some classes' own; the others then keep THRESHOLD.
Threshold = float | Mapping[str, float]
# Times are written to the microsecond.
_SHORTEST_SECONDS = 1e-6


class Scores(NamedTuple):
    """Each class's scores over a recording, or over a block of one.

    Arguments
    ---------
    timestamps : numpy.ndarray
        Frame edges in seconds, [T + 1].
    values : numpy.ndarray
        The scores, [T, K].
    """

    timestamps: np.ndarray
    values: np.ndarray

    def events(
        self, classes: Sequence[str], threshold: Threshold = THRESHOLD
    ) -> list[Event]:
        """Finds the stretches above a threshold.

        Arguments
        ---------
        classes : sequence of str
            The names of the columns.
        threshold : float or mapping
            The score above which a class is active, or such scores by class.

        Returns
        -------
        events : list of Event
            By onset, each with its mean score.

        Example
        -------
        >>> values = np.array([[0.0], [1.0], [0.75]])
        >>> Scores(np.arange(4.0), values).events(["dog"])
        [Event(onset=1.0, offset=3.0, label='dog', confidence=0.875)]
        """
        return sorted(events_in([self], classes, threshold))

    def blocks(self, n_frames: int) -> Iterator["Scores"]:
        """These scores, as consecutive blocks of up to so many frames."""
        for first in range(0, len(self.values), n_frames):
            stop = first + n_frames
            edges = self.timestamps[first : stop + 1]
            yield Scores(edges, self.values[first:stop])

    @classmethod
    def joined(cls, blocks: Iterable["Scores"]) -> "Scores":
        """A recording's consecutive blocks as one."""
        edges, values = zip(*blocks)
        later = (timestamps[1:] for timestamps in edges)
        return cls(
            np.concatenate([edges[0][:1], *later]), np.concatenate(values)
        )

    def without_empty_end(self) -> "Scores":
        """Drops a last frame of no length, which a whole number of hops has.

        Example
        -------
        >>> scores = Scores(np.array([0.0, 1.0, 1.0]), np.zeros((2, 1)))
        >>> scores.without_empty_end().timestamps
        array([0., 1.])
        """
        start, end = self.timestamps[-2:]
        if end - start >= _SHORTEST_SECONDS or len(self.values) == 1:
            return self
        return Scores(np.delete(self.timestamps, -2), self.values[:-1])

    @classmethod
    def from_events(
        cls, events: Sequence[Event], classes: Sequence[str]
    ) -> "Scores":
        """Scores of 1 during the events, and of 0 elsewhere."""
        edges = np.unique([0.0, 1.0, *(t for e in events for t in e[:2])])
        values = np.zeros((len(edges) - 1, len(classes)), dtype=np.float32)
        column = {label: index for index, label in enumerate(classes)}
        for event in events:
            first, stop = edges.searchsorted(event[:2])
            values[first:stop, column[event.label]] = 1
        return cls(edges, values)


class EventFinder:
    """Finds one class's events in scores that come in parts.

    Arguments
    ---------
    label : str
        The class.
    threshold : float
        The score above which it is active.
    """

    def __init__(self, label: str, threshold: float) -> None:
        self.label, self.threshold = label, threshold
        # The event under way, which has no frames if there is none.
        self.onset = self.offset = self.total = 0.0
        self.n_frames = 0

    def add(self, timestamps: np.ndarray, curve: np.ndarray) -> list[Event]:
        """Takes the next frames, and gives the events that have ended."""
        active = curve > self.threshold
        ended = self.finish() if len(curve) and not active[0] else []
        for first, stop in true_runs(active) if active.any() else ():
            if not self.n_frames:
                self.onset = float(timestamps[first])
            self.offset = float(timestamps[stop])
            self.total += float(curve[first:stop].sum(dtype=float))
            self.n_frames += int(stop - first)
            if stop < len(curve):
                ended += self.finish()
        return ended

    def finish(self) -> list[Event]:
        """Ends the event under way, if there is one, and gives it."""
        if not self.n_frames:
            return []
        mean = self.total / self.n_frames
        self.total, self.n_frames = 0.0, 0
        return [Event(self.onset, self.offset, self.label, mean)]


def events_in(
    blocks: Iterable[Scores],
    classes: Sequence[str],
    threshold: Threshold = THRESHOLD,
) -> Iterator[Event]:
    """Finds a recording's events, holding one block of its scores at a time.

    Arguments
    ---------
    blocks : iterable of Scores
        Its consecutive blocks.
    classes : sequence of str
        The names of their columns.
    threshold : float or mapping
        The score above which a class is active, or such scores by class.

    Yields
    ------
    event : Event
        Each one after the block in which it ends, and so not by onset.
    """
    thresholds = class_thresholds(threshold, classes)
    finders = [EventFinder(*pair) for pair in thresholds.items()]
    for timestamps, values in blocks:
        for finder, curve in zip(finders, values.T):
            yield from finder.add(timestamps, curve)
    for finder in finders:
        yield from finder.finish()


def class_thresholds(
    threshold: Threshold, classes: Sequence[str]
) -> dict[str, float]:
    """Gives every class its threshold, and refuses names of no class.

    Example
    -------
    >>> class_thresholds({"dog": 0.2}, ["cat", "dog"])
    {'cat': 0.5, 'dog': 0.2}
    """
    if not isinstance(threshold, Mapping):
        return dict.fromkeys(classes, float(threshold))
    require_classes(threshold, classes)
    return {label: float(threshold.get(label, THRESHOLD)) for label in classes}


def require_classes(names: Iterable[str], classes: Sequence[str]) -> None:
    """Refuses names that are not among the classes."""
    if unknown := sorted(map(repr, set(names) - set(classes))):
        raise InputError(
            f"There is no class {first_few(unknown)}. The classes are "
            f"{first_few([repr(label) for label in classes], 20)}."
        )


def true_runs(flags: np.ndarray) -> np.ndarray:
    """Each run of true flags as a row of (first, stop)."""
    changes = np.diff(flags, prepend=False, append=False)
    return np.flatnonzero(changes).reshape(-1, 2)
