"""Counting the CSV that ``detect`` writes, some thousand rows at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import webencodings

from cmt_plugin.audio.clock import find_time
from cmt_plugin.data import tables
from cmt_plugin.data.numbers import as_number, check_times, read_numbers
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


def clock_tallies(
    path: Path, header: Header, options: LabelOptions, by_minute: bool
) -> Iterator[Tally]:
    """Counts a table's events, or those of each that was joined into the file.

    Arguments
    ---------
    path, header
        The file, and what ``clock_header`` gave.
    options : LabelOptions
        The classes' column and new names, and the classes and channel to keep.
    by_minute : bool
        As for ``Tally``.

    Yields
    ------
    tally : Tally
    """
    if options.columns or options.class_name or options.time_unit:
        raise InputError(
            f"{path}: detect's table takes no --columns, --class_name or "
            "--time_unit. For another column of classes, give --label_column."
        )
    class_column = tables.column_name(options.label_column or "event_label")
    for _, parts in groupby(_parts(path, header), itemgetter(0)):
        tally = Tally(by_minute)
        for _, table in parts:
            tracks = np.array(list(_tracks(table, tally)), dtype=object)
            column = table.index(class_column)
            names = table.parse(
                column, lambda c: new_name(plain_name(c), options)
            )
            # R fills a silent recording's row with NA, which may be a class.
            is_event = ~table.matches(table.index("onset"), BLANK.fullmatch)
            is_event |= ~table.matches(column, BLANK.fullmatch)
            is_event &= names.astype(bool)
            table, tracks = table.where(is_event), tracks[is_event]
            for event in zip(tracks, names[is_event], *_times(table, tracks)):
                tally.add(*event)
        yield tally


def _lines(path: Path) -> Iterator[str]:
    with open(path, "rb") as file:
        _, encoding = webencodings.decode(file.read(4), "utf-8")
    try:
        with open(path, encoding=encoding.codec_info.name) as text:
            yield from (line.replace(UTF8_MARK, "") for line in text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {tables.NOT_TEXT}") from error


def _parts(path: Path, header: Header) -> Iterator[tuple[int, Table]]:
    """Gives some rows, with the number of headers that lie above them."""
    lines = islice(_lines(path), header.line - 1, None)
    header_line, n_headers, n_read = next(lines), 1, header.line
    body: list[str] = []
    is_quoted = False
    for line in chain(lines, [header_line]):
        is_whole = len(body) >= _LINES_AT_ONCE * (1 + is_quoted)
        if is_whole or line == header_line:
            above = header._replace(line=n_read)
            table = tables.parse_table(path, "".join(body), above)
            table.refuse_extra_cells()
            table = replace(table, header=header)
            yield n_headers, table.where(~table.matches(0, tables.is_summary))
            n_read, body = n_read + len(body), []
        n_headers += line == header_line
        # A quoted name may hold a line break.
        is_quoted ^= line.count('"') % 2 == 1
        body.append(line)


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
    onsets, offsets = read_numbers(
        table, [*map(table.index, ["onset", "offset"])]
    )
    check_times(table, onsets, offsets)
    lengths = offsets - onsets
    durations = table.parse(table.index("duration"), as_number).astype(float)
    durations = np.where(durations > 0, durations, lengths)
    # This is 1 unless the audio is time-expanded.
    slowing = np.divide(
        lengths, durations, np.ones(len(table)), where=lengths > 0
    )
    slowing = slowing.round(1)
    starts = onsets / slowing.clip(1)
    is_sound = np.isclose(lengths, durations * slowing.clip(1), atol=1e-4)
    times = table.parse(table.index("start_time"), _clock_time)
    for row, (track, time) in enumerate(zip(tracks, times)):
        if not (time and track.start):
            is_sound[row] &= slowing[row].is_integer()
        elif time.utcoffset() == track.start.utcoffset():
            stated = (time - track.start).total_seconds()
            is_sound[row] &= abs(stated - starts[row]) < _ROUNDING_SECONDS
        else:
            is_sound[row] = False
    table.refuse(
        ~is_sound,
        "start_time or duration does not fit the other times. If you have "
        "corrected those, empty these two cells.",
    )
    table.refuse(
        starts >= [track.seconds for track in tracks],
        "the event starts after its recording has ended.",
    )
    return starts.tolist(), durations.tolist()


def _channel(text: str) -> int | None:
    if text and not re.fullmatch(r"[1-9]\d{0,3}([.,]0*)?", text):
        raise ValueError(f"the channel {text!r} is not a number from 1 up.")
    return int(as_number(text) or 0) or None


def _clock_time(text: str) -> datetime | None:
    if not (time := find_time(text)) and not BLANK.fullmatch(text):
        raise ValueError(
            f"{text[:60]!r} is not a time such as 2024-06-11T05:30:00. If a "
            "spreadsheet has changed it, use the table that detect wrote."
        )
    return time
