"""All clips of a test set laid end to end, so that counting needs no loops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cmt_plugin.events import Event, merge_overlaps

_GAP_SECONDS = 1.0
# The sound in an unknown stretch is forgiven the error that any event is: a
# detection that spills over by the collar must not leave a false alarm behind.
UNKNOWN_MARGIN_SECONDS = 0.2
_ROUNDING_SECONDS = 1e-6
_NO_SPANS = np.empty((0, 2))


class Segments:
    """Stretches of a timeline, each of which gets one score from a curve.

    Arguments
    ---------
    edges : numpy.ndarray
        Those of the timeline's frames.
    spans : numpy.ndarray
        Rows of (onset, offset).
    """

    def __init__(self, edges: np.ndarray, spans: np.ndarray) -> None:
        self.edges, self.spans = edges, spans
        self.inner = spans + [_ROUNDING_SECONDS / 2, -_ROUNDING_SECONDS / 2]
        self.frames = (edges.searchsorted(self.inner) - [1, 0]).ravel()

    def highest(self, curve: np.ndarray) -> np.ndarray:
        """Each one's highest frame. The last may end where the curve does."""
        return np.maximum.reduceat(np.r_[curve, curve[-1]], self.frames)[::2]

    def mean(self, curve: np.ndarray) -> np.ndarray:
        """Each one's mean over time, of the frames that have a score."""
        frames, widths, pieces = self._pieces
        is_scored = curve[frames] > -np.inf
        totals, seconds = (
            np.add.reduceat(np.r_[values * widths, 0], pieces)[::2]
            for values in (np.where(is_scored, curve[frames], 0), is_scored)
        )
        means = np.full_like(seconds, -np.inf)
        np.divide(totals, seconds, means, where=seconds > _ROUNDING_SECONDS / 2)
        # In single precision, equal scores have equal means.
        return means.astype(np.float32)

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames cut where segments end, their seconds, and those ends."""
        ends = self.spans.ravel()
        cuts = np.union1d(self.edges, ends)
        frames = self.edges[:-1].searchsorted(cuts[:-1], side="right") - 1
        return frames, np.diff(cuts), cuts.searchsorted(ends)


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
    unknown : mapping, optional
        For some clips, stretches in which a class is unknown, except during its
        own events. The label "" means every class.
    lengths : mapping, optional
        Each clip's seconds. By default it ends with its last frame or event.

    Attributes
    ----------
    edges : numpy.ndarray
        The edges of every frame and gap. Frames are divided where a class
        becomes known or unknown.
    events : dict
        For each class in the reference, sorted rows of (onset, offset). Events
        that touch are one, as DCASE's metrics need.
    separate_events : dict
        The same, in which they stay apart.
    """

    def __init__(
        self,
        timestamps: Mapping[str, np.ndarray],
        reference: Mapping[str, Sequence[Event]],
        duration: float,
        unknown: Mapping[str, Sequence[Event]] | None = None,
        lengths: Mapping[str, float] | None = None,
    ) -> None:
        self.duration = duration
        edges, events = [np.zeros(1)], defaultdict(list)
        separate, stretches = defaultdict(list), defaultdict(list)
        start, clips = _GAP_SECONDS, []
        for clip, times in timestamps.items():
            edges.append(start + times)
            for onset, offset, label, _ in reference[clip]:
                separate[label].append((start + onset, start + offset))
            for onset, offset, label, _ in merge_overlaps(reference[clip]):
                events[label].append((start + onset, start + offset))
            end = max([times[-1], *(event.offset for event in reference[clip])])
            length = lengths[clip] if lengths else end
            end = max(end, length)
            clips.append((start, start + end, length))
            for onset, offset, label, _ in (unknown or {}).get(clip, ()):
                if onset - UNKNOWN_MARGIN_SECONDS < end:
                    offset = max(min(offset, end), onset)
                    stretches[label].append((start + onset, start + offset))
            start += np.ceil(end) + _GAP_SECONDS
        self._clips = np.reshape(clips, (-1, 3))
        self.edges = np.concatenate([*edges, [start]])
        self.events = {c: np.array(sorted(events[c])) for c in sorted(events)}
        self.separate_events = {
            c: np.array(sorted(separate[c])) for c in self.events
        }
        self._unknown = {c: np.array(spans) for c, spans in stretches.items()}
        self._frames: np.ndarray | slice = slice(None)
        if self._unknown:
            self._divide_frames()

    def join(self, curves: Sequence[np.ndarray], label: str) -> np.ndarray:
        """Gives one class's scores in every clip, as one curve.

        It is minus infinity in the gaps, and wherever the class is unknown.
        """
        gap = np.full(1, -np.inf, dtype=np.float32)
        joined = np.concatenate([gap, *(x for c in curves for x in (c, gap))])
        joined = joined[self._frames]
        if self._unknown:
            joined[~self.known_frames(label)] = -np.inf
        return joined

    def clip_at(self, times: np.ndarray) -> np.ndarray:
        """The number of the clip in which each time lies."""
        return self._clips[:, 0].searchsorted(times, side="right")

    def segments(self, seconds: float | None = None) -> Segments:
        """Cuts each clip up; by default, each is one segment."""
        starts, ends, lengths = self._clips.T
        if seconds is not None:
            counts = np.ceil((lengths - _ROUNDING_SECONDS) / seconds)
            clip, number = ranges(counts.astype(int))
            starts = starts[clip] + number * seconds
            ends = np.minimum(starts + seconds, ends[clip])
        return Segments(self.edges, np.c_[starts, ends])

    def known_frames(self, label: str, with_margin: bool = True) -> np.ndarray:
        """Whether the class is known in each frame."""
        spans = np.r_[
            self._unknown.get(label, _NO_SPANS),
            self._unknown.get("", _NO_SPANS),
        ]
        is_unknown = self._inside(_widened(spans) if with_margin else spans)
        return ~is_unknown | self._inside(self.events.get(label, _NO_SPANS))

    def known_share(self, label: str) -> float:
        """The share of the audio in which the class is known."""
        if not self._unknown:
            return 1.0
        is_unknown = ~self.known_frames(label, with_margin=False)
        seconds = np.diff(self.edges)[is_unknown].sum()
        return max(1 - seconds / self.duration, _ROUNDING_SECONDS)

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

    def seconds_while_known(self, label: str) -> np.ndarray:
        """How long each class is active while the given one is known."""
        before = self.all_seconds_before
        if not self._unknown:
            return before[-1]
        is_unknown = ~self.known_frames(label, with_margin=False)
        return before[-1] - is_unknown @ np.diff(before, axis=0)

    def _divide_frames(self) -> None:
        unknown = np.concatenate(list(self._unknown.values()))
        spans = [unknown, _widened(unknown), *self.events.values()]
        edges = np.union1d(self.edges, np.concatenate(spans).ravel())
        edges = edges[edges <= self.edges[-1]]
        self._frames = self.edges.searchsorted(edges[:-1], side="right") - 1
        self.edges = edges

    def _inside(self, spans: np.ndarray) -> np.ndarray:
        """Whether each frame is in any of the spans, whose ends are edges."""
        starts = self.edges[:-1]
        begun, ended = (
            np.sort(times).searchsorted(starts, side="right")
            for times in spans.T
        )
        return begun > ended


def ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a position and a number below the count there."""
    positions = np.repeat(np.arange(len(counts)), counts)
    firsts = counts.cumsum() - counts
    return positions, np.arange(len(positions)) - firsts[positions]


def _widened(spans: np.ndarray) -> np.ndarray:
    margin = UNKNOWN_MARGIN_SECONDS + _ROUNDING_SECONDS
    return spans + [-margin, margin]
