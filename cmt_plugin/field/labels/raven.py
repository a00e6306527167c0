"""Raven's selection tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise
from sys import intern
from typing import TextIO

from cmt_plugin.data.tables import Row, TextTable, bare_cell
from cmt_plugin.events import Event
from cmt_plugin.field.labels import birdnet, marks
from cmt_plugin.field.labels.columns import Layout, column_key, find_column
from cmt_plugin.field.labels.label_set import UNNAMED, LabelSet, NamedEvents
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.raven_columns import fill_layout, recording_column
from cmt_plugin.field.labels.rows import (
    RowReader,
    add_times,
    cell,
    times_problem,
)
from cmt_plugin.text import plain_name

FILE_ENDING = ".Table.1.selections.txt"
_WRITTEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Begin File", "File Offset (s)"),
    "Annotation",
)
# Raven rounds File Offset to four decimals, and Begin Time to nine or more.
_ROUNDING_SECONDS = 1e-3


def is_raven(table: TextTable) -> bool:
    """Whether a table is Raven's, even with its main columns renamed."""
    keys = set(map(column_key, table.header))
    if "onset" in keys:
        return "file_offset" in keys and bool(keys & {"selection", "view"})
    return bool(keys & {"begin_time", "file_offset"})


def read(
    table: TextTable, layout: Layout, options: LabelOptions, labels: LabelSet
) -> None:
    """Reads each selection once, with its times in its own recording.

    Arguments
    ---------
    table : TextTable
        A selection table.
    layout : Layout
        The columns that the user chose.
    options : LabelOptions
        The other flags that say how to read it.
    labels : LabelSet
        Where the selections go.
    """
    table.has_bare_quotes = find_column(table, "begin_time") is not None
    file_offset = find_column(table, "file_offset")
    is_per_file = layout.onset is not None
    fill_layout(table, layout, options, labels)
    reader = RowReader(table, layout, labels)
    if file_offset == layout.onset:
        file_offset = None

    starts: dict[str, float] = {}
    crossing = []
    end_file = find_column(table, "end_file")
    for row, name, begin, end in _selections(reader):
        onset, offset = begin, end
        if file_offset is not None:
            onset, offset = _in_own_file(reader, row, file_offset, begin, end)
            starts[_base_name(name)] = begin - onset
        reader.add(reader.clip(row, name), row, onset, offset)
        if name and cell(row, end_file) not in ("", _base_name(name)):
            crossing.append((row, end))
    for row, end in crossing:
        _add_tail(reader, row, cell(row, end_file), end, starts)

    if file_offset is None and not is_per_file:
        _refuse_running_times(table, labels)
    if not labels.clips:
        labels.clip(UNNAMED)


def write(
    file: TextIO,
    clips: NamedEvents,
    with_scores: bool = False,
    high_hertz: float = 8000.0,
    name_empty: bool = True,
) -> None:
    """Writes a selection table, with times from each recording's own start.

    Arguments
    ---------
    file : text file
        Where it goes.
    clips : iterable
        Each recording's name and events.
    with_scores : bool
        Whether to add each event's confidence, under Score.
    high_hertz : float
        The top of every selection's box.
    name_empty : bool
        Whether a recording without events gets a selection of no length or
        class. A table that is named after its recording needs none.
    """
    print(*_WRITTEN_COLUMNS, *["Score"] * with_scores, sep="\t", file=file)
    numbers = count(1)
    for name, events in clips:
        for event in events or [Event(0.0, 0.0, "")] * name_empty:
            cells = _cells(next(numbers), name, event, high_hertz)
            extra = [event.confidence] * with_scores
            print(*cells, *extra, sep="\t", file=file)


def write_unmarked(
    file: TextIO, path: str, events: Sequence[Event], high_hertz: float
) -> None:
    """Writes a table of selections that count only once they are marked.

    Arguments
    ---------
    file : text file
        Where it goes.
    path : str
        The recording's whole path.
    events : sequence of Event
        The selections.
    high_hertz : float
        The top of every selection's box.
    """
    print(*_WRITTEN_COLUMNS, "Review Mark", "Begin Path", sep="\t", file=file)
    for number, event in enumerate(events, 1):
        cells = _cells(number, _base_name(path), event, high_hertz)
        print(*cells, marks.UNMARKED, bare_cell(path), sep="\t", file=file)


def _cells(number: int, name: str, event: Event, high_hertz: float) -> tuple:
    box = event.onset, event.offset, 0.0, high_hertz
    place = bare_cell(name), event.onset
    return number, "Spectrogram 1", 1, *box, *place, bare_cell(event.label)


def _selections(reader: RowReader) -> Iterator[tuple[Row, str, float, float]]:
    """Gives each selection's row, recording and times, in only one view."""
    table, layout = reader.table, reader.layout
    number, view = find_column(table, "selection"), find_column(table, "view")
    name_column = recording_column(table, layout)
    reader.layout = layout = replace(layout, filename=name_column)
    is_birdnet = birdnet.is_birdnet(table)
    seen: dict[tuple, tuple[str, str]] = {}
    for row in reader:
        name, label = cell(row, name_column), cell(row, layout.event_label)
        reader.clip(row)
        times = reader.times(row)
        if not times or times == (0, 0) and not label:
            continue
        if is_birdnet and label == birdnet.NOTHING_HEARD:
            continue
        key = intern(name), cell(row, number), *times
        shown = intern(cell(row, view)), intern(label)
        first = seen.setdefault(key, shown)
        if first is shown or (first[0] == shown[0] and first[1] != label):
            yield row, name, *times
        elif first[1] != label and number is not None:
            if plain_name(first[1]) != plain_name(label):
                raise table.error(
                    row.line,
                    f"this selection is {label!r} here, and {first[1]!r} in "
                    "another view. Give both rows the same class.",
                )


def _in_own_file(
    reader: RowReader, row: Row, file_offset: int, begin: float, end: float
) -> tuple[float, float]:
    onset = reader.seconds(row, file_offset)
    if abs(onset - begin) < _ROUNDING_SECONDS:
        return begin, end
    if reader.layout.filename is None:
        raise reader.table.error(
            row.line,
            "File Offset differs from Begin Time, so the table spans several "
            "recordings, but it does not name them. In Raven, add the "
            "measurement Begin File.",
        )
    offset = add_times(onset, end - begin)
    if problem := times_problem(onset, offset):
        raise reader.table.error(row.line, problem)
    return onset, offset


def _add_tail(
    reader: RowReader, row: Row, name: str, end: float, starts: dict[str, float]
) -> None:
    """Adds the part of a selection that lies in the next recording."""
    if name in starts and name in reader.clips and end > starts[name]:
        reader.add(reader.clips[name], row, 0.0, round(end - starts[name], 9))
    else:
        reader.labels.note(
            "left out the part of a selection that lies in the next recording",
            reader.table.place(row.line),
        )


def _refuse_running_times(table: TextTable, labels: LabelSet) -> None:
    """Without File Offset, times that never go back may run across files."""
    onsets = defaultdict(list)
    for name, clip in labels.clips.items():
        for event in clip.events + clip.soft:
            onsets[name].append(event.onset)
    spans = sorted((min(times), max(times)) for times in onsets.values())
    if len(spans) > 1 and all(a[1] < b[0] for a, b in pairwise(spans)):
        raise table.error(
            table.header_line,
            "the table names several recordings, and Begin Time may run on "
            "across them. In Raven, add the measurement File Offset. If each "
            'recording\'s times start at 0, give --columns "onset=Begin Time".',
        )


def _base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]
