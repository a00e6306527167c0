"""Events counted by recording and by period, beside the time recorded."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

from cmt_plugin.audio.clock import recorder_of

COLUMNS = "event_label", "count", "seconds", "recorded_seconds"
_STEPS = {"minute": 60, "hour": 3600, "day": 86400}
# Names state a start to the second, and tables an event's to the millisecond.
_CONTIGUOUS_SECONDS, _EDGE_SECONDS = 1.0, 0.002


@dataclass(slots=True)
class Total:
    """A number of events, and their seconds."""

    count: int = 0
    seconds: float = 0.0

    def add(self, count: int, seconds: float) -> None:
        """Takes in more events, or with negative numbers gives some up."""
        self.count += count
        self.seconds += seconds


# A recording or a period, its channel, its seconds, and each class's total.
Counted = tuple[str, int | None, float | None, dict[str, Total]]


@dataclass(slots=True)
class Track:
    """A recording, or one channel of it, and the events that began in it.

    Arguments
    ---------
    name : str
        The recording.
    channel : int, optional
        Counted from 1, if each was heard by itself.
    start : datetime.datetime, optional
        When it began, if that is known.
    seconds : float, optional
        Its length, if that is known.
    covered : frozenset of str, optional
        The classes that were listened for, if not all of them.
    """

    name: str
    channel: int | None = None
    start: datetime | None = None
    seconds: float | None = None
    covered: frozenset[str] | None = None
    # For each class and step of the clock.
    totals: dict[tuple[str, int], Total] = field(default_factory=dict)
    # By class, the length of an event at the start, and the totals of one at
    # the end. Either may be part of an event in the neighbouring file.
    heads: dict[str, tuple[Total, float]] = field(default_factory=dict)
    tails: dict[str, Total] = field(default_factory=dict)


class Tally:
    """Counts events as they come, and keeps none of them.

    Arguments
    ---------
    by_minute : bool
        Whether minutes must be told apart, and not only hours.
    """

    def __init__(self, by_minute: bool = False) -> None:
        self.step = _STEPS["minute" if by_minute else "hour"]
        self.tracks: dict[tuple[str, int | None], Track] = {}
        self.classes: set[str] = set()

    def add(self, track: Track, label: str, onset: float, span: float) -> None:
        """Counts an event of so many seconds, which is in one of ``tracks``."""
        self.classes.add(label)
        step = int((_since_midnight(track) + onset) // self.step)
        total = track.totals.setdefault((label, step), Total())
        total.add(1, span)
        if track.start and track.seconds:
            if onset < _EDGE_SECONDS:
                track.heads[label] = total, span
            if onset + span > track.seconds - _EDGE_SECONDS:
                track.tails[label] = total

    def join_across_files(self) -> int:
        """Joins the events that a file's end cut in two, and counts them."""
        recorders, n_joined = defaultdict(list), 0
        for track in self.tracks.values():
            if track.start:
                key = recorder_of(track.name), track.channel
                recorders[key, not track.start.tzinfo].append(track)
        for tracks in recorders.values():
            # Files that begin together are not one recorder's after all.
            if len({track.start for track in tracks}) < len(tracks):
                continue
            tracks.sort(key=lambda track: track.start or datetime.min)
            for one, after in filter(_are_contiguous, pairwise(tracks)):
                for label in one.tails.keys() & after.heads.keys():
                    total, span = after.heads.pop(label)
                    total.add(-1, -span)
                    one.tails[label].add(0, span)
                    if span > (after.seconds or 0) - _EDGE_SECONDS:
                        after.tails[label] = one.tails[label]
                    n_joined += 1
        return n_joined

    def table(self, by: str) -> Iterator[Sequence[object]]:
        """Gives a header, and a row for each class in all that was recorded."""
        has_channels = any(channel for _, channel in self.tracks)
        first = "filename" if by == "recording" else "period"
        yield first, *COLUMNS, *["channel"] * has_channels
        groups = self._recordings() if by == "recording" else self.periods(by)
        for name, channel, recorded, totals in groups:
            recorded = recorded and round(recorded, 6)
            for label, total in totals.items() or [("", Total())]:
                seconds = round(abs(total.seconds), 6)
                row = name, label, total.count, seconds, recorded
                yield *row, *[channel] * has_channels

    def periods(self, by: str) -> Iterator[Counted]:
        """Sums the recordings whose start is known, by minute, hour or day."""
        recorded: dict = defaultdict(float)
        totals: dict = defaultdict(lambda: defaultdict(Total))
        size = _STEPS[by]
        for track in self.tracks.values():
            if track.start is None or track.seconds is None:
                continue
            midnight = datetime.combine(track.start, datetime.min.time())
            first = _since_midnight(track)
            last, keys = round(first + track.seconds, 6), {}
            zone = _zone(track.start)
            for n in range(int(first // size), math.ceil(last / size)):
                start = (midnight + timedelta(seconds=n * size)).isoformat()
                # A day is one row even if the clock is put forward in it.
                name = start[:10] if by == "day" else start + zone
                keys[n] = key = name, track.channel or 0
                recorded[key] += min(last, (n + 1) * size) - max(
                    first, n * size
                )
            for (label, step), own in track.totals.items():
                key = keys[step * self.step // size]
                totals[key][label].add(own.count, own.seconds)
        zeros = dict.fromkeys(sorted(self.classes), Total())
        for key, seconds in sorted(recorded.items()):
            name, channel = key
            yield name, channel or None, seconds, zeros | totals.get(key, {})

    def zones(self) -> list[str]:
        """Names the clocks that the recordings' starts are on."""
        zones = {_zone(t.start) for t in self.tracks.values() if t.start}
        return sorted(f"UTC{z}" if z else "no stated zone" for z in zones)

    def _recordings(self) -> Iterator[Counted]:
        classes = sorted(self.classes)
        for track in self.tracks.values():
            covered = classes if track.covered is None else track.covered
            totals = {label: Total() for label in classes if label in covered}
            for (label, _), own in track.totals.items():
                totals.setdefault(label, Total()).add(own.count, own.seconds)
            if totals or track.covered is None:
                yield track.name, track.channel, track.seconds, totals


def _since_midnight(track: Track) -> float:
    if not (start := track.start):
        return 0.0
    seconds = 3600 * start.hour + 60 * start.minute + start.second
    return seconds + start.microsecond / 1e6


def _zone(time: datetime) -> str:
    return time.isoformat("T", "seconds")[19:]


def _are_contiguous(pair: tuple[Track, Track]) -> bool:
    one, after = pair
    assert one.start and after.start and one.seconds
    apart = (after.start - one.start).total_seconds()
    return apart > 0 and abs(apart - one.seconds) <= _CONTIGUOUS_SECONDS
