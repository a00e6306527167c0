"""What DCASE's tables mean: strong labels, weak labels, names and durations."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from cmt_plugin.data.tables import Row, Table
from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.files import write_tsv
from cmt_plugin.text import plain_name

STRONG_COLUMNS = ("filename", "onset", "offset", "event_label")
WEAK_COLUMNS = ("filename", "event_labels")
# How pandas, R and spreadsheets write the cells of a clip without events.
_BLANK = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-"])


def open_labels(path: Path) -> Table:
    """Opens a strong or a weak table, and refuses one of durations."""
    table = Table(path, "filename")
    labelled = {"onset", "event_label", "event_labels"} & set(table.columns)
    if "duration" in table.columns and not labelled:
        raise InputError(f"{path}: this table holds durations, not labels.")
    return table


def is_weak(table: Table) -> bool:
    """Whether a table gives classes without times."""
    return "onset" not in table.columns and "offset" not in table.columns


def strong_labels(table: Table) -> dict[str, list[Event]]:
    """Each file's events, as written. A row with only a name has none."""
    name, onset, offset, label = map(table.index, STRONG_COLUMNS)
    table.refuse_extra_cells()
    events: dict[str, list[Event]] = {
        _filename(table, row, name): [] for row in table.rows
    }
    timed = [
        row
        for row in table.rows
        if not {row.cells[c].casefold() for c in (onset, offset, label)}
        <= _BLANK
    ]
    for row, (start, end) in zip(timed, table.numbers(timed, [onset, offset])):
        if not row.cells[label]:
            raise table.error(row.line, "the event has no event_label.")
        if start < 0:
            raise table.error(row.line, f"the onset, {start}, is negative.")
        if start > end:
            raise table.error(
                row.line, f"the onset, {start}, is after the offset, {end}."
            )
        event = Event(start, end, _text(table, row, row.cells[label]))
        events[_filename(table, row, name)].append(event)
    return events


def weak_labels(table: Table) -> dict[str, list[str]]:
    """Each file's classes, sorted."""
    name, labels = map(table.index, WEAK_COLUMNS)
    # With commas between columns too, unquoted labels spill over the row's end.
    spills = table.delimiter == "," and labels == len(table.columns) - 1
    if not spills:
        table.refuse_extra_cells()
    classes: dict[str, set[str]] = defaultdict(set)
    for row in table.rows:
        cell = ",".join(row.cells[labels : None if spills else labels + 1])
        if ";" in cell or cell.startswith("['"):
            raise table.error(
                row.line, f"write {cell!r} as class names joined by commas."
            )
        names = (part.strip() for part in _text(table, row, cell).split(","))
        classes[_filename(table, row, name)].update(filter(None, names))
    return {filename: sorted(names) for filename, names in classes.items()}


def read_filenames(path: Path) -> list[str]:
    """The distinct names in a table's filename column."""
    table = Table(path, "filename")
    table.refuse_extra_cells()
    name = table.index("filename")
    return sorted({_filename(table, row, name) for row in table.rows})


def read_durations(path: Path) -> dict[str, float]:
    """Each file's length in seconds."""
    table = Table(path, "filename")
    name, duration = table.index("filename"), table.index("duration")
    table.refuse_extra_cells()
    durations: dict[str, float] = {}
    for row, [seconds] in zip(
        table.rows, table.numbers(table.rows, [duration])
    ):
        filename = _filename(table, row, name)
        if seconds <= 0:
            raise table.error(row.line, "the duration is not positive.")
        if durations.setdefault(filename, seconds) != seconds:
            raise table.error(row.line, f"a second duration for {filename}.")
    return durations


def strong_rows(name: str, events: Sequence[Event]) -> list[Sequence[object]]:
    """One file's rows under ``STRONG_COLUMNS``."""
    return [(name, *event[:3]) for event in events] or [(name, "", "", "")]


def write_strong_labels(
    path: Path, events: Mapping[str, Sequence[Event]]
) -> None:
    """Writes what ``strong_labels`` reads."""
    rows = (row for clip in events.items() for row in strong_rows(*clip))
    write_tsv(path, [STRONG_COLUMNS, *rows])


def _filename(table: Table, row: Row, column: int) -> str:
    if not row.cells[column]:
        raise table.error(row.line, "the row has no filename.")
    return _text(table, row, row.cells[column]).replace("\\", "/")


def _text(table: Table, row: Row, cell: str) -> str:
    if "\n" in cell:
        raise table.error(row.line, "a quoted name runs over several lines.")
    return plain_name(cell)
