"""Weak labels: each recording's classes, without times."""

from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels.columns import Layout
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.rows import RowReader


def read(table: TextTable, layout: Layout, labels: LabelSet) -> None:
    """Reads a table whose class column holds names joined by commas."""
    column = layout.event_label
    assert column is not None
    labels.is_weak = True
    reader = RowReader(table, Layout(layout.filename), labels)
    # With commas between columns too, unquoted labels spill over the row's end.
    spills = table.delimiter == "," and column == len(table.columns) - 1
    for row in table if spills else reader:
        text = ",".join(row.cells[column : None if spills else column + 1])
        reader.clip(row).tags += reader.split_classes(row, text, at_commas=True)
