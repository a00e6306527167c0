"""Tables of recordings' lengths, with or without a header."""

from pathlib import Path

from cmt_plugin.data.numbers import is_time
from cmt_plugin.data.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    Header,
    TextTable,
    find_header,
    read_text,
    split_line,
)
from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.columns import FILE_COLUMNS, Layout, find_column
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.rows import RowReader


def read_durations(path: Path) -> dict[str, float]:
    """Reads each recording's length in seconds.

    Arguments
    ---------
    path : pathlib.Path
        A table of filename and duration, or of only those two in that order.

    Returns
    -------
    durations : dict
    """
    table = _open(path)
    name = find_column(table, *FILE_COLUMNS)
    length = find_column(table, "duration")
    name = table.index("filename") if name is None else name
    length = table.index("duration") if length is None else length
    labels = LabelSet()
    reader = RowReader(table, Layout(name, duration=length), labels)
    seconds: dict[int, float] = {}
    for row in reader:
        value = reader.seconds(row, length)
        if value <= 0:
            raise table.error(row.line, "the duration is not positive.")
        if seconds.setdefault(id(reader.clip(row)), value) != value:
            raise table.error(
                row.line, f"a second duration for {row.cells[name]}."
            )
    return {name: seconds[id(clip)] for name, clip in labels.clips.items()}


def _open(path: Path) -> TextTable:
    lines = read_text(path).split("\n")
    if header := find_header(lines, "filename") or find_header(
        lines, "duration"
    ):
        return TextTable(path, lines, header)
    for above, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS + " ":
            cells = split_line(line, delimiter)
            if len(cells) == 2 and is_time(cells[1]):
                header = Header(above, delimiter, ["filename", "duration"])
                return TextTable(path, lines, header)
    raise InputError(
        f"{path}: found no durations. Write a row for each recording, with its "
        "name and its length in seconds."
    )
