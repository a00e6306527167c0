"""Which column of a table holds what, by its name or as the user says."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cmt_plugin.data.tables import TextTable, column_name
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.text import plain_name

MAX_COLUMNS = 4_000
# Only names on whose meaning real files agree, the most specific first.
FILE_COLUMNS = (
    *("filename", "begin_file", "begin_path", "audiofilename"),
    *("audio_filename", "audio_file", "fname", "filepath", "file_path"),
    *("slice_file_name", "segment_id", "in_file", "file", "path"),
)
CLASS_COLUMNS = (
    *("event_label", "event_labels", "label", "labels", "class", "class_name"),
    *("annotation", "species", "category", "tags"),
)
_TIME_WORDS = re.compile(r"start|begin|onset|offset|stop|(^|_)end")
_INDEX = re.compile(r"(unnamed_\d+)?")


@dataclass
class Layout:
    """The position of each column that matters, or None if there is none.

    Arguments
    ---------
    filename, onset, offset, duration, event_label : int, optional
        The recording, the times and the class.
    soft : int, optional
        A soft label from 0 to 1.
    score : int, optional
        A detector's score, which does not decide whether a row is an event.
    unknown_class : int, optional
        In a row without a class, the one class that is unknown during it.
    mark : int, optional
        A verdict on the row, in a table of marks.
    """

    filename: int | None = None
    onset: int | None = None
    offset: int | None = None
    duration: int | None = None
    event_label: int | None = None
    soft: int | None = None
    score: int | None = None
    unknown_class: int | None = None
    mark: int | None = None

    @property
    def has_times(self) -> bool:
        """Whether both ends of an event can be read."""
        ends = self.offset, self.duration
        return self.onset is not None and ends != (None, None)

    def fill(self, **columns: int | None) -> None:
        """Gives roles their columns, unless the role or the column is taken."""
        for role, column in columns.items():
            is_free = column not in vars(self).values()
            if role in ("offset", "duration"):
                is_free &= self.offset is None and self.duration is None
            if is_free and getattr(self, role) is None:
                setattr(self, role, column)

    def others(self, table: TextTable) -> list[int]:
        """Lists the columns that have no role, and are not an index."""
        taken = set(vars(self).values())
        return [
            column
            for column, name in enumerate(table.header)
            if column not in taken and not _INDEX.fullmatch(column_key(name))
        ]


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Spells a column's name without case, punctuation or a unit of seconds.

    Example
    -------
    >>> column_key("Begin Time (s)"), column_key("Begin.Time..s.")
    ('begin_time', 'begin_time')
    """
    words = re.sub(r"[\W_]+", "_", plain_name(name).casefold()).strip("_")
    return column_name(re.sub(r"_(s|secs?|seconds)$", "", words or name))


def find_column(table: TextTable, *names: str) -> int | None:
    """Finds the first of these columns that the table has, and has once."""
    keys = [column_key(name) for name in table.header]
    for name in names:
        if (key := column_key(name)) not in keys:
            continue
        if column_name(name) in table.columns:
            return table.index(column_name(name))
        if keys.count(key) > 1:
            raise header_error(table, f"Two of them could be {name}.")
        return keys.index(key)
    return None


def chosen_layout(
    table: TextTable, options: LabelOptions, describes_itself: bool
) -> tuple[Layout, set[str]]:
    """Applies ``--columns`` and ``--label_column`` to one of the user's tables.

    Arguments
    ---------
    table : TextTable
        The table.
    options : LabelOptions
        The flags, which may be meant for another table.
    describes_itself : bool
        Whether the table is in a known format. If so, ``--columns`` applies
        only if the table has every column in it.

    Returns
    -------
    layout : Layout
    used : set of str
        The names that were applied.
    """
    found = {}
    for role, name in options.columns.items():
        column = _find_chosen(table, name, may_count=not describes_itself)
        if column is not None:
            found[role] = column
    if describes_itself and len(found) < len(options.columns):
        found = {}
    used = {options.columns[role] for role in found}
    if "event_labels" in found:
        found.setdefault("event_label", found.pop("event_labels"))
    if name := options.label_column or "":
        column = _find_chosen(table, name, may_count=not describes_itself)
        if column is not None:
            found["event_label"] = column
            used.add(name)
    if options.expects_detections and "soft" in found:
        found["score"] = found.pop("soft")
    return Layout(**found), used


def check_width(path: Path, n_columns: int) -> None:
    """Refuses a table so wide that its short rows would be slow to read."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{path}: {n_columns:,} columns; the limit is {MAX_COLUMNS:,}."
        )


def time_like(table: TextTable, columns: Iterable[int]) -> list[int]:
    """Picks the columns whose names suggest the start or end of something."""
    return [c for c in columns if names_a_time(table.header[c])]


def names_a_time(text: str) -> bool:
    """Whether a header's text suggests the start or end of something."""
    return bool(_TIME_WORDS.search(column_key(text)))


def names_of(table: TextTable, columns: Iterable[int]) -> str:
    """Lists some columns' names for a message."""
    return first_few([table.header[column] for column in columns], 20)


def header_error(table: TextTable, advice: str) -> InputError:
    """An error that says which columns were found, and then what to do."""
    names = first_few([name[:60] for name in table.header if name], 20)
    return table.error(table.header_line, f"the columns are {names}. {advice}")


def _find_chosen(table: TextTable, name: str, may_count: bool) -> int | None:
    column = find_column(table, name)
    if column is None and may_count and name.isdecimal() and len(name) < 9:
        return int(name) - 1 if 1 <= int(name) <= len(table.header) else None
    return column
