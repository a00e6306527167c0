"""DCASE's table of events, and other tables that have a header."""

from collections.abc import Mapping, Sequence
from typing import TextIO

from cmt_plugin.data.dcase_tables import (
    STRONG_COLUMNS,
    UNKNOWN_COLUMN,
    strong_rows,
)
from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels.cells import BLANK
from cmt_plugin.field.labels.columns import Layout, find_column
from cmt_plugin.field.labels.label_set import LabelSet, NamedEvents
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import RowReader, cell
from cmt_plugin.field.labels.soft import (
    assign_confidence,
    shares_in,
    take_as_soft,
)
from cmt_plugin.files import write_rows

DELIMITERS = {"tsv": "\t", "csv": ","}


def read(
    table: TextTable, layout: Layout, options: LabelOptions, labels: LabelSet
) -> None:
    """Reads a row for each event, with its soft label or score if it has one.

    Arguments
    ---------
    table : TextTable
        The rows.
    layout : Layout
        Their recording, times and class.
    options : LabelOptions
        The flags that say how to read it.
    labels : LabelSet
        Where the events go.
    """
    layout.fill(unknown_class=find_column(table, UNKNOWN_COLUMN))
    column = find_column(table, "confidence", "soft_label")
    if column in layout.others(table) and layout.soft is layout.score is None:
        assert column is not None
        is_dcase = set(STRONG_COLUMNS[1:]) <= set(table.columns)
        if options.expects_detections or not is_dcase:
            assign_confidence(table, layout, column, options, labels)
        elif shares_in(table, column) - {1.0}:
            take_as_soft(table, layout, column, labels)
    if layout.soft is None:
        layout.fill(score=find_column(table, "score"))
    RowReader(table, layout, labels).read_all()


def has_classes_without_times(table: TextTable, layout: Layout) -> bool:
    """Whether the table is what ``tag_rows`` gives."""
    has_class = False
    for row in table:
        if cell(row, layout.onset) or cell(row, layout.offset):
            return False
        has_class |= cell(row, layout.event_label).casefold() not in BLANK
    return has_class and layout.duration is None


def read_tags(table: TextTable, layout: Layout, labels: LabelSet) -> None:
    """Reads what ``tag_rows`` gives."""
    labels.is_weak = True
    reader = RowReader(table, layout, labels)
    for row in reader:
        reader.clip(row).tags += reader.classes(row, layout.event_label)


def write(
    file: TextIO,
    clips: NamedEvents,
    with_scores: bool = False,
    delimiter: str = "\t",
) -> None:
    """Writes a row for each event, and one for each recording without any.

    Arguments
    ---------
    file : text file
        Where the table goes.
    clips : iterable
        Each recording's name and events.
    with_scores : bool
        Whether to add each event's confidence, in a column named score.
    delimiter : str
        What lies between the columns.
    """
    write_rows(file, [STRONG_COLUMNS + ("score",) * with_scores], delimiter)
    for name, events in clips:
        rows = strong_rows(name, events)
        if with_scores:
            scores = [str(event.confidence) for event in events] or [""]
            rows = [(*row, score) for row, score in zip(rows, scores)]
        write_rows(file, rows, delimiter)


def tag_rows(tags: Mapping[str, Sequence[str]]) -> list[Sequence[object]]:
    """Gives weak labels as a table: a row for each class, with empty times."""
    rows = (
        (name, "", "", label)
        for name, classes in tags.items()
        for label in classes or [""]
    )
    return [STRONG_COLUMNS, *rows]
