"""Metrics as a table for the terminal."""

from collections.abc import Collection, Mapping
from typing import Any

from cmt_plugin.text import format_table

_TITLES = {
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "collar_f1": "collar F1",
    "intersection_f1": "intersection F1",
    "clip_f1": "clip F1",
}


def metrics_table(
    title: str, rows: Collection[tuple[str, Mapping[str, Any]]]
) -> str:
    """A row for each system or class, and a column for each metric it has.

    Example
    -------
    >>> figures = {"psds1": 0.25, "psds2": None}
    >>> print(metrics_table("class", [("dog", figures)]))
    class  PSDS1  PSDS2
    dog    0.250      -
    """
    names = [n for n in _TITLES if any(n in row for _, row in rows)]
    return format_table(
        [
            [title, *(_TITLES[name] for name in names)],
            *([label, *map(row.get, names)] for label, row in rows),
        ]
    )
