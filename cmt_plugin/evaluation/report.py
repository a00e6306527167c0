"""Metrics as tables and notes for the terminal."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cmt_plugin.errors import first_few
from cmt_plugin.text import format_table

Rows = Collection[tuple[str, Mapping[str, Any]]]

_COUNTING = {"event_f1": "event F1", "events": "events", "found": "found"}
HEADLINES = {
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "collar_f1": "collar F1",
    "intersection_f1": "intersection F1",
    "clip_f1": "clip F1",
    **_COUNTING,
}
_DETAILS = {
    **_COUNTING,
    "precision": "precision",
    "recall": "recall",
    "average_precision": "AP",
    "false_alarms_per_hour": "false alarms/h",
    "false_alarms_per_empty_hour": "per empty h",
    "segment_f1": "segment F1",
    "mpauc": "mpAUC",
    "recording_average_precision": "recording AP",
}
TITLES = HEADLINES | _DETAILS | {"event_average_precision": "event AP"}


def metrics_table(title: str, rows: Rows) -> str:
    """A row for each system or class, and a column for each headline.

    Example
    -------
    >>> figures = {"psds1": 0.25, "psds2": None}
    >>> print(metrics_table("class", [("dog", figures)]))
    class  PSDS1  PSDS2
    dog    0.250      -
    """
    names = [n for n in HEADLINES if any(n in row for _, row in rows)]
    return _table(title, rows, names)


def details_table(title: str, rows: Rows) -> str:
    """The further figures that any row has; of none, no text.

    Example
    -------
    >>> figures = {"events": 3, "false_alarms_per_hour": 7.5, "mpauc": None}
    >>> print(details_table("class", [("dog", figures)]))
    class  events  false alarms/h
    dog         3             7.5
    """
    names = [n for n in _DETAILS if any(r.get(n) is not None for _, r in rows)]
    return _table(title, rows, names) if names else ""


def class_rows(figures: Mapping[str, Any]) -> Rows:
    """A row for each class of ``Evaluation.as_json``, and one for them all."""
    return [*figures["per_class"].items(), ("overall", figures)]


def note_on(names: Sequence[str], text: str, limit: int = 5) -> list[str]:
    """A sentence that ends in some names; if there are none, no sentence."""
    return [f"{text}: {first_few(names, limit)}."] if names else []


def paragraphs(*texts: str) -> str:
    """Those of the texts that are not empty, with blank lines between."""
    return "\n\n".join(filter(None, texts))


def decimals(name: str) -> int:
    """How many of a metric's decimals are worth showing."""
    is_count = name in ("events", "found")
    return 0 if is_count else 1 if name.endswith("_hour") else 3


def _table(title: str, rows: Rows, names: Sequence[str]) -> str:
    def cell(name: str, value: float | None) -> str | None:
        """The value as text."""
        return None if value is None else f"{value:.{decimals(name)}f}"

    return format_table(
        [
            [title, *(TITLES[name] for name in names)],
            *(
                [label, *(cell(name, row.get(name)) for name in names)]
                for label, row in rows
            ),
        ]
    )
