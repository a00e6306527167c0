"""Counting the CSV that ``detect`` writes, some thousand rows at a time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

import numpy as np
import webencodings

from cmt_plugin.audio.clock import find_time
from cmt_plugin.data import tables
from cmt_plugin.data.numbers import check_times, read_numbers
from cmt_plugin.data.tables import Header, Table
from cmt_plugin.errors import InputError
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS
from cmt_plugin.field.findings.tally import Tally, Track
from cmt_plugin.field.labels.classes import new_name
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import BLANK
from cmt_plugin.text import UTF8_MARK, plain_name

_LINES_AT_ONCE = 20_000
# Times are cut to the millisecond.
_ROUNDING_SECONDS = 0.002


def clock_header(path: Path) -> Header | None:
    """Gives a file's header, if it is that of a table with clock times."""
    if not path.is_file():
        return None
    try:
        lines = list(islice(_lines(path), tables.MAX_TITLE_LINES))
        return tables.find_header(path, lines, "recording_seconds")
    except InputError:
        return None


def add_clock_table(
    path: Path, header: Header, options: LabelOptions, tally: Tally
) -> set[str]:
    """Counts a table's events in a tally that has no recordings yet.

    Arguments
    ---------
    path, header
        The table, and what ``clock_header`` gave.
    options : LabelOptions
        The classes and the channel to keep, and the classes' new names.
    tally : Tally
        Gets the recordings and the events.

    Returns
    -------
    classes : set of str
        All that the table names, before renaming.
    """
    found: set[str] = set()
    for table in _parts(path, header):
        tracks = np.array(list(_tracks(table, tally)), dtype=object)
        labels = table.parse(table.index("event_label"), plain_name)
        found.update(labels)
        names = {label: new_name(label, options) for label in set(labels)}
        is_event = ~table.matches(table.index("onset"), BLANK.fullmatch)
        is_event |= ~table.matches(table.index("event_label"), BLANK.fullmatch)
        is_event &= labels != ""
        table, tracks = table.where(is_event), tracks[is_event]
        times = zip(tracks, labels[is_event], *_times(table, tracks))
        for track, label, onset, duration in times:
            if name := names[label]:
                tally.add(track, name, onset, duration)
    return found - {""}


def _lines(path: Path) -> Iterator[str]:
    with open(path, "rb") as file:
        _, encoding = webencodings.decode(file.read(4), "utf-8")
    try:
        with open(path, encoding=encoding.codec_info.name) as text:
            yield from (line.replace(UTF8_MARK, "") for line in text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {tables.NOT_TEXT}") from error


def _parts(path: Path, header: Header) -> Iterator[Table]:
    lines, n_read = islice(_lines(path), header.line, None), header.line
    while body := "".join(islice(lines, _LINES_AT_ONCE)):
        # A quoted name may hold a line break.
        if body.count('"') % 2:
            for line in islice(lines, _LINES_AT_ONCE):
                body += line
                if line.count('"') % 2:
                    break
        table = tables.parse_table(path, body, header._replace(line=n_read))
        table.refuse_extra_cells()
        n_read += body.count("\n")
        yield table.where(~table.matches(0, tables.is_summary))


def _tracks(table: Table, tally: Tally) -> Iterator[Track]:
    """Gives each row's recording, and lists those that are new."""
    table.refuse(table[table.index("filename")] == "", "it has no filename.")
    [lengths] = read_numbers(table, [table.index("recording_seconds")])
    table.refuse(
        (lengths <= 0) | (lengths > MAX_SECONDS),
        f"recording_seconds must be above 0, and within {MAX_HOURS} hours.",
    )
    column = table.index("channel") if "channel" in table.columns else None
    rows = zip(
        table[table.index("filename")],
        table.parse(column, _channel),
        table.parse(table.index("recording_start"), _clock_time),
        lengths.tolist(),
    )
    for row, (name, channel, start, seconds) in enumerate(rows):
        if (track := tally.tracks.get((name, channel))) is None:
            track = Track(name, channel, start, seconds)
            tally.tracks[name, channel] = track
        if (track.start, track.seconds) != (start, seconds):
            raise table.error(
                f"an earlier row gives {name} another recording_start or "
                "recording_seconds.",
                row,
            )
        yield track


def _times(table: Table, tracks: np.ndarray) -> tuple[list, list]:
    """Each event's start in its recording, and its length, in real seconds."""
    columns = [table.index("onset"), table.index("duration")]
    onsets, durations = read_numbers(table, columns)
    check_times(table, onsets, onsets + durations)
    times = table.parse(table.index("start_time"), _clock_time)
    for row, (track, time) in enumerate(zip(tracks, times)):
        # They differ from the onsets where the audio is time-expanded.
        if time and track.start:
            is_alike = time.utcoffset() == track.start.utcoffset()
            onsets[row] = (
                (time - track.start).total_seconds() if is_alike else -1
            )
    lengths = np.array([track.seconds for track in tracks])
    is_timed = np.array([bool(track.start) for track in tracks], dtype=bool)
    table.refuse(
        is_timed & ((onsets < -_ROUNDING_SECONDS) | (onsets >= lengths)),
        "the event starts outside its recording. If you have corrected "
        "recording_start, empty the column start_time.",
    )
    return onsets.clip(0).tolist(), durations.tolist()


def _channel(text: str) -> int | None:
    if text and not (text.isdecimal() and int(text)):
        raise ValueError(f"the channel {text!r} is not a number from 1 up.")
    return int(text) if text else None


def _clock_time(text: str) -> datetime | None:
    if not (time := find_time(text)) and not BLANK.fullmatch(text):
        raise ValueError(
            f"{text[:60]!r} is not a time such as 2024-06-11T05:30:00. If a "
            "spreadsheet has changed it, use the table that detect wrote."
        )
    return time
