"""Text tables as people save them: the one place where they are parsed."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.errors import InputError

MAX_TABLE_BYTES = 2**28
_TITLE_LINES = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    """A row's line in its file, and its cells: at least one for each column."""

    line: int
    cells: list[str]


class Table:
    """A UTF-8 table with a header, separated by tabs, semicolons or commas.

    Titles above the header, blank rows, code fences and repeats of the header
    are skipped. Cells stay text until ``numbers`` is asked for them.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    key_column : str
        A column by which the header is recognised.
    """

    def __init__(self, path: Path, key_column: str) -> None:
        self.path = path
        lines = io.StringIO(_read_text(path))
        self.header_line, self.delimiter, self.header = self._find_header(
            lines, key_column
        )
        self.columns = [_column_name(cell) for cell in self.header]
        self.rows = list(self._read_rows(lines))

    def error(self, line: int, cause: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.path}, line {line}: {cause}")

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
        for line, cells in self.rows:
            if len(cells) > len(self.columns):
                raise self.error(
                    line,
                    f"{len(cells)} cells under {len(self.columns)} column "
                    f"names. Quote any cell that holds {self.delimiter!r}.",
                )

    def numbers(
        self, rows: Sequence[Row], columns: Sequence[int]
    ) -> list[list[float]]:
        """Reads finite numbers, with decimal points or with decimal commas."""
        self._check_decimal_mark(
            (line, cells[column]) for line, cells in rows for column in columns
        )
        return [[self._number(row, c) for c in columns] for row in rows]

    def _number(self, row: Row, column: int) -> float:
        text = row.cells[column]
        if _NUMBER.fullmatch(text):
            value = float(text.replace(",", "."))
            if math.isfinite(value):
                return value
        raise self.error(
            row.line, f"{self.header[column]} is {text!r}, not a plain number."
        )

    def _check_decimal_mark(self, cells: Iterable[tuple[int, str]]) -> None:
        point, commas = None, []
        for line, text in cells:
            if "," in text:
                commas.append((line, text))
            elif point is None and "." in text:
                point = f"line {line} has {text!r}"
        if not commas:
            return
        line, text = commas[0]
        if point:
            raise self.error(
                line,
                f"{text!r} has a comma, but {point}. Use one decimal mark.",
            )
        # Spreadsheets write semicolons where the comma is the decimal mark.
        if self.delimiter != ";" and all(
            _MAYBE_THOUSANDS.fullmatch(text) for _, text in commas
        ):
            raise self.error(
                line,
                f"the comma in {text!r} could mark decimals or thousands. "
                "Use decimal points, and no thousands separator.",
            )

    def _find_header(
        self, lines: Iterator[str], key_column: str
    ) -> tuple[int, str, list[str]]:
        for number, line in zip(range(1, _TITLE_LINES + 1), lines):
            for delimiter in "\t;,":
                start = line[: csv.field_size_limit()]
                cells = _trim(next(_split([start], delimiter, strict=False)))
                if key_column in map(_column_name, cells):
                    return number, delimiter, cells
        raise InputError(
            f"{self.path}: found no header with a column named {key_column}. "
            "Separate columns by tabs, semicolons or commas."
        )

    def _read_rows(self, lines: Iterator[str]) -> Iterator[Row]:
        reader = _split(lines, self.delimiter, strict=True)
        line = self.header_line + 1
        try:
            for cells in map(_trim, reader):
                if cells not in ([], ["```"], self.header):
                    missing = len(self.columns) - len(cells)
                    yield Row(line, cells + [""] * missing)
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"unbalanced quotes ({error}).") from error


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such table.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB."
        )
    advice = f'{path}: not UTF-8 text. Save it as "CSV UTF-8".'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(advice) from error
    if "\0" in text:
        raise InputError(advice)
    return text


def _split(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _trim(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s_-]+", "_", cell.casefold())
    return "filename" if name == "file_name" else name
