"""Tables for the terminal."""

from collections.abc import Sequence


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
