"""Users' text: comparing names, keeping cells text, and printing tables."""

import io
import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from cmt_plugin.errors import InputError

# Excel misreads a CSV file's accents unless it begins with this.
UTF8_MARK = "\ufeff"
# What a spreadsheet would run. A number calls nothing, nor does a plain file
# name such as AudioSet's "-y01.wav", which other programs must match as it is.
# Apostrophes count too, so that adding one can always be undone.
FORMULA = re.compile(
    r"'*(?![+-][\d.]+$|-[\w./-]+\.\w+$)[=+@-].", re.DOTALL | re.ASCII
)


@lru_cache(maxsize=4096)
def inert_cell(text: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would run.

    Example
    -------
    >>> inert_cell("=1+1"), inert_cell("-1"), original_cell("'=1+1")
    ("'=1+1", '-1', '=1+1')
    """
    return f"'{text}" if FORMULA.match(text) else text


def original_cell(cell: str) -> str:
    """Undoes ``inert_cell``."""
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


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
    if text.startswith('"'):
        return '"' + text.replace('"', '""') + '"'
    return inert_cell(text)


def plain_name(name: str) -> str:
    """Removes differences that no one can see.

    macOS writes "ü" as two characters, and pasted text has no-break spaces.
    """
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def print_in_utf8() -> None:
    """For entry points: results are UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Aligns the first column left and the others right.

    Example
    -------
    >>> print(format_table([["class", "F1"], ["dog", 0.5], ["cat", None]]))
    class     F1
    dog    0.500
    cat        -
    """
    cells = [[_format_cell(value) for value in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*cells))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, values, others)])
        for name, *values in cells
    )


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else str(value)
