"""Telling soft labels from a detector's scores, which look the same."""

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels.columns import Layout
from cmt_plugin.field.labels.label_set import SOFT_THRESHOLD, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import cell


def shares_in(table: TextTable, column: int) -> set[float]:
    """Gives a column's values, or none if its numbers are not from 0 to 1."""
    numbers = {as_number(row.cells[column]) for row in table}
    values = {number for number in numbers if number is not None}
    return values if all(0 <= value <= 1 for value in values) else set()


def take_as_soft(
    table: TextTable, layout: Layout, column: int, labels: LabelSet
) -> None:
    """Makes a column the soft labels, and tells the user how to undo that.

    Arguments
    ---------
    table : TextTable
        The table being read.
    layout : Layout
        Its columns. It is changed in place.
    column : int
        The position of the soft labels.
    labels : LabelSet
        Takes the note.
    """
    layout.soft = column
    name = table.header[column].removeprefix("column ")
    labels.note(
        f"read {table.header[column]} as soft labels, which are events above "
        f"{SOFT_THRESHOLD}; for a detector's scores, give --columns "
        f"score={name}",
        table.path,
    )


def assign_confidence(
    table: TextTable,
    layout: Layout,
    column: int,
    options: LabelOptions,
    labels: LabelSet,
) -> None:
    """Decides what a column of confidences is, where its format does not say.

    Arguments
    ---------
    table : TextTable
        The rows.
    layout : Layout
        It gets the column as ``soft`` or as ``score``.
    column : int
        The confidences.
    options : LabelOptions
        They say whether the file was given as a detector's output.
    labels : LabelSet
        Where notes go.
    """
    values = set() if options.expects_detections else shares_in(table, column)
    if values <= {1.0}:
        layout.score = column
    elif 0 in values or _has_a_row_a_second(table, layout):
        take_as_soft(table, layout, column, labels)
    elif min(values) > SOFT_THRESHOLD:
        layout.score = column
        what = (
            f"read every row as an event, whatever its {table.header[column]}"
        )
        labels.note(what, table.path)
    else:
        name = table.header[column].removeprefix("column ")
        raise table.error(
            next(r.line for r in table if as_number(r.cells[column]) in values),
            f"{table.header[column]} holds numbers from 0 to 1. Give --columns "
            f"soft={name} if they are soft labels, or score={name} if each row "
            "is a detection.",
        )


def _has_a_row_a_second(table: TextTable, layout: Layout) -> bool:
    """MAESTRO's rows each cover one whole second."""
    for row in table:
        onset = as_number(cell(row, layout.onset))
        if onset is not None and not (
            onset.is_integer()
            and as_number(cell(row, layout.offset)) == onset + 1
        ):
            return False
    return True
