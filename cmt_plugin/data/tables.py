"""Text tables as people save them: the one place where they are parsed."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import webencodings

from cmt_plugin.errors import InputError
from cmt_plugin.text import UTF8_MARK, original_cell

MAX_TABLE_BYTES = 2**28
MAX_COLUMNS = 4_000
MAX_CELLS = 100_000_000
MAX_TITLE_LINES = 50
DELIMITERS = "\t;,"
NOT_TEXT = 'not UTF-8 text. Save it as "CSV UTF-8".'
_SUMMARY = re.compile(r"((.* |sub)?totals?|sum|mean|average) ?:?", re.I)
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
# Text that runs over both a tab and a line's end is two stray quotes.
_PLAINLY_QUOTED = r'"[^"\t]*(?:""[^"\t]*)*"|"[^"\n]*(?:""[^"\n]*)*"'


class Header(NamedTuple):
    """The line above a table's rows, their separator, and the column names."""

    line: int
    delimiter: str
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Rows of text, each of which knows its place in a file.

    Arguments
    ---------
    path : pathlib.Path
        The file, for messages.
    header : Header
        The columns' names. A row may have cells past the last of them.
    cells : numpy.ndarray
        Strings, [rows, columns].
    lines : numpy.ndarray
        Each row's number in the file.
    counted : str
        What those numbers count.
    """

    path: Path
    header: Header
    cells: np.ndarray
    lines: np.ndarray
    counted: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: int | None) -> np.ndarray:
        """A column's cells, which are blank if there is no such column."""
        if column is None or column >= self.cells.shape[1]:
            return np.array([""], dtype=object).repeat(len(self))
        return self.cells[:, column]

    @property
    def columns(self) -> list[str]:
        """The columns' names, as ``column_name`` spells them."""
        return list(map(column_name, self.header.cells))

    def index(self, column: str) -> int:
        """Finds a column that must be there exactly once."""
        if self.columns.count(column) != 1:
            raise self.error(
                f"the header needs one column named {column}, and has: "
                + ", ".join(self.header.cells)
            )
        return self.columns.index(column)

    def where(self, rows: np.ndarray | slice) -> "Table":
        """Keeps the rows of a mask, a slice or a list of positions."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def parse(self, column: int | None, read: Callable) -> np.ndarray:
        """Reads each distinct cell once. A ValueError is blamed on its row."""
        codes, texts = pd.factorize(self[column])
        values = np.empty(len(texts), dtype=object)
        for code, text in enumerate(texts):
            try:
                values[code] = read(text)
            except ValueError as error:
                row = int(np.argmax(codes == code))
                raise self.error(str(error), row) from error
        return values[codes]

    def matches(self, column: int | None, test: Callable) -> np.ndarray:
        """Marks the rows whose cell passes a test."""
        return self.parse(column, test).astype(bool)

    def place(self, row: int | None = None) -> str:
        """Names the file, and a row or else the header."""
        line = self.header.line if row is None else self.lines[row]
        return f"{self.path}, {self.counted} {line}" if line else str(self.path)

    def error(self, cause: str, row: int | None = None) -> InputError:
        """An error that names the file, and a row or else the header."""
        return InputError(f"{self.place(row)}: {cause}")

    def refuse(
        self, rows: np.ndarray, cause: str | Callable[[int], Any]
    ) -> None:
        """Raises at the first row of a mask. A function words it by its row."""
        if rows.any():
            row = int(rows.argmax())
            raise self.error(cause(row) if callable(cause) else cause, row)

    def refuse_extra_cells(self) -> None:
        """Stops at a row whose cells cannot be matched to the columns."""
        width = len(self.header.cells)
        self.refuse(
            any_filled(self.cells[:, width:]),
            lambda row: (
                f"{len(_trim(self.cells[row]))} cells under {width} "
                f"column names. Quote any cell that holds "
                f"{self.header.delimiter!r}."
            ),
        )


def read_text(path: Path) -> str:
    """Reads UTF-8, or what a byte-order mark names, within the size limit."""
    if not path.is_file():
        raise InputError(f"{path}: no such table.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB."
        )
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {NOT_TEXT}") from error
    if "\0" in text:
        raise InputError(f"{path}: {NOT_TEXT}")
    # Tables that were joined end to end have a mark before each header.
    text = text.replace(UTF8_MARK, "")
    return re.sub("\r\n?", "\n", text) if "\r" in text else text


def read_table(path: Path, key_column: str) -> Table:
    """Reads a table, whose header is told from titles by one of its columns."""
    text = read_text(path)
    lines = text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]
    header = find_header(path, lines, key_column)
    table = parse_table(path, below(text, header.line), header)
    table.refuse_extra_cells()
    return table


def find_header(path: Path, lines: Sequence[str], key_column: str) -> Header:
    """Finds the first of these lines that has a column of this name."""
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            cells = split_line(line, delimiter)
            if key_column in map(column_name, cells):
                return Header(number, delimiter, cells)
    raise InputError(
        f"{path}: found no header with a column named {key_column}. "
        "Separate columns by tabs, semicolons or commas."
    )


def below(text: str, n_lines: int) -> str:
    """Gives the text without its first lines."""
    return "".join(text.split("\n", n_lines)[n_lines:])


def parse_table(
    path: Path, body: str, header: Header, has_bare_quotes: bool = False
) -> Table:
    """Parses rows, and skips blank ones, code fences and repeated headers.

    Arguments
    ---------
    path : pathlib.Path
        The file, for messages.
    body : str
        Its text below the header.
    header : Header
        The line above the body. It has no cells in a table without a header.
    has_bare_quotes : bool
        Whether the table's program quotes nothing, so that a quotation mark
        which is not closed is part of its cell.

    Returns
    -------
    table : Table
    """
    if '"' in body:
        body = _with_whole_quotes(path, body, header, has_bare_quotes)
    content, delimiter = body.encode(), header.delimiter.encode()
    others = bytes(range(256)).translate(None, delimiter + b"\n")
    outline = content.translate(None, others) + b"\n"
    width = max(len(header.cells), max(map(len, io.BytesIO(outline))))
    n_lines = outline.count(b"\n")
    for count, limit, things in (
        (width, MAX_COLUMNS, "columns"),
        (width * n_lines, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"{path}: {count:,} {things}; the limit is {limit:,}."
            )
    # A full first row stops pandas from inferring the width.
    content = b"\n".join([delimiter.join([b'""'] * width), content, b""])
    try:
        cells = pd.read_csv(
            io.BytesIO(content),
            sep=header.delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).to_numpy(copy=True)[1:]
    except pd.errors.ParserError as error:
        raise InputError(f"{path}: not a table ({error}).") from error
    lines = header.line + 1 + np.arange(len(cells))
    if len(cells) < n_lines:
        breaks = ["".join(row).count("\n") for row in cells[:-1]]
        lines[1:] += np.cumsum(breaks, dtype=int)
    # Most files need no stripping, which would take as long as the parsing.
    padding = b" " + delimiter, b" \n", *{b"\t"} - {delimiter}
    if not body.isascii() or '"' in body or any(s in content for s in padding):
        cells = np.frompyfunc(str.strip, 1, 1)(cells)
    if "'" in body:
        cells = np.frompyfunc(original_cell, 1, 1)(cells)
    is_row, is_blank = cells[:, 0] != "```", cells[:, 0] == ""
    is_row[is_blank] = any_filled(cells[is_blank])
    if header.cells:
        again = np.flatnonzero(cells[:, 0] == header.cells[0])
        is_row[again] &= (
            cells[again, : len(header.cells)] != header.cells
        ).any(1)
    return Table(path, header, cells, lines).where(is_row)


def is_summary(cell: str) -> bool:
    """Whether a cell is how a spreadsheet's row of sums begins."""
    return cell[-1:] in "lsmneLSMNE:" and bool(_SUMMARY.fullmatch(cell))


def any_filled(cells: np.ndarray) -> np.ndarray:
    """Marks the rows that have text in any of their cells."""
    return np.asarray(cells.astype(bool).any(1))


def split_line(line: str, delimiter: str) -> list[str]:
    """Splits one line into cells, whether or not its quotes are balanced."""
    start = line[: csv.field_size_limit()]
    [cells] = csv.reader([start], delimiter=delimiter, skipinitialspace=True)
    return _trim(original_cell(cell.strip()) for cell in cells)


def column_name(cell: str) -> str:
    """Spells a header's cell without the differences that do not count.

    Example
    -------
    >>> column_name("Event label"), column_name("File Name")
    ('event_label', 'filename')
    """
    name = re.sub(r"[\s_-]+", "_", cell.casefold())
    return "filename" if name == "file_name" else name


def _with_whole_quotes(
    path: Path, body: str, header: Header, are_bare: bool
) -> str:
    """pandas would let a stray quotation mark swallow the rows after it."""
    inner = f"[^{header.delimiter}\n]"
    are_bare &= header.delimiter == "\t"
    whole = _PLAINLY_QUOTED if are_bare else _QUOTED

    def quoted(cell: re.Match) -> str:
        if cell[1] and not are_bare:
            line = header.line + 1 + body.count("\n", 0, cell.start())
            raise InputError(f"{path}, line {line}: unbalanced quotes.")
        return '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0]

    start = rf"(?<!{inner})" + " *" * (header.delimiter != " ")
    return re.sub(
        rf'{start}(?:(?:{whole}) *(?!{inner})|("{inner}*))', quoted, body
    )


def _trim(untrimmed: Iterable[str]) -> list[str]:
    cells = list(untrimmed)
    while cells and not cells[-1]:
        cells.pop()
    return cells
