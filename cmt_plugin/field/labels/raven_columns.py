"""Which of a Raven table's columns hold the times, the file and the class."""

import re

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels import birdnet
from cmt_plugin.field.labels.columns import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    Layout,
    column_key,
    find_column,
    header_error,
    names_of,
)
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import cell

_OWN_COLUMN = re.compile(
    r"selection|view|channel|confidence|score|rank|(begin|beg|end|delta)_.*"
    r"|file_offset|.*_(k?hz|db|fs|u|bits|samples|frames|time|freq)(_.*)?"
)
_REMARKS = re.compile(r"notes?|remarks?|comments?|annotator|observer|quality")


def fill_layout(
    table: TextTable, layout: Layout, options: LabelOptions, labels: LabelSet
) -> None:
    """Gives a column to each role for which the user chose none.

    Arguments
    ---------
    table : TextTable
        A Raven selection table.
    layout : Layout
        The user's choices. It is completed in place.
    options : LabelOptions
        How the user asked for labels to be read.
    labels : LabelSet
        Takes any notes on how the table was read.
    """
    begin = find_column(table, "onset", "begin_time")
    file_offset = find_column(table, "file_offset")
    # End Time is on the clock of Begin Time, not on that of File Offset.
    if begin is not None and layout.onset == file_offset:
        layout.onset = None
    layout.fill(filename=find_column(table, *FILE_COLUMNS), onset=begin)
    if layout.onset is not None:
        ends = ["offset"] * ("onset" in table.columns) + ["end_time", "offset"]
        layout.fill(offset=find_column(table, *ends))
    layout.fill(onset=file_offset, duration=find_column(table, "delta_time"))
    if not layout.has_times:
        raise header_error(table, "Save it with Begin Time and End Time.")
    if birdnet.is_birdnet(table):
        birdnet.fill_layout(table, layout)
    layout.fill(score=find_column(table, "score", "confidence"))
    layout.fill(event_label=find_column(table, "event_label"))
    if layout.event_label is None:
        layout.event_label = _class_column(table, layout, options, labels)


def _class_column(
    table: TextTable, layout: Layout, options: LabelOptions, labels: LabelSet
) -> int | None:
    """Users name their own columns, so the class is the only one left."""
    keys = {c: column_key(table.header[c]) for c in layout.others(table)}
    usual = [c for c, key in keys.items() if key in CLASS_COLUMNS]
    added = [c for c, key in keys.items() if not _OWN_COLUMN.fullmatch(key)]
    if len(added) == 1 and added == usual:
        return _chosen_unasked(table, added[0], options, labels)
    filled = _with_names(table, added)
    likely = [c for c in filled if not _REMARKS.fullmatch(keys[c])]
    if not filled or (options.class_name and not usual):
        return None
    if len(likely) == 1 and (likely[0] in usual or not usual):
        return _chosen_unasked(table, likely[0], options, labels)
    if not likely and len(usual) == 1:
        return usual[0]
    raise table.error(
        table.header_line,
        f"the class could be under {names_of(table, sorted({*usual, *filled}))}"
        ". Choose a column with --label_column, or if all selections are of "
        "one class, name it with --class_name.",
    )


def _with_names(table: TextTable, columns: list[int]) -> list[int]:
    """Picks the columns that hold something, and not only measurements."""
    values: dict[int, set[str]] = {column: set() for column in columns}
    for row in table if columns else ():
        for column, seen in values.items():
            seen.add(row.cells[column])
    chosen = []
    for column, seen in values.items():
        numbers = [as_number(text) for text in seen if text]
        if None in numbers or numbers and not any(n and n % 1 for n in numbers):
            chosen.append(column)
    return chosen


def _chosen_unasked(
    table: TextTable, column: int, options: LabelOptions, labels: LabelSet
) -> int:
    name = table.header[column]
    if options.label_column or column_key(name) not in CLASS_COLUMNS:
        labels.note(f"read the classes from the column {name}", table.path)
    return column


def recording_column(table: TextTable, layout: Layout) -> int | None:
    """Gives Begin File, unless only Begin Path tells two recordings apart."""
    path = find_column(table, "begin_path")
    if path is None or path == layout.filename:
        return layout.filename
    # Marks are for audio that lies apart from the other tables'.
    if layout.mark is not None:
        return path
    pairs = {(cell(row, layout.filename), row.cells[path]) for row in table}
    return layout.filename if len(dict(pairs)) == len(pairs) else path
