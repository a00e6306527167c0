"""DCASE's own tables, read strictly."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cmt_plugin.data.tables import Table
from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.field.labels import dcase, weak
from cmt_plugin.field.labels.columns import Layout
from cmt_plugin.field.labels.dcase import STRONG_COLUMNS, strong_rows
from cmt_plugin.field.labels.durations import read_durations
from cmt_plugin.field.labels.label_set import NO_CLASS, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import RowReader
from cmt_plugin.field.labels.weak import WEAK_COLUMNS
from cmt_plugin.files import write_tsv

__all__ = [
    "STRONG_COLUMNS",
    "WEAK_COLUMNS",
    "is_weak",
    "open_labels",
    "read_durations",
    "read_filenames",
    "strong_labels",
    "strong_rows",
    "weak_labels",
    "write_strong_labels",
]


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
    layout, labels = Layout(name, onset, offset, event_label=label), LabelSet()
    dcase.read(table, layout, LabelOptions(), labels)
    if places := labels.notes.get(NO_CLASS):
        raise InputError(f"{places[0]}: the event has no event_label.")
    return {
        name: [Event(*event[:3]) for event in clip.selections()]
        for name, clip in labels.clips.items()
    }


def weak_labels(table: Table) -> dict[str, list[str]]:
    """Each file's classes, sorted."""
    name, classes = map(table.index, WEAK_COLUMNS)
    labels = LabelSet()
    weak.read(table, Layout(name, event_label=classes), labels)
    return {name: sorted(set(c.tags)) for name, c in labels.clips.items()}


def read_filenames(path: Path) -> list[str]:
    """The distinct names in a table's filename column."""
    table, labels = Table(path, "filename"), LabelSet()
    reader = RowReader(table, Layout(table.index("filename")), labels)
    for row in reader:
        reader.clip(row)
    return sorted(labels.clips)


def write_strong_labels(
    path: Path,
    events: Mapping[str, Sequence[Event]],
    unknown: Mapping[str, Sequence[Event]] | None = None,
) -> None:
    """Writes events as a table in DCASE's format.

    Arguments
    ---------
    path : pathlib.Path
        The table to write.
    events : mapping
        Each file's events.
    unknown : mapping, optional
        For some files, the stretches in which a class is unknown.
    """
    write_tsv(path, dcase.reference_rows(events, unknown or {}))
