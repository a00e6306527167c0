"""Finding where a label table begins, and whether it has a header."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from cmt_plugin.data.numbers import is_time
from cmt_plugin.data.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    Header,
    Table,
    below,
    parse_table,
    split_line,
)
from cmt_plugin.field.labels.label_file import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    TIME_WORDS,
    column_key,
)
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.track_names import is_audio_name

_KNOWN = {*FILE_COLUMNS, *CLASS_COLUMNS, "duration", "common_name"}
# A list may begin with many recordings that have no events.
_MOST_LINES = 2_000


def open_table(path: Path, text: str, options: LabelOptions) -> Table:
    """Parses the rows below any titles. Without a header, that has no cells.

    Example
    -------
    >>> table = open_table(Path(), "Pond, May\\n1.5\\t2\\ttoad", LabelOptions())
    >>> table.header.cells, table.cells.tolist()
    ([], [['1.5', '2', 'toad']])
    """
    lines = text.split("\n", _MOST_LINES)[:_MOST_LINES]
    named = (name for name in options.column_names if not name.isdecimal())
    known = _KNOWN.union(map(column_key, named))
    above, row = _first_row(lines)

    def n_known(line: Header) -> int:
        keys = set(map(column_key, line.cells))
        n_times = sum(bool(TIME_WORDS.search(key)) for key in keys - known)
        count = len(keys & known)
        if count or n_times > 1:
            count += n_times
        # A title's words may be columns' names too.
        return count * (line.delimiter != " " or 2 * count >= len(keys))

    headers = [
        line
        for line in above
        if not (is_time(line.cells[0]) or is_audio_name(line.cells[0]))
        and (n_known(line) > (row is not None) or _could_head(line, row))
    ]
    if headers:
        header = max(headers, key=lambda line: (n_known(line), len(line.cells)))
    else:
        plain = [s for s in above if s.delimiter != " " or is_time(s.cells[0])]
        row = row or max(plain, key=lambda s: len(s.cells), default=None)
        delimiter = row.delimiter if row else "\t"
        header = Header(_n_titles(lines, row), delimiter, [])
    # Raven, Audacity and ELAN quote nothing.
    is_bare = not header.cells or "begin_time" in _words(header)
    return parse_table(path, below(text, header.line), header, is_bare)


def _first_row(lines: list[str]) -> tuple[list[Header], Header | None]:
    """The first line with two times side by side, and all splits above it."""
    above: list[Header] = []
    spaced = None
    for split in _splits(lines):
        first = next(filter(None, split.cells))
        has_times = any(map(all, pairwise(map(is_time, split.cells[:12]))))
        if not has_times or column_key(first) in FILE_COLUMNS:
            above.append(split)
        elif split.delimiter != " ":
            return above, split
        else:
            # It may yet prove to be a title with a date in it.
            spaced = spaced or split
    last = spaced.line if spaced else len(lines) + 1
    return [s for s in above if s.line < last or s.delimiter != " "], spaced


def _splits(lines: list[str]) -> Iterator[Header]:
    """Splits each line in every way. Recordings' names are not titles."""
    n_titles = 0
    for number, line in enumerate(lines, 1):
        if not line.strip(DELIMITERS + ' "`'):
            continue
        present = [d for d in DELIMITERS if d in line] or ["\t"]
        present += [" "] * (" " in line)
        for delimiter in ["\t"] if "\t" in line else present:
            if cells := split_line(line, delimiter):
                yield Header(number, delimiter, cells)
        n_titles += not is_audio_name(_first_cell(line))
        if n_titles == MAX_TITLE_LINES:
            return


def _could_head(line: Header, row: Header | None) -> bool:
    """Tells a header, whose columns may mean anything, from a title."""
    if row is None or line.line > row.line:
        return False
    if line.delimiter != row.delimiter:
        # A row's own separator may be hidden by empty cells or by numbers.
        return len(line.cells) > 2 and line.delimiter == "\t"
    if len(line.cells) > 1 and TIME_WORDS.search(_words(line)):
        return True
    if line.delimiter == " ":
        return len(line.cells) == len(row.cells)
    return len(line.cells) >= min(len(row.cells), 3)


def _n_titles(lines: list[str], row: Header | None) -> int:
    """Counts the lines above the first that begins as a row does."""
    if row is None:
        return 0
    for number, line in enumerate(lines[: row.line - 1]):
        first = _first_cell(line)
        word = first.partition(" ")[0]
        # A row whose offset is mistyped must not pass for a title.
        if is_time(row.cells[0]):
            is_row = is_time(word)
        elif is_audio_name(row.cells[0]):
            is_row = is_audio_name(first) or is_audio_name(word)
        else:
            is_row = bool(re.fullmatch(r"(?!#|`|sep=)\S+", first))
        if is_row:
            return number
    return row.line - 1


def _words(line: Header) -> str:
    return column_key(" ".join(line.cells))


def _first_cell(line: str) -> str:
    return re.split(f"[{DELIMITERS}]", line, maxsplit=1)[0].strip(' "')
