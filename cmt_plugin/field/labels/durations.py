"""Tables of recordings' lengths, with or without a header."""

from pathlib import Path

from cmt_plugin.data.numbers import is_time, read_numbers
from cmt_plugin.data.tables import read_text
from cmt_plugin.field.labels.headers import open_table
from cmt_plugin.field.labels.label_file import FILE_COLUMNS, LabelFile
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import listed_name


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
    source = LabelFile(path, LabelOptions())
    source.load(open_table(path, read_text(path), source.options))
    table = source.table
    source.assign(filename=source.find(*FILE_COLUMNS), duration="duration")
    if not source.has_header and len(source.keys) == 2 and is_time(table[1][0]):
        source.assign(filename=0, duration=1)
    if len(source.roles) < 2:
        raise source.error(
            "found no durations. Write a row for each recording, with its name "
            "and its length in seconds, under filename and duration."
        )
    [lengths] = read_numbers(table, [source.roles["duration"]])
    table.refuse(lengths <= 0, "the duration is not positive.")
    table.refuse_extra_cells()
    names = table.parse(source.roles["filename"], listed_name)
    seconds: dict[str, float] = {}
    for row, (name, length) in enumerate(zip(names, lengths.tolist())):
        if seconds.setdefault(name, length) != length:
            raise table.error(f"a second duration for {name}.", row)
    return seconds
