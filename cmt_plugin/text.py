"""Users' text: comparing names, and printing tables."""

import io
import sys
import unicodedata
from collections.abc import Sequence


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
