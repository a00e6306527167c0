"""One class's validation scores under any filter, and what they advise."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage, special

from cmt_plugin.evaluation.counts import Counts
from cmt_plugin.evaluation.event_matching import Matcher
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.evaluation.settings import PSDS1
from cmt_plugin.scores import THRESHOLD

logger = logging.getLogger(__name__)

# With fewer events, the best filter is mostly luck.
MIN_EVENTS = 10
# What all classes suggest for one of them counts as so many of its events.
SHARED_EVENTS = 20
_THRESHOLD_RANGE, _LEAST_SCORE = (0.05, 0.95), 1e-6
_THRESHOLDS = np.linspace(*_THRESHOLD_RANGE, 19)
# A class that cannot reach both at one threshold has not been learnt.
_FEWEST_FOUND, _LEAST_PRECISION = 2, 0.2
# A one-sided test at 5%, with the noise taken from so many stretches.
_STANDARD_ERRORS, _STRETCHES = 1.645, 10
# Stricter, since a few events both choose a threshold and judge it.
_STANDARD_ERRORS_OF_FEW = 3
_SHORT_EVENT_FRAMES, _LONG_EVENT_FRAMES = 6, 150


def _candidates(lengths: list[int], steps: list[int]) -> list[ClassFilter]:
    smoothings = [(length, 0, 2.0) for length in lengths]
    smoothings += [(1, step, margin) for step in steps for margin in (1.5, 3.0)]
    return [
        ClassFilter(median_frames, clip_mask, box_frames, box_margin)
        for clip_mask in (False, True)
        for median_frames, box_frames, box_margin in smoothings
    ]


CANDIDATES = _candidates([3, 7, 13, 25, 49], [3, 6, 12])


class ClassTuner:
    """Judges a filter by PSDS1, and a threshold by the intersection F1.

    Arguments
    ---------
    timeline : Timeline
        The validation clips and their events.
    label : str
        The class, which has some.
    outputs : sequence of tuple
        Its frame and clip outputs in each clip.

    Attributes
    ----------
    quality : callable
        Judges a ``ClassFilter``.
    """

    def __init__(
        self,
        timeline: Timeline,
        label: str,
        outputs: Sequence[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self.timeline, self.label, self.outputs = timeline, label, outputs
        self.events = timeline.events[label]
        self.quality = cache(lambda each: self._judge(self._curve(each)))

    def common_options(self, standard: ClassFilter) -> list[ClassFilter]:
        """Filters, of which all classes start from the same one in the list."""
        return [standard]

    def smoothing(self, start: ClassFilter) -> ClassFilter:
        """Leaves a filter only on evidence."""
        if len(self.events) < MIN_EVENTS:
            return start
        # Medians of different lengths would let exclusive classes overlap.
        rivals = (
            each
            for each in _like(start, self._rivals())
            if each.median_frames == start.median_frames or not start.exclusive
        )
        best = max([start, *rivals], key=self.quality)
        is_better = best != start and self._is_clearly_better(best, start)
        return best if is_better else start

    def f1s(self, candidate: ClassFilter) -> np.ndarray:
        """The F1 at each of the thresholds that are tried."""
        return _f1s(self._matcher(candidate).overlaps)

    def with_threshold(
        self, candidate: ClassFilter, shared_f1s: np.ndarray
    ) -> ClassFilter:
        """With few events, moves it only if that mends many errors."""
        counts = self._matcher(candidate).overlaps
        has_many = len(self.events) >= MIN_EVENTS
        if (threshold := _useful_threshold(counts)) is None:
            return self._silenced(candidate) if has_many else candidate
        before, after = (
            len(self.events) - found + false
            for found, false in map(counts.at, [THRESHOLD, threshold])
        )
        # The variance of a count is the count.
        needed = _STANDARD_ERRORS_OF_FEW * np.sqrt(before + after)
        if has_many or before - after > needed:
            return replace(candidate, threshold=threshold)
        return candidate

    def _silenced(self, candidate: ClassFilter) -> ClassFilter:
        logger.warning(
            f"Warning: {self.label} was not learnt: on validation data, every "
            "threshold gives almost only false alarms. Its threshold is set "
            "so high that it is not detected. Label more of it."
        )
        highest = float(self._curve(candidate).max())
        silent = np.clip(highest, _THRESHOLD_RANGE[1], 1 - _LEAST_SCORE)
        return replace(candidate, threshold=float(silent))

    def _rivals(self) -> list[ClassFilter]:
        """The candidates, with more for very short or very long events."""
        length = int(np.median(self._frames_in(self.events)))
        if length < _SHORT_EVENT_FRAMES:
            return CANDIDATES + _candidates([1], [1, 2])
        if length > _LONG_EVENT_FRAMES:
            lengths = [length // 4 | 1, length // 2 | 1]
            return CANDIDATES + _candidates(lengths, [length // 4])
        return CANDIDATES

    def _frames_in(self, events: np.ndarray) -> np.ndarray:
        return np.diff(self.timeline.edges.searchsorted(events))

    def _is_clearly_better(
        self, ours: ClassFilter, theirs: ClassFilter
    ) -> bool:
        """A jackknife of the paired gain, over stretches with equal events."""
        curves = self._curve(ours), self._curve(theirs)
        firsts = len(self.events) * np.arange(1, _STRETCHES) // _STRETCHES
        stretch = self.events[firsts, 0].searchsorted(self.timeline.edges[1:])

        def gain(left_out: int) -> float:
            """With no detection in one stretch."""
            first, second = (
                self._judge(np.where(stretch == left_out, -np.inf, curve))
                for curve in curves
            )
            return first - second

        gains = [gain(number) for number in range(_STRETCHES)]
        # The events of the stretch that is left out count as missed.
        error = np.std(gains) * _STRETCHES / np.sqrt(_STRETCHES - 1)
        return bool(gain(-1) > _STANDARD_ERRORS * error)

    def _matcher(self, candidate: ClassFilter) -> Matcher:
        return Matcher(self.timeline, self.label, self._curve(candidate))

    def _curve(self, candidate: ClassFilter) -> np.ndarray:
        clips = [candidate(*clip) for clip in self.outputs]
        return self.timeline.join(clips, self.label)

    def _judge(self, curve: np.ndarray) -> float:
        return Matcher(self.timeline, self.label, curve).roc(PSDS1).area()


class CountingTuner(ClassTuner):
    """Judges by the event F1 too, to which a merge or a split is a mistake."""

    def common_options(self, standard: ClassFilter) -> list[ClassFilter]:
        """The standard filter, and those on every class's list."""
        return [standard, *_like(standard, CANDIDATES + self._finest())]

    def f1s(self, candidate: ClassFilter) -> np.ndarray:
        """The sum of both F1 scores."""
        matcher = self._matcher(candidate)
        return _f1s(matcher.overlaps) + _f1s(matcher.pairs)

    def with_threshold(
        self, candidate: ClassFilter, shared_f1s: np.ndarray
    ) -> ClassFilter:
        """The fewer its events, the more the mean of all classes counts."""
        n_events = len(self.timeline.separate_events[self.label])
        f1s = n_events * self.f1s(candidate) + SHARED_EVENTS * shared_f1s
        # Smoothed, so that the best is not at the edge of a cliff.
        f1s = ndimage.gaussian_filter1d(f1s, 1, mode="nearest").round(6)
        threshold = round(float(np.median(_THRESHOLDS[f1s == f1s.max()])), 3)
        counts = self._matcher(candidate).overlaps
        if n_events >= MIN_EVENTS and _useful_threshold(counts) is None:
            # A few false alarms do not show that nearly all detections will be.
            if counts.at(threshold)[1] >= MIN_EVENTS:
                return self._silenced(candidate)
            logger.warning(
                f"Warning: {self.label} was hardly found in the validation "
                "data. Label more of it."
            )
        return replace(candidate, threshold=threshold)

    def _rivals(self) -> list[ClassFilter]:
        return super()._rivals() + self._finest()

    def _finest(self) -> list[ClassFilter]:
        """These keep a pause of one frame. Some drop very short detections."""
        frames = self._frames_in(self.timeline.separate_events[self.label])
        least = int(np.quantile(frames, 0.1)) // 3 | 1
        plain = _candidates([1], [1])
        return plain + [replace(each, min_frames=least) for each in plain]

    def _judge(self, curve: np.ndarray) -> float:
        """The event F1's area weighs as much as DCASE's two together."""
        # Each distinct score takes time, and only their order counts.
        odds = special.logit(curve.clip(_LEAST_SCORE, 1 - _LEAST_SCORE))
        rounded = np.where(np.isfinite(curve), odds.round(1), curve)
        matcher = Matcher(self.timeline, self.label, rounded)
        dcase = matcher.roc(PSDS1).area() + matcher.overlaps.average_precision()
        return dcase / 2 + matcher.pairs.interpolated_average_precision()


def _like(
    start: ClassFilter, candidates: Iterable[ClassFilter]
) -> list[ClassFilter]:
    """Wide boxes would let exclusive classes overlap, so those are left out."""
    return [
        replace(each, exclusive=start.exclusive)
        for each in candidates
        if each.box_frames <= 1 or not start.exclusive
    ]


def _f1s(counts: Counts) -> np.ndarray:
    return np.array([counts.f1_at(each) for each in _THRESHOLDS])


def _useful_threshold(counts: Counts) -> float | None:
    """The best in F1 of those that find events, and not only by chance."""
    best = counts.best_threshold()
    first = np.clip(best, *_THRESHOLD_RANGE) if np.isfinite(best) else THRESHOLD
    f1 = {}
    for threshold in (float(first), *_THRESHOLDS.tolist()):
        found, false = counts.at(threshold)
        if found >= max(_FEWEST_FOUND, _LEAST_PRECISION * (found + false)):
            f1[threshold] = counts.f1_at(threshold)
    return max(f1, key=f1.__getitem__, default=None)
