"""Matching detections with true events, at every threshold.

sed_scores_eval's own counting takes memory that grows with the square of a
clip's length and of the number of classes. These counts are equal to its own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cmt_plugin.evaluation.counts import Counts
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.settings import Collars, Criteria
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


def by_overlap(
    timeline: Timeline,
    criteria: Criteria,
    curve: np.ndarray,
    label: str,
    as_rates: bool = False,
) -> Counts:
    """Counts one class's found events and false alarms, by overlap.

    Arguments
    ---------
    timeline : Timeline
        The true events.
    criteria : Criteria
        How much overlap counts, and what a confusion of classes costs.
    curve : numpy.ndarray
        What ``timeline.join`` gave for the class.
    label : str
        The class.
    as_rates : bool
        Whether false alarms count for more if the class is known in less of
        the audio, so that all classes can be divided by one duration.

    Returns
    -------
    counts : Counts
    """
    detections = Detections.of(curve)
    before = timeline.seconds_before(label)[:, None]
    relevant = _is_covered(detections, timeline, before, criteria.dtc)
    false_alarms = detections.where(~relevant[:, 0])
    cost = 1 / timeline.known_share(label) if as_rates else 1.0
    costs = np.full(len(false_alarms.first), cost)
    if criteria.alpha_ct:
        costs += _cross_trigger_costs(false_alarms, timeline, label, criteria)
    found = _found_events(
        detections.where(relevant[:, 0]), timeline, label, criteria.gtc
    )
    n_true = len(timeline.events[label])
    return _counts(n_true, *found, *false_alarms.lifetimes(costs))


def one_to_one(timeline: Timeline, curve: np.ndarray, label: str) -> Counts:
    """Pairs events with detections, so that merges and splits cost.

    Both ends of a detection must be within a third of the event's length.

    Arguments
    ---------
    timeline, curve, label
        As for ``by_overlap``.

    Returns
    -------
    counts : Counts
    """
    detections, events = Detections.of(curve), timeline.separate_events[label]
    times = timeline.edges[np.c_[detections.first, detections.stop]]
    # A detection that fits an event has its middle in it.
    nearest = events[events[:, 0].searchsorted(times.mean(1)).clip(min=1) - 1]
    excess = np.abs(times - nearest) - _COLLAR_SHARE * np.diff(nearest)
    fits = (excess.round(_DECIMALS) <= 0).all(1)
    found, false = (detections.lifetimes(1 * some) for some in (fits, ~fits))
    return _counts(len(events), *found, *false)


def by_collar(
    timeline: Timeline, collars: Collars, curve: np.ndarray, label: str
) -> Counts:
    """Pairs detections with the events whose times they nearly share.

    Arguments
    ---------
    timeline, curve, label
        As for ``by_overlap``.
    collars : Collars
        How far their onsets and offsets may differ.

    Returns
    -------
    counts : Counts
        For the usual threshold alone.
    """
    detected = timeline.edges[true_runs(curve > THRESHOLD)]
    events = timeline.events[label]
    reach = collars.onset + 10**-_DECIMALS
    low = detected[:, 0].searchsorted(events[:, 0] - reach)
    counts = detected[:, 0].searchsorted(events[:, 0] + reach) - low
    event = np.repeat(np.arange(len(events)), counts)
    detection = np.arange(len(event)) + (low + counts - counts.cumsum())[event]
    shares = np.diff(events[event]) * [0, collars.offset_share]
    errors = np.abs(detected[detection] - events[event])
    excess = errors - np.maximum(shares, [collars.onset, collars.offset])
    fits = (excess.round(_DECIMALS) <= 0).all(1)
    pairs = sparse.csr_matrix(
        (fits[fits], (event[fits], detection[fits])),
        shape=(len(events), len(detected)),
    )
    found = (sparse.csgraph.maximum_bipartite_matching(pairs) >= 0).sum()
    false = len(detected) - found
    return Counts(len(events), np.ones(1), np.r_[found], np.r_[false])


def _counts(
    n_true: int,
    found_at: np.ndarray,
    found: np.ndarray,
    false_at: np.ndarray,
    false: np.ndarray,
) -> Counts:
    # The library cannot take an empty list, so one entry changes nothing.
    scores = np.r_[found_at, false_at, 0]
    changes = scores, np.r_[found, 0 * false, 0], np.r_[0 * found, false, 0]
    reached = np.isfinite(scores)
    return Counts(n_true, *(c[reached] for c in changes))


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


def _is_covered(
    detections: Detections, timeline: Timeline, before: np.ndarray, share: float
) -> np.ndarray:
    """For each detection and column of ``before``: is the share reached?"""
    first, stop = detections.first, detections.stop
    lengths = timeline.edges[stop] - timeline.edges[first]
    return _reaches(before[stop] - before[first], share * lengths[:, None])


def _reaches(seconds: np.ndarray, needed: np.ndarray) -> np.ndarray:
    needed = np.maximum(needed.round(_DECIMALS), 10**-_DECIMALS)
    return seconds.round(_DECIMALS) >= needed


def _cross_trigger_costs(
    false_alarms: Detections, timeline: Timeline, label: str, criteria: Criteria
) -> np.ndarray:
    """What each adds to the effective false positive rate, in false alarms."""
    before = timeline.all_seconds_before
    seconds = timeline.seconds_while_known(label)
    seconds = np.where(seconds.round(_DECIMALS) > 0, seconds, np.inf)
    rates = timeline.duration / seconds / (len(timeline.events) - 1)
    rates[list(timeline.events).index(label)] = 0
    triggers = _is_covered(false_alarms, timeline, before, criteria.cttc)
    return criteria.alpha_ct * (triggers @ rates)


def _found_events(
    relevant: Detections, timeline: Timeline, label: str, share: float
) -> tuple[np.ndarray, np.ndarray]:
    onsets, offsets = timeline.events[label].T
    start, end = timeline.edges[relevant.first], timeline.edges[relevant.stop]
    earliest = offsets.searchsorted(start, side="right")
    latest = onsets.searchsorted(end) - 1
    # Events between those two lie inside the detection, so it finds them.
    inside_at, inside = relevant.lifetimes((latest - earliest - 1).clip(min=0))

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
