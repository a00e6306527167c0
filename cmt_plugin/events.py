"""Sound events, and the clips that they belong to."""

import math
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from cmt_plugin.errors import InputError

# The longest recording.
MAX_HOURS = 48
MAX_SECONDS = MAX_HOURS * 3600.0
MAX_CLASSES = 2_000
# Seconds since 1970 have been above this since 2001.
_UNIX_TIME = 1e9
_ROUNDING_SECONDS = 2e-6

# A name that fits one of these and also a video, say, means the former.
PREFERRED_SUFFIXES = frozenset(
    ".wav .flac .ogg .oga .opus .mp3 .aif .aiff .w64 .rf64".split()
)
_DROPPED_SUFFIXES = PREFERRED_SUFFIXES | frozenset(
    """
    .m4a .m4b .aac .wma .amr .ac3 .wv .ape .mka .weba .3ga
    .mp4 .m4v .mov .mkv .webm .avi .3gp .3g2 .wmv .asf .flv .mpg .mpeg .mts
    .m2ts .ts .ogv .mxf
    """.split()
)
# Runs have always named clips of these kinds with their suffix, and still do.
_KEPT_SUFFIXES = frozenset(".aifc .au .bwf .caf .mp2 .sph .wave".split())
AUDIO_SUFFIXES = _DROPPED_SUFFIXES | _KEPT_SUFFIXES


class Event(NamedTuple):
    """One occurrence of a sound.

    Arguments
    ---------
    onset, offset : float
        Its start and its end, in seconds.
    label : str
        Its class.
    confidence : float
        A detector's score for it, or a soft label, from 0 to 1.

    Example
    -------
    >>> Event(1.5, 2.0, "dog").duration
    0.5
    """

    onset: float
    offset: float
    label: str
    confidence: float = 1.0

    @property
    def duration(self) -> float:
        """Its length in seconds."""
        return self.offset - self.onset


def merge_overlaps(
    events: Iterable[Event], touching: bool = True
) -> list[Event]:
    """Joins events of one class that overlap, or touch, and sorts by onset.

    Example
    -------
    >>> barks = [Event(1, 3, "dog"), Event(0, 2, "dog"), Event(3, 4, "dog")]
    >>> [event[:2] for event in merge_overlaps(barks)]
    [(0, 4)]
    >>> [event[:2] for event in merge_overlaps(barks, touching=False)]
    [(0, 3), (3, 4)]
    """
    merged: list[Event] = []
    latest: dict[str, int] = {}
    for event in (ordered := sorted(events)):
        onset, offset, label, _ = event
        place = latest.get(label)
        if place is None or onset > merged[place].offset:
            latest[label] = len(merged)
            merged.append(event)
        elif offset > (end := merged[place].offset):
            # A start plus a length may pass the next start by a rounding error.
            if touching or end - onset > _ROUNDING_SECONDS:
                merged[place] = merged[place]._replace(offset=offset)
            else:
                latest[label] = len(merged)
                merged.append(event._replace(onset=end))
    return merged if len(merged) == len(ordered) else sorted(merged)


def clip_to(events: Iterable[Event], duration: float) -> list[Event]:
    """Cuts events at the audio's end, dropping those left with no length."""
    return [
        event if event.offset <= duration else event._replace(offset=duration)
        for event in events
        if duration > event.onset < event.offset
    ]


def times_problem(onset: float, offset: float) -> str | None:
    """Says why an event cannot have these times, if it cannot."""
    if not (math.isfinite(onset) and math.isfinite(offset)):
        return "a time is not a finite number."
    if onset < 0:
        return f"the onset, {onset}, is negative."
    if onset > offset:
        return f"the onset, {onset}, is after the offset, {offset}."
    return None


def require_mostly_within(
    clips: Iterable[tuple[Iterable[Event], float]],
    source: object,
    advice: str = "",
) -> None:
    """Refuses labels that cannot be for their audio, which would teach silence.

    Arguments
    ---------
    clips : iterable
        Each recording's events as they were written, and its seconds.
    source : object
        Where they were written, for the message.
    advice : str
        What ends the message.
    """
    timed = [(e, seconds) for events, seconds in clips for e in events]
    # An event in too small a unit may still begin at 0.
    n_late = sum(e.onset >= end or e.offset > 10 * end for e, end in timed)
    if 2 * n_late <= len(timed):
        return
    cause = "Times must be in seconds, from the start of each clip."
    if all(event.onset > _UNIX_TIME for event, _ in timed):
        cause += " These look like clock times, counted from 1970."
    elif all(event.offset <= 1001 * end for event, end in timed):
        cause += " These would fit as milliseconds."
    raise InputError(
        f"{source}: {n_late} of {len(timed)} events begin after their audio "
        f"ends, or run far past it. {cause} {advice}".rstrip()
    )


def repair_events(
    events: list[Event], duration: float
) -> tuple[list[Event], list[str]]:
    """Fits events to their audio and to the scorer; says what that took."""
    inside = clip_to(events, duration)
    merged = merge_overlaps(inside, touching=False)
    changes = {}
    if inside != events:
        lasting = [event for event in events if event.onset < event.offset]
        is_cut = any(e.onset < duration < e.offset for e in lasting)
        changes = {
            "dropped an event of no length": len(lasting) < len(events),
            "dropped an event after the audio's end": len(inside)
            < len(lasting),
            "clipped an offset to the audio": is_cut,
        }
    changes["merged overlapping events"] = len(merged) < len(inside)
    return merged, [what for what, happened in changes.items() if happened]


def clip_id(filename: str) -> str:
    """Names a clip in scoring: its relative path without an audio suffix.

    Example
    -------
    >>> clip_id("Y0_30.000_40.000.wav"), clip_id("Y0_30.000_40.000")
    ('Y0_30.000_40.000', 'Y0_30.000_40.000')
    """
    path = PurePosixPath(filename)
    if path.suffix.lower() in _DROPPED_SUFFIXES:
        path = path.with_suffix("")
    # Ids become paths under a scores folder, and must stay inside it.
    return "/".join(p for p in path.parts if p not in (path.anchor, ".."))
