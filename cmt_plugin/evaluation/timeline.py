"""All clips of a test set laid end to end, so that counting needs no loops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cmt_plugin.events import Event

_GAP_SECONDS = 1.0


class Timeline:
    """One time axis, with a gap before and after each clip.

    Arguments
    ---------
    timestamps : mapping
        Each clip's frame edges.
    reference : mapping
        Each clip's true events, of which those of one class do not overlap.
    duration : float
        Seconds of audio in all, over which false alarms are counted.

    Attributes
    ----------
    edges : numpy.ndarray
        The edges of every frame and gap.
    events : dict
        For each class in the reference, sorted rows of (onset, offset).
    """

    def __init__(
        self,
        timestamps: Mapping[str, np.ndarray],
        reference: Mapping[str, Sequence[Event]],
        duration: float,
    ) -> None:
        self.duration = duration
        edges, events = [np.zeros(1)], defaultdict(list)
        start = _GAP_SECONDS
        for clip, times in timestamps.items():
            edges.append(start + times)
            for onset, offset, label, _ in reference[clip]:
                events[label].append((start + onset, start + offset))
            end = max([times[-1], *(event.offset for event in reference[clip])])
            start += np.ceil(end) + _GAP_SECONDS
        self.edges = np.concatenate([*edges, [start]])
        self.events = {c: np.array(sorted(events[c])) for c in sorted(events)}

    def join(self, curves: Sequence[np.ndarray]) -> np.ndarray:
        """One class's scores in every clip, with minus infinity in the gaps."""
        gap = np.full(1, -np.inf, dtype=np.float32)
        return np.concatenate([gap, *(x for c in curves for x in (c, gap))])

    def seconds_before(self, label: str) -> np.ndarray:
        """How long a class has been active by each of the edges."""
        times = self.events[label].ravel()
        spans = np.diff(times, prepend=0)
        spans[::2] = 0
        return np.interp(self.edges, times, spans.cumsum())

    @cached_property
    def all_seconds_before(self) -> np.ndarray:
        """``seconds_before`` with a column for each class."""
        return np.stack([self.seconds_before(c) for c in self.events], axis=1)
