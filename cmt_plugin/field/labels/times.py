"""Making labels' times seconds of their audio, or refusing them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median

from cmt_plugin.audio.metadata import time_expansion
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import (
    MAX_HOURS,
    MAX_SECONDS,
    Event,
    clip_id,
    require_mostly_within,
)
from cmt_plugin.field.labels.label_set import ClipLabels, LabelSet, Unit
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.sounds import sample_rate_of, seconds_of

GIVE_THE_UNIT = "If its times are not seconds, give --time_unit ms or samples."
Clips = Mapping[str, ClipLabels]
# Whole numbers as large as these are more often milliseconds than seconds.
_DOUBTFUL_LENGTH, _DOUBTFUL_END = 30, 1000
_FEWEST_SEGMENTS, _SEGMENT_ROUNDING_SECONDS = 10, 0.001


def to_seconds(
    labels: LabelSet,
    clips: Clips,
    files: Mapping[str, str],
    rate: float | None,
    source: Path,
) -> None:
    """Converts times that count at a rate, or else at each file's own."""
    ends = (event.offset for clip in labels for event in clip.selections())
    if Unit.UNSTATED_FRACTIONS in labels.units and max(ends, default=0) < 1000:
        raise InputError(
            f"{source}: as milliseconds, all of its events would end within a "
            "second, so its times look like seconds, or its points mark "
            "thousands. If they are milliseconds, end their columns' names in "
            "_ms."
        )
    for name, clip in clips.items():
        if not (clip.events or clip.soft or clip.unknown):
            continue
        if not rate and name not in files:
            raise InputError(
                f"{source}: its times are in samples, and {name} is not beside "
                "it to tell their rate. Give --sample_rate."
            )
        _retime(clip, rate or sample_rate_of(files[name]))


def follow_audio(
    labels: LabelSet,
    clips: Clips,
    files: Mapping[str, str],
    options: LabelOptions,
    source: Path,
) -> None:
    """Stretches times for slowed audio, and refuses boxes above its band."""
    too_high, unclear, n_boxed, n_slowed = [], [], 0, 0
    for name, path in files.items():
        clip = clips[name]
        if clip.is_marks or not (clip.events or clip.soft):
            continue
        # Unusable audio is reported where it is read.
        with suppress(InputError, OSError):
            factor = time_expansion(Path(path))
            top = sample_rate_of(path) / 2 if clip.band else 0
            end = max(event.offset for event in clip.events + clip.soft)
            fits_slowed = (
                factor > 1 and end * factor <= seconds_of(path) * 1.001
            )
            n_boxed += bool(clip.band)
            n_slowed += factor > 1
            if fits_slowed and clip.band and clip.band[1] > top:
                _retime(clip, 1 / factor)
                what = "stretched real times to their time-expanded audio"
                labels.note(what, name)
            elif fits_slowed and not clip.band:
                unclear.append(name)
            elif clip.band and clip.band[0] >= top:
                too_high.append(name)
    if 2 * len(too_high) > n_boxed:
        raise InputError(
            f"{source}: every selection in {first_few(too_high, 3)} lies above "
            "half of the audio's sample rate. If the audio is time-expanded, "
            "multiply the times by its factor, and divide the frequencies. If "
            "it was resampled, use the original."
        )
    if unclear and len(unclear) == n_slowed and options.time_unit is None:
        raise InputError(
            f"{source}: {first_few(unclear, 3)} is time-expanded, and the "
            "labels end so early that they may be in real time. If so, "
            "multiply their times by the factor, TE. If they are times in the "
            "file, give --time_unit s."
        )


def are_segments(clips: Iterable[ClipLabels]) -> bool:
    """Whether a table's rows are fixed segments, such as BirdNET's.

    They have one length, unless a recording's end cuts one short. They also
    have scores, or else there are many, of whole seconds.
    """
    tables = [clip.events for clip in clips if clip.events]
    firsts = (min(rows) for rows in tables[:_FEWEST_SEGMENTS])
    length = max((row.duration for row in firsts), default=0)
    whole = []
    for rows in tables:
        end = max(row.offset for row in rows)
        for row in rows:
            if abs(row.duration - length) <= _SEGMENT_ROUNDING_SECONDS:
                whole.append(row)
            elif row.duration > length or row.offset < end:
                return False
    if any(row.confidence != 1 for row in whole):
        return len(whole) > 1
    in_seconds = all(row.onset % 1 == row.offset % 1 == 0 for row in whole)
    return length > 0 and in_seconds and len(whole) >= _FEWEST_SEGMENTS


def lengthen_instants(clips: Clips, seconds: float) -> None:
    """Makes each event of no length last so long, or until its class's next."""
    for clip in clips.values():
        for events in clip.events, clip.soft, clip.unknown:
            instants = sorted({(e.label, e.onset) for e in events})
            following = {a: b[1] for a, b in pairwise(instants) if a[0] == b[0]}
            for n, (onset, offset, label, _) in enumerate(events):
                if onset == offset:
                    end = round(onset + seconds, 9)
                    end = min(end, following.get((label, onset), end))
                    events[n] = events[n]._replace(offset=end)


def require_lengths(clips: Iterable[ClipLabels], source: object) -> None:
    """Refuses labels that are all instants, of which nothing would be left."""
    events = [e for clip in clips for e in clip.selections() if e.label]
    if events and all(event.onset == event.offset for event in events):
        raise InputError(
            f"{source}: every event is an instant, with no length. Give them "
            "one with --point_seconds."
        )


def require_fit(
    labels: LabelSet, clips: Clips, seconds: Mapping[str, float], source: object
) -> None:
    """Refuses times that do not fit the recordings' lengths, or likely ones.

    Arguments
    ---------
    labels : LabelSet
        What was read. Its times are taken for seconds by now.
    clips : mapping
        Its labels by recording.
    seconds : mapping
        The lengths that are known.
    source : object
        The label file, for messages.
    """
    events = {
        name: some
        for name, clip in clips.items()
        if (some := [event for event in clip.selections() if event.label])
    }
    if known := [(events[n], seconds[n]) for n in events if n in seconds]:
        return require_mostly_within(known, source, GIVE_THE_UNIT)
    ends = {n: max(e.offset for e in some) for n, some in events.items()}
    for name in (name for name in ends if ends[name] > MAX_SECONDS):
        raise InputError(
            f"{source}: {clip_id(name)} has a time of {ends[name]:,.0f} s, and "
            f"the limit is {MAX_HOURS} hours. Times count from the recording's "
            "start. " + GIVE_THE_UNIT
        )
    last = max(ends.values(), default=0)
    if labels.units == {Unit.UNSTATED_WHOLE} and last >= _DOUBTFUL_END:
        lengths = [event.duration for some in events.values() for event in some]
        # Segments of one length are seconds.
        is_fixed = len(lengths) > 1 and len(set(lengths)) == 1
        if median(lengths) >= _DOUBTFUL_LENGTH and not is_fixed:
            raise InputError(
                f"{source}: its times are whole numbers up to {last:,.0f}, "
                "which may be seconds, milliseconds or samples, and no audio "
                "is beside it to tell. Give --time_unit s, ms or samples."
            )


def _retime(clip: ClipLabels, per_second: float) -> None:
    for events in clip.events, clip.soft, clip.unknown:
        for n, (onset, offset, label, value) in enumerate(events):
            start, end = (round(t / per_second, 9) for t in (onset, offset))
            events[n] = Event(start, end, label, value)
