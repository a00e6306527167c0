"""Counts that ask only whether a class is in a segment, or in a recording."""

from functools import cached_property

import numpy as np

from cmt_plugin.evaluation.counts import Counts
from cmt_plugin.evaluation.joined_clips import Timeline

_ROUNDING_SECONDS = 5e-7


class Segments:
    """The clips cut up, to be scored by curves that ``timeline.join`` gave.

    A segment is positive if an event touches it. A negative one is left out
    if the class is unknown in any part of it.

    Arguments
    ---------
    timeline : Timeline
        The clips and their reference.
    seconds : float, optional
        The segments' length. By default each recording is one segment.
    """

    def __init__(
        self, timeline: Timeline, seconds: float | None = None
    ) -> None:
        self.timeline, self.spans = timeline, timeline.segments(seconds)
        self.inner = self.spans + [_ROUNDING_SECONDS, -_ROUNDING_SECONDS]
        self.frames = (timeline.edges.searchsorted(self.inner) - [1, 0]).ravel()

    def by_highest(self, curve: np.ndarray, label: str) -> Counts:
        """Scores each segment by its highest frame."""
        return self._counts(self._highest(curve), label)

    def by_mean(self, curve: np.ndarray, label: str) -> Counts:
        """Scores each segment by the mean over time of its frames."""
        frames, widths, pieces = self._pieces
        is_scored = curve[frames] > -np.inf
        totals, seconds = (
            np.add.reduceat(np.r_[values * widths, 0], pieces)[::2]
            for values in (np.where(is_scored, curve[frames], 0), is_scored)
        )
        means = np.full_like(seconds, -np.inf)
        np.divide(totals, seconds, out=means, where=seconds > _ROUNDING_SECONDS)
        # In single precision, equal scores have equal means.
        return self._counts(means.astype(np.float32), label)

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames cut where segments end, their seconds, and those ends."""
        edges, ends = self.timeline.edges, self.spans.ravel()
        cuts = np.union1d(edges, ends)
        frames = edges[:-1].searchsorted(cuts[:-1], side="right") - 1
        return frames, np.diff(cuts), cuts.searchsorted(ends)

    def _highest(self, values: np.ndarray) -> np.ndarray:
        """In each segment. The last may end where the values do."""
        return np.maximum.reduceat(np.r_[values, values[-1]], self.frames)[::2]

    def _counts(self, scores: np.ndarray, label: str) -> Counts:
        begins, ends = self.timeline.events[label].T
        onsets, offsets = self.inner.T
        positive = begins.searchsorted(offsets) > ends.searchsorted(onsets)
        counts = positive | ~self._highest(~self.timeline.known_frames(label))
        return Counts.of_items(scores[counts], positive[counts])
