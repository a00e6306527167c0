"""Text tables as people save them: the one place where they are parsed."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.data.numbers import NumberReader
from cmt_plugin.errors import InputError
from cmt_plugin.text import inert_cell, original_cell

MAX_TABLE_BYTES = 2**28
MAX_TITLE_LINES = 50
DELIMITERS = "\t;,"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_CELL = re.compile(
    r'(?: *("(?:[^"\t]|"")*(?:\t(?:[^"\t]|"")*)?") *|([^\t]*))\t'
)


class Row(NamedTuple):
    """A row's line in its file, and its cells: at least one for each column."""

    line: int
    cells: list[str]


class Header(NamedTuple):
    """The line above a table's rows, their separator, and the column names."""

    line: int
    delimiter: str
    cells: list[str]


class TextTable:
    """The rows under a header, parsed anew each time that they are iterated.

    Blank rows, code fences and repeats of the header are skipped. Cells stay
    text until ``numbers`` is asked for them.

    Arguments
    ---------
    path : pathlib.Path
        The file, for messages.
    lines : iterable of str
        All of its lines, which can be iterated more than once.
    header : Header
        Where the rows begin.

    Attributes
    ----------
    has_bare_quotes : bool
        Set it for a program that quotes nothing, so that a quotation mark in a
        tab-separated cell cannot swallow the rows after it.
    """

    def __init__(self, path: Path, lines: Iterable[str], header: Header):
        self.path = path
        self.lines = lines
        self.header_line, self.delimiter, self.header = header
        self.columns = [column_name(cell) for cell in self.header]
        self.has_bare_quotes = False

    def __iter__(self) -> Iterator[Row]:
        skipped: list[list[str]] = [[], ["```"], self.header]
        for line, cells in self._split_rows():
            if cells not in skipped:
                cells += [""] * (len(self.columns) - len(cells))
                yield Row(line, cells)

    @cached_property
    def rows(self) -> list[Row]:
        """Every row at once."""
        return list(self)

    def place(self, line: int) -> str:
        """Names the file and a line of it."""
        return f"{self.path}, line {line}"

    def error(self, line: int, cause: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.place(line)}: {cause}")

    def index(self, column: str) -> int:
        """Finds a column that must be there exactly once."""
        if self.columns.count(column) != 1:
            raise self.error(
                self.header_line,
                f"the header needs one column named {column}, and has: "
                + ", ".join(self.header),
            )
        return self.columns.index(column)

    def refuse_extra_cells(self) -> None:
        """Stops at a row whose cells cannot be matched to the columns."""
        for row in self.rows:
            self.check_width(row)

    def check_width(self, row: Row) -> None:
        """Refuses a row that has more cells than there are columns."""
        if len(row.cells) > len(self.columns):
            raise self.error(
                row.line,
                f"{len(row.cells)} cells under {len(self.columns)} column "
                f"names. Quote any cell that holds {self.delimiter!r}.",
            )

    def numbers(
        self, rows: Sequence[Row], columns: Sequence[int]
    ) -> list[list[float]]:
        """Reads finite numbers, with decimal points or with decimal commas."""
        reader = self.number_reader()
        values = [
            [reader.number(cells[c], line, self.header[c]) for c in columns]
            for line, cells in rows
        ]
        reader.finish()
        return values

    def number_reader(self) -> NumberReader:
        """Makes a reader for this table's numbers, to be given row by row."""
        # Spreadsheets write semicolons where the comma is the decimal mark.
        return NumberReader(self.path, comma_is_decimal=self.delimiter == ";")

    def _split_rows(self) -> Iterator[tuple[int, list[str]]]:
        line = self.header_line + 1
        body = islice(self.lines, self.header_line, None)
        if self.has_bare_quotes and self.delimiter == "\t":
            yield from _bare_rows(body, line)
            return
        ended = (text + "\n" for text in body)
        reader = _csv_reader(ended, self.delimiter, strict=True)
        try:
            for cells in reader:
                yield line, _trim(cells)
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"unbalanced quotes ({error}).") from error


class Table(TextTable):
    """A UTF-8 table with a header, separated by tabs, semicolons or commas.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    key_column : str
        A column by which the header is told from titles above it.
    streamed : bool
        Whether to read the file as it is iterated, with no limit on its size.
    """

    def __init__(
        self, path: Path, key_column: str, streamed: bool = False
    ) -> None:
        lines = _Lines(path) if streamed else read_text(path).split("\n")
        header = find_header(list(islice(lines, MAX_TITLE_LINES)), key_column)
        if header is None:
            raise InputError(
                f"{path}: found no header with a column named {key_column}. "
                "Separate columns by tabs, semicolons or commas."
            )
        super().__init__(path, lines, header)


class _Lines:
    """A UTF-8 file's lines, read anew each time that they are iterated."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such table.")
        self.path = path

    def __iter__(self) -> Iterator[str]:
        try:
            with open(self.path, encoding="utf-8-sig") as file:
                while line := file.readline(MAX_TABLE_BYTES):
                    if "\0" in line:
                        raise _not_text(self.path)
                    yield line.removesuffix("\n")
        except UnicodeDecodeError as error:
            raise _not_text(self.path) from error


def _not_text(path: Path) -> InputError:
    return InputError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".')


def read_text(path: Path) -> str:
    """Reads a UTF-8 file that is within the limit of size."""
    if not path.is_file():
        raise InputError(f"{path}: no such table.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    if "\0" in text:
        raise _not_text(path)
    return text


def find_header(lines: Sequence[str], key_column: str) -> Header | None:
    """Finds the first line, near the top, that has a column of this name."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        # Splitting every line would dominate the time for many small files.
        if key_column[:4] not in line.casefold():
            continue
        for delimiter in DELIMITERS:
            cells = split_line(line, delimiter)
            if key_column in map(column_name, cells):
                return Header(number, delimiter, cells)
    return None


def split_line(line: str, delimiter: str) -> list[str]:
    """Splits one line into cells, whether or not its quotes are balanced."""
    start = line[: csv.field_size_limit()]
    return _trim(next(_csv_reader([start], delimiter, strict=False)))


def column_name(cell: str) -> str:
    """Spells a header's cell without the differences that do not count.

    Example
    -------
    >>> column_name("Event label"), column_name("File Name")
    ('event_label', 'filename')
    """
    name = re.sub(r"[\s_-]+", "_", cell.casefold())
    return "filename" if name == "file_name" else name


def bare_cell(text: str) -> str:
    """Spells text for a program that quotes nothing, so that it reads back.

    Example
    -------
    >>> print(bare_cell('the "big" one'))
    the "big" one
    """
    if re.search(r"[\t\r\n]", text):
        raise InputError(
            f"{text!r} holds a tab or a line break, which this format cannot. "
            "Rename it, or write a DCASE table."
        )
    if _QUOTED.fullmatch(text):
        return '"' + text.replace('"', '""') + '"'
    return inert_cell(text)


def _bare_rows(
    lines: Iterable[str], first: int
) -> Iterator[tuple[int, list[str]]]:
    """Joins lines only where the next plainly closes a cell that is open."""
    number, row = first, ""
    for next_number, line in enumerate(lines, first):
        if '"' in line and _is_broken_cell(row, line):
            row += "\n" + line
            continue
        yield number, _split_at_tabs(row)
        number, row = next_number, line
    yield number, _split_at_tabs(row)


def _is_broken_cell(row: str, line: str) -> bool:
    opening, closing = row[row.rfind("\t") + 1 :], line.partition("\t")[0]
    return bool(_QUOTED.fullmatch(f"{opening}\n{closing}"))


def _split_at_tabs(line: str) -> list[str]:
    if '"' not in line:
        return _trim(line.split("\t"))
    # A spreadsheet that saves the file again does quote whole cells.
    return _trim(
        quoted[1:-1].replace('""', '"') if quoted else bare
        for quoted, bare in _CELL.findall(line + "\t")
    )


def _csv_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _trim(untrimmed: Iterable[str]) -> list[str]:
    cells = list(map(str.strip, untrimmed))
    while cells and not cells[-1]:
        cells.pop()
    if "'" in "".join(cells):
        return list(map(original_cell, cells))
    return cells
