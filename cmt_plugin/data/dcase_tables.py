"""DCASE's own tables of labels. ``cmt_plugin.field`` reads all other kinds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cmt_plugin.data.tables import Table
from cmt_plugin.events import Event, times_problem
from cmt_plugin.text import plain_name

STRONG_COLUMNS = ("filename", "onset", "offset", "event_label")
WEAK_COLUMNS = ("filename", "event_labels")
UNKNOWN_COLUMN = "unknown_class"
_OTHER_TABLES = "cmt-sed train reads other tables."


def read_events(path: Path) -> dict[str, list[Event]]:
    """Each file's events, as written. A row with only a name has none."""
    table, rows = _rows(path, STRONG_COLUMNS)
    events: dict[str, list[Event]] = {name: [] for _, name, *_ in rows}
    numbers = table.number_reader()
    for line, name, onset, offset, label in rows:
        if onset or offset or label:
            start = numbers.number(onset, line, "onset")
            end = numbers.number(offset, line, "offset")
            if problem := times_problem(start, end):
                raise table.error(line, problem)
            if not label:
                cause = f"the event has no event_label. {_OTHER_TABLES}"
                raise table.error(line, cause)
            events[name].append(Event(start, end, plain_name(label)))
    numbers.finish()
    return events


def read_tags(path: Path) -> dict[str, list[str]]:
    """Each file's classes, sorted."""
    tags: dict[str, set[str]] = {}
    table, rows = _rows(path, WEAK_COLUMNS)
    for line, name, cell in rows:
        if ";" in cell or cell.startswith("["):
            raise table.error(line, f"join classes by commas. {_OTHER_TABLES}")
        classes = map(str.strip, plain_name(cell).split(","))
        tags.setdefault(name, set()).update(classes)
    return {name: sorted(classes - {""}) for name, classes in tags.items()}


def read_filenames(path: Path) -> list[str]:
    """The distinct names in a table's filename column."""
    table = Table(path, "filename")
    column = table.index("filename")
    return sorted({cells[column] for _, cells in table} - {""})


def strong_rows(name: str, events: Sequence[Event]) -> list[Sequence[object]]:
    """One file's rows under ``STRONG_COLUMNS``."""
    return [(name, *event[:3]) for event in events] or [(name, "", "", "")]


def reference_rows(
    events: Mapping[str, Sequence[Event]],
    unknown: Mapping[str, Sequence[Event]],
) -> list[Sequence[object]]:
    """Gives a reference as a table, with its unknown stretches.

    Such a stretch is a row without a class. If it concerns only one class, that
    is named in a fifth column, so that no program can take it for an event.
    """
    is_wide = any(e.label for stretches in unknown.values() for e in stretches)
    rows: list[Sequence[object]] = [
        STRONG_COLUMNS + (UNKNOWN_COLUMN,) * is_wide
    ]
    for name, known in events.items():
        rows += ((*row, *[""] * is_wide) for row in strong_rows(name, known))
        rows += (
            (name, onset, offset, "", *[label] * is_wide)
            for onset, offset, label, _ in unknown.get(name, ())
        )
    return rows


def _rows(path: Path, columns: Sequence[str]) -> tuple[Table, list[tuple]]:
    """Each row's line and cells. Another column might change their meaning."""
    table = Table(path, "filename")
    if sorted(filter(None, table.columns)) != sorted(columns):
        cause = f"expected the columns {', '.join(columns)}. {_OTHER_TABLES}"
        raise table.error(table.header_line, cause)
    table.refuse_extra_cells()
    order = [table.index(column) for column in columns]
    for line in (row.line for row in table.rows if not row.cells[order[0]]):
        raise table.error(line, "the row has no filename.")
    return table, [(n, *(cells[c] for c in order)) for n, cells in table.rows]
