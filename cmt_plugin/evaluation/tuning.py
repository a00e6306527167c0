"""Choosing each class's post-processing on validation data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from cmt_plugin.evaluation.counts import Counts
from cmt_plugin.evaluation.event_matching import by_overlap
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.evaluation.scorer import Scorer
from cmt_plugin.evaluation.settings import INTERSECTION
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.events import Event
from cmt_plugin.scores import THRESHOLD

logger = logging.getLogger(__name__)

# With fewer events, the best filter is mostly luck.
MIN_EVENTS = 10
_THRESHOLD_RANGE, _HIGHEST_THRESHOLD = (0.05, 0.95), 1 - 1e-6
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


def tune_filters(
    raw: Mapping[str, RawScores],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[Event]],
    standard: Sequence[ClassFilter],
    unknown: Mapping[str, Sequence[Event]] | None = None,
) -> list[ClassFilter]:
    """Picks each class's smoothing by PSDS1, and then its threshold by F1.

    Arguments
    ---------
    raw : mapping
        A network's scores for the validation clips.
    classes : sequence of str
        The names of their columns.
    reference : mapping
        Those clips' true events.
    standard : sequence of ClassFilter
        What a class keeps if it has too few events, or if no filter does better
        by more than the noise. With too few, only a threshold that plainly
        fails is moved.
    unknown : mapping, optional
        The stretches of those clips that count in no score.

    Returns
    -------
    filters : list of ClassFilter
    """
    timestamps = {clip: scores.timestamps for clip, scores in raw.items()}
    duration = sum(times[-1] for times in timestamps.values())
    timeline = Timeline(timestamps, reference, duration, unknown)
    filters = list(standard)
    for k, label in enumerate(tqdm(classes, "Tuning post-processing", delay=2)):
        n_events = len(timeline.events.get(label, ()))
        if not n_events:
            continue
        outputs = [(s.frame[:, k], s.clip[:, k]) for s in raw.values()]
        tuner = _ClassTuner(timeline, label, outputs)
        if n_events >= MIN_EVENTS:
            filters[k] = tuner.from_many_events(standard[k])
        else:
            filters[k] = tuner.from_few_events(standard[k])
    return filters


class _ClassTuner:
    """One class's validation scores, under any filter."""

    def __init__(
        self,
        timeline: Timeline,
        label: str,
        outputs: Sequence[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self.timeline, self.label, self.outputs = timeline, label, outputs
        self.events = timeline.events[label]

    def from_many_events(self, standard: ClassFilter) -> ClassFilter:
        """Leaves the standard filter only on evidence."""
        candidates = [standard, *CANDIDATES, *self._on_own_scale()]
        best = max(candidates, key=lambda c: self._psds(self._curve(c)))
        if best != standard and not self._is_clearly_better(best, standard):
            best = standard
        threshold = _useful_threshold(self._counts(best))
        if threshold is not None:
            return replace(best, threshold=threshold)
        logger.warning(
            f"Warning: {self.label} was not learnt: on validation data, every "
            "threshold gives almost only false alarms. Its threshold is set "
            "so high that it is not detected. Label more of it."
        )
        highest = float(self._curve(standard).max())
        silent = np.clip(highest, _THRESHOLD_RANGE[1], _HIGHEST_THRESHOLD)
        return replace(standard, threshold=float(silent))

    def from_few_events(self, standard: ClassFilter) -> ClassFilter:
        """Moves only the threshold, and only if that mends many errors."""
        counts = self._counts(standard)
        threshold = _useful_threshold(counts)
        if threshold is None:
            return standard
        before, after = (
            len(self.events) - found + false
            for found, false in map(counts.at, [THRESHOLD, threshold])
        )
        # The variance of a count is the count.
        if before - after > _STANDARD_ERRORS_OF_FEW * np.sqrt(before + after):
            return replace(standard, threshold=threshold)
        return standard

    def _on_own_scale(self) -> list[ClassFilter]:
        """Candidates for events that are too short or too long for the rest."""
        frames = self.timeline.edges.searchsorted(self.events)
        length = int(np.median(np.diff(frames)))
        if length < _SHORT_EVENT_FRAMES:
            return _candidates([1], [1, 2])
        if length > _LONG_EVENT_FRAMES:
            return _candidates(
                [length // 4 | 1, length // 2 | 1], [length // 4]
            )
        return []

    def _is_clearly_better(
        self, ours: ClassFilter, theirs: ClassFilter
    ) -> bool:
        """A jackknife of the paired gain, over stretches with equal events."""
        curves = self._curve(ours), self._curve(theirs)
        firsts = len(self.events) * np.arange(1, _STRETCHES) // _STRETCHES
        stretch = self.events[firsts, 0].searchsorted(self.timeline.edges[1:])

        def gain(left_out: int) -> float:
            """In PSDS1, with no detection in one stretch."""
            first, second = (
                self._psds(np.where(stretch == left_out, -np.inf, curve))
                for curve in curves
            )
            return first - second

        gains = [gain(number) for number in range(_STRETCHES)]
        # The events of the stretch that is left out count as missed.
        error = np.std(gains) * _STRETCHES / np.sqrt(_STRETCHES - 1)
        return bool(gain(-1) > _STANDARD_ERRORS * error)

    def _counts(self, candidate: ClassFilter) -> Counts:
        curve = self._curve(candidate)
        return by_overlap(self.timeline, INTERSECTION, curve, self.label)

    def _curve(self, candidate: ClassFilter) -> np.ndarray:
        clips = [candidate(*clip) for clip in self.outputs]
        return self.timeline.join(clips, self.label)

    def _psds(self, curve: np.ndarray) -> float:
        return Scorer(self.timeline, {self.label: curve}).psds1().overall


def _useful_threshold(counts: Counts) -> float | None:
    """The best in F1 of those that find events, and not only by chance."""
    best = counts.best_threshold()
    first = np.clip(best, *_THRESHOLD_RANGE) if np.isfinite(best) else THRESHOLD
    f1 = {}
    for threshold in float(first), *np.linspace(*_THRESHOLD_RANGE, 19).tolist():
        found, false = counts.at(threshold)
        if found >= max(_FEWEST_FOUND, _LEAST_PRECISION * (found + false)):
            f1[threshold] = 2 * found / (found + false + counts.n_true)
    return max(f1, key=f1.__getitem__, default=None)
