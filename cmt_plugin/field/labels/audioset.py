"""AudioSet's strong labels, whose framed form also lists what is absent."""

from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels.columns import Layout, find_column
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.rows import RowReader, cell


def is_framed(table: TextTable) -> bool:
    """Whether each row says if its class is present or not."""
    names = "segment_id", "present"
    return all(find_column(table, name) is not None for name in names)


def read_framed(table: TextTable, layout: Layout, labels: LabelSet) -> None:
    """Reads the rows marked PRESENT as events."""
    column = find_column(table, "present")
    reader = RowReader(table, layout, labels)
    for row in reader:
        clip, mark = reader.clip(row), cell(row, column)
        if mark.upper() not in ("PRESENT", "NOT_PRESENT"):
            raise table.error(
                row.line, f"present is {mark!r}. Write PRESENT or NOT_PRESENT."
            )
        if mark.upper() == "PRESENT" and (times := reader.times(row)):
            reader.add(clip, row, *times)
