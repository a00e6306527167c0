"""Finding where a label table begins, and whether it has a header."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from cmt_plugin.data.numbers import is_time
from cmt_plugin.data.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    Header,
    find_header,
    split_line,
)
from cmt_plugin.events import AUDIO_SUFFIXES
from cmt_plugin.field.labels.columns import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    column_key,
    names_a_time,
)
from cmt_plugin.field.labels.options import LabelOptions

_DCASE = frozenset(["onset", "event_labels"])
_KNOWN = frozenset(
    [*FILE_COLUMNS, *CLASS_COLUMNS, "onset", "offset", "duration"]
    + ["begin_time", "end_time", "starttime", "endtime", "common_name"]
)


def find_start(
    lines: Sequence[str], options: LabelOptions
) -> tuple[Header, bool] | None:
    """Finds the line that shows a table's columns, below any titles.

    Arguments
    ---------
    lines : sequence of str
        A file's lines.
    options : LabelOptions
        The columns that they name help to recognise a header.

    Returns
    -------
    start : Header
        The header, or the first row with times in a table that has none.
    is_header : bool
        Which of the two it is. None is returned for a file without text.

    Example
    -------
    >>> find_start(["Pond, May", "1.5\\t2\\ttoad"], LabelOptions())
    (Header(line=2, delimiter='\\t', cells=['1.5', '2', 'toad']), False)
    """
    header = find_header(lines, "filename")
    if header and _DCASE.intersection(map(column_key, header.cells)):
        return header, True
    named = {n for n in options.column_names if not n.isdecimal()}
    known = _KNOWN.union(map(column_key, named))

    def n_known(header: Header) -> int:
        keys = set(map(column_key, header.cells))
        return len(keys & known) + (sum(map(names_a_time, keys)) > 1)

    above: list[Header] = []
    first_row = None
    for splits in _top_lines(lines):
        timed = (s for s in splits if times_column(s.cells) is not None)
        if first_row := next(timed, None):
            break
        above += splits

    rows = {h.line for h in above if _begins_a_row(h.cells[0])}
    headers = [h for h in above if h.line not in rows]
    if first_row:
        headers = [h for h in headers if _could_head(h, first_row)]
    else:
        headers = [h for h in headers if h.delimiter != " "]
    if headers:
        best = max(headers, key=lambda h: (n_known(h), len(h.cells)))
        return best, bool(first_row or n_known(best))
    others = [line for line in above if line.delimiter != " "]
    start = first_row or max(others, key=lambda r: len(r.cells), default=None)
    return (start, False) if start else None


def times_column(cells: Sequence[str]) -> int | None:
    """Finds the first two adjoining times, if they are where a format has them.

    Example
    -------
    >>> times_column(["a.wav", "yard", "0.5", "3.25", "gate"])
    2
    """
    for column, pair in enumerate(zip(cells[:3], cells[1:4])):
        if all(map(is_time, pair)):
            return column
    return None


def is_audio_name(text: str) -> bool:
    """Whether the text ends as an audio file's name does."""
    return PurePosixPath(text).suffix.lower() in AUDIO_SUFFIXES


def _begins_a_row(text: str) -> bool:
    return is_audio_name(text) or is_time(text)


def _top_lines(lines: Sequence[str]) -> Iterator[list[Header]]:
    """Splits each line in every way. Recordings' names are not titles."""
    n_titles = 0
    for number, line in enumerate(lines, 1):
        splits = [
            Header(number, delimiter, cells)
            for delimiter in _delimiters(line)
            if (cells := split_line(line, delimiter)) and cells != ["```"]
        ]
        if splits:
            yield splits
            n_titles += not any(is_audio_name(s.cells[0]) for s in splits)
        if n_titles == MAX_TITLE_LINES:
            return


def _delimiters(line: str) -> str:
    if not line.strip(DELIMITERS + ' "'):
        return ""
    present = "".join(d for d in DELIMITERS if d in line)
    return present if "\t" in line else (present or "\t") + " " * (" " in line)


def _could_head(line: Header, first_row: Header) -> bool:
    """Tells a header, whose columns may mean anything, from a title."""
    if line.delimiter != first_row.delimiter:
        # A row's own separator may be hidden by empty cells or by numbers.
        return len(line.cells) > 2 and "\t" == line.delimiter
    has_times = len(line.cells) > 1 and any(map(names_a_time, line.cells))
    if line.delimiter == " ":
        return has_times or len(line.cells) == len(first_row.cells)
    return has_times or len(line.cells) >= min(len(first_row.cells), 3)
