"""Matching one class's detections with its true events, at every threshold.

sed_scores_eval's own counting takes memory that grows with the square of a
clip's length and of the number of classes. These counts are equal to its own.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cmt_plugin.evaluation.counts import SECONDS_PER_HOUR, Counts, Roc
from cmt_plugin.evaluation.joined_clips import Segments, Timeline, ranges
from cmt_plugin.evaluation.settings import INTERSECTION, Collars, Criteria
from cmt_plugin.scores import THRESHOLD, true_runs

_DECIMALS = 6
# Under a half, so that no detection fits two events, and no event two of them.
_COLLAR_SHARE = 1 / 3


class Detections(NamedTuple):
    """Every stretch of frames that some threshold would detect.

    Arguments
    ---------
    first, stop : numpy.ndarray
        Each stretch's first frame, and the frame after its last.
    appears : numpy.ndarray
        It is detected once the threshold falls below this score.
    merges : numpy.ndarray
        Below this score it becomes part of a longer stretch.
    """

    first: np.ndarray
    stop: np.ndarray
    appears: np.ndarray
    merges: np.ndarray

    @classmethod
    def of(cls, curve: np.ndarray) -> "Detections":
        """Finds them in a curve that ``Timeline.join`` gave."""
        stop = _next_lower(curve)
        first = len(curve) - _next_lower(curve[::-1])[::-1]
        _, distinct = np.unique(first * len(curve) + stop, return_index=True)
        distinct = distinct[np.isfinite(curve[distinct])]
        first, stop = first[distinct], stop[distinct]
        merges = np.maximum(curve[first - 1], curve[stop])
        return cls(first, stop, curve[distinct], merges)

    def where(self, chosen: np.ndarray) -> "Detections":
        """Some of them."""
        return Detections(*(field[chosen] for field in self))

    def lifetimes(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores and changes that count an amount while each is detected."""
        return np.r_[self.appears, self.merges], np.r_[amounts, -amounts]


class Matcher:
    """Counts what one class's scores find, by each way of matching.

    Arguments
    ---------
    timeline : Timeline
        The clips and their reference.
    label : str
        The class, which has events there.
    curve : numpy.ndarray
        What ``timeline.join`` gave for it.
    """

    def __init__(
        self, timeline: Timeline, label: str, curve: np.ndarray
    ) -> None:
        self.timeline, self.label, self.curve = timeline, label, curve
        self.edges, self.events = timeline.edges, timeline.events[label]

    @cached_property
    def overlaps(self) -> Counts:
        """Where an event and its detections must overlap by half."""
        return self._by_overlap(INTERSECTION, cost=1.0)

    @cached_property
    def pairs(self) -> Counts:
        """Where each event needs its own detection, so merges and splits cost.

        Both ends of a detection must be within a third of the event's length.
        """
        detections = self._detections
        events = self.timeline.separate_events[self.label]
        times = self.edges[np.c_[detections.first, detections.stop]]
        # A detection that fits an event has its middle in it.
        after = events[:, 0].searchsorted(times.mean(1))
        nearest = events[after.clip(min=1) - 1]
        fits = _are_within(times, nearest, _COLLAR_SHARE * np.diff(nearest))
        found, false = (detections.lifetimes(1 * x) for x in (fits, ~fits))
        return _counts(len(events), *found, *false)

    def roc(self, criteria: Criteria) -> Roc:
        """The curve whose area is the class's own PSDS."""
        # False alarms count for more if the class is known in less audio.
        cost = 1 / self.timeline.known_share(self.label)
        counts = self._by_overlap(criteria, cost)
        return counts.roc(self.timeline.duration, criteria.max_efpr)

    def false_alarms_per_hour(self) -> float:
        """Those of ``overlaps``, while the class is known."""
        hours = self.timeline.duration / SECONDS_PER_HOUR
        share = self.timeline.known_share(self.label)
        return float(self.overlaps.at()[1] / (hours * share))

    def by_collar(self, collars: Collars) -> Counts:
        """Pairs events with detections whose times are near, at 0.5 alone."""
        detected = self.edges[true_runs(self.curve > THRESHOLD)]
        reach = collars.onset + 10**-_DECIMALS
        low = detected[:, 0].searchsorted(self.events[:, 0] - reach)
        high = detected[:, 0].searchsorted(self.events[:, 0] + reach)
        event, number = ranges(high - low)
        detection, true = low[event] + number, self.events[event]
        shares = np.diff(true) * [0, collars.offset_share]
        allowed = np.maximum(shares, [collars.onset, collars.offset])
        fits = _are_within(detected[detection], true, allowed)
        # A wide collar would reach over the gap between two clips.
        clip_at = self.timeline.clip_at
        fits &= clip_at(detected[detection, 0]) == clip_at(true[:, 0])
        found = _most_pairs(event[fits], detection[fits])
        false = len(detected) - found
        return Counts(len(self.events), np.ones(1), np.r_[found], np.r_[false])

    def by_segment(self, segments: Segments, as_mean: bool = False) -> Counts:
        """Scores each segment by its highest frame, or by their mean.

        A segment is positive if an event touches it. A negative one is left out
        if the class is unknown in any part of it.
        """
        scores = (segments.mean if as_mean else segments.highest)(self.curve)
        (begins, ends), (onsets, offsets) = self.events.T, segments.inner.T
        positive = begins.searchsorted(offsets) > ends.searchsorted(onsets)
        is_unknown = segments.highest(~self.timeline.known_frames(self.label))
        counted = positive | ~is_unknown
        return Counts.of_items(scores[counted], positive[counted])

    @cached_property
    def _detections(self) -> Detections:
        return Detections.of(self.curve)

    def _by_overlap(self, criteria: Criteria, cost: float) -> Counts:
        """Each false alarm has the given cost, and that of any confusion."""
        detections = self._detections
        before = self.timeline.seconds_before(self.label)[:, None]
        relevant = self._is_covered(detections, before, criteria.dtc)[:, 0]
        false_alarms = detections.where(~relevant)
        costs = np.full(len(false_alarms.first), cost)
        if criteria.alpha_ct:
            costs += self._cross_trigger_costs(false_alarms, criteria)
        found = self._found_events(detections.where(relevant), criteria.gtc)
        return _counts(len(self.events), *found, *false_alarms.lifetimes(costs))

    def _is_covered(
        self, detections: Detections, before: np.ndarray, share: float
    ) -> np.ndarray:
        """For each detection and column of ``before``: is the share reached?"""
        first, stop = detections.first, detections.stop
        lengths = self.edges[stop] - self.edges[first]
        return _reaches(before[stop] - before[first], share * lengths[:, None])

    def _cross_trigger_costs(
        self, false_alarms: Detections, criteria: Criteria
    ) -> np.ndarray:
        """What each adds to the effective rate, in false alarms."""
        timeline = self.timeline
        seconds = timeline.seconds_while_known(self.label)
        seconds = np.where(seconds.round(_DECIMALS) > 0, seconds, np.inf)
        rates = timeline.duration / seconds / (len(timeline.events) - 1)
        rates[list(timeline.events).index(self.label)] = 0
        before = timeline.all_seconds_before
        triggers = self._is_covered(false_alarms, before, criteria.cttc)
        return criteria.alpha_ct * (triggers @ rates)

    def _found_events(
        self, relevant: Detections, share: float
    ) -> tuple[np.ndarray, np.ndarray]:
        onsets, offsets = self.events.T
        start, end = self.edges[relevant.first], self.edges[relevant.stop]
        earliest = offsets.searchsorted(start, side="right")
        latest = onsets.searchsorted(end) - 1
        # Events between those two lie inside the detection, so it finds them.
        n_inside = (latest - earliest - 1).clip(min=0)
        inside_at, inside = relevant.lifetimes(n_inside)

        # The outer two may need several detections: follow their covered time.
        has_two = np.flatnonzero(latest > earliest)
        owner = np.r_[np.arange(len(start)), has_two]
        event = np.r_[earliest, latest[has_two]]
        overlap = np.minimum(end[owner], offsets[event])
        overlap -= np.maximum(start[owner], onsets[event])
        scores, changes = relevant.where(owner).lifetimes(overlap)
        event = np.tile(event, 2)
        order = np.lexsort((-scores, event))
        # Every detection merges in the end, so each event's sum returns to 0.
        needed = share * (offsets - onsets)[event[order]]
        is_found = _reaches(changes[order].cumsum(), needed)
        outer = np.diff(is_found.astype(int), prepend=0)
        return np.r_[inside_at, scores[order]], np.r_[inside, outer]


def _counts(
    n_true: int,
    found_at: np.ndarray,
    found: np.ndarray,
    false_at: np.ndarray,
    false: np.ndarray,
) -> Counts:
    # An entry at 0 changes no count, and lets a threshold lie below the rest.
    scores = np.r_[found_at, false_at, 0]
    changes = scores, np.r_[found, 0 * false, 0], np.r_[0 * found, false, 0]
    reached = np.isfinite(scores)
    return Counts(n_true, *(c[reached] for c in changes))


def _most_pairs(events: np.ndarray, detections: np.ndarray) -> int:
    """The size of the best matching, from the sorted pairs that fit.

    The detections that fit an event are consecutive. So it is best that events
    choose in the order of their last one, and each takes its first free one.
    """
    last = detections[events.searchsorted(events, side="right") - 1]
    order = last.argsort(kind="stable")
    taken, served = set(), None
    for event, detection in np.c_[events, detections][order].tolist():
        if event != served and detection not in taken:
            taken.add(detection)
            served = event
    return len(taken)


def _are_within(
    detected: np.ndarray, true: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """For rows of (onset, offset): is neither further off than is allowed?"""
    return ((np.abs(detected - true) - allowed).round(_DECIMALS) <= 0).all(1)


def _reaches(seconds: np.ndarray, needed: np.ndarray) -> np.ndarray:
    needed = np.maximum(needed.round(_DECIMALS), 10**-_DECIMALS)
    return seconds.round(_DECIMALS) >= needed


def _next_lower(curve: np.ndarray) -> np.ndarray:
    """For each finite score, the position of the next one below it."""
    longest = np.diff(np.flatnonzero(np.isinf(curve))).max()
    # minima[k][i] is the lowest of the 2**k scores from i on.
    minima = [curve]
    while (width := 2 ** (len(minima) - 1)) * 2 < longest:
        last = minima[-1]
        minima.append(np.minimum(last, np.roll(last, -width)))
    position = np.arange(len(curve))
    floor = np.where(np.isinf(curve), np.inf, curve)
    for k in reversed(range(len(minima))):
        position += (minima[k][position] >= floor) * 2**k
    return position
