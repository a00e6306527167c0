"""A label file as rows, and what each of their columns holds."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import filterfalse
from pathlib import Path

import numpy as np

from cmt_plugin.data.numbers import as_number, is_time
from cmt_plugin.data.tables import (
    Header,
    Table,
    any_filled,
    column_name,
    is_summary,
)
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.labels.label_set import UNNAMED, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.track_names import is_audio_name
from cmt_plugin.text import plain_name

# Only names on whose meaning real files agree, the most specific first.
FILE_COLUMNS = (
    *("filename", "begin_file", "begin_path", "audiofilename", "notated_path"),
    *("audio_filename", "audio_file", "audio_path", "fname", "filepath"),
    *("file_path", "slice_file_name", "segment_id", "in_file", "file", "path"),
)
CLASS_COLUMNS = (
    *("event_label", "event_labels", "label", "labels", "class", "class_name"),
    *("annotation", "species", "category", "tags"),
)
TIME_WORDS = re.compile(r"start|begin|onset|offset|stop|(^|_)end")
REMARKS = re.compile(r"notes?|remarks?|comments?|annotator|observer|quality")
# So many rows show a column's kind. Reading then checks every one.
ROWS_SAMPLED = 200
_INDEX = re.compile(r"(unnamed_\d+)?")
_UNIT = re.compile(
    r"[\[(]\D*[\])]|m?s(ecs?)?|(milli)?seconds|samples|min(utes)?|k?hz|db"
    r"|[hms:.]+:[hms:.]+|[-%]?|text|string",
    re.I,
)
_ENDS = {"offset", "duration"}


class LabelFile:
    """A file on its way into a ``LabelSet``. Every format loads it with rows.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    options : LabelOptions
        The user's flags, which may be meant for another file.

    Attributes
    ----------
    labels : LabelSet
        Where the recordings, events and notes go.
    table : Table
        The rows. Columns without a header are named by their numbers.
    roles : dict
        The column of each of ``ROLES`` that has one, and of ``mark``, ``tier``
        and ``unknown_class``.
    unit : str or None
        "s" or "ms", if the format fixes it.
    is_described : bool
        Whether ``--columns`` has said what the table is.
    recording : str
        The one that is meant where no column names any.
    """

    def __init__(self, path: Path, options: LabelOptions) -> None:
        self.path, self.options, self.labels = path, options, LabelSet()
        self.roles: dict[str, int] = {}
        self.unit: str | None = None
        self.is_described, self.recording = False, UNNAMED

    def load(self, table: Table) -> None:
        """Takes a table, less its rows of units and sums."""
        self.table, self.has_header = table, bool(table.header.cells)
        if not self.has_header:
            filled = np.flatnonzero(any_filled(table.cells.T))
            numbers = range(1, filled.max(initial=0) + 2)
            self._name_columns([f"column {number}" for number in numbers])
        self.keys = list(map(column_key, self.names))
        if len(table) and table.counted == "line":
            self._pass_over_units()
            self._pass_over_sums()

    def load_records(
        self,
        roles: str,
        records: Sequence[tuple],
        counted: str,
        unit: str = "s",
    ) -> None:
        """Takes records that each have a number, and a cell for each role."""
        header = Header(0, "\t", roles.split())
        cells = np.empty((len(records), 1 + len(header.cells)), dtype=object)
        if records:
            cells[:] = records
        self.load(Table(self.path, header, cells[:, 1:], cells[:, 0], counted))
        self.roles = {role: n for n, role in enumerate(header.cells)}
        self.unit = unit

    def __getitem__(self, role: str) -> np.ndarray:
        """A role's cells, which are blank if it has no column."""
        return self.table[self.roles.get(role)]

    @property
    def names(self) -> list[str]:
        """The columns' names, as they were written."""
        return self.table.header.cells

    @property
    def has_times(self) -> bool:
        """Whether events can be read, if only as instants to be lengthened."""
        has_ends = _ENDS & self.roles.keys() or self.options.point_seconds
        return "onset" in self.roles and bool(has_ends)

    @cached_property
    def kinds(self) -> str:
        """For each column, n if it is mostly numbers, - if blank, or t."""
        kinds = ""
        for column in self.table.cells[:ROWS_SAMPLED, : len(self.keys)].T:
            times = [is_time(text) for text in column if text]
            kinds += "tn"[2 * sum(times) >= len(times)] if times else "-"
        return kinds

    def find(self, *names: str) -> int | None:
        """Finds the first of these columns. Its repeats must agree with it."""
        for name in names:
            if (key := column_key(name)) not in self.keys:
                continue
            first, *rest = (c for c, k in enumerate(self.keys) if k == key)
            if any((self.table[c] != self.table[first]).any() for c in rest):
                return self.table.index(column_name(name))
            return first
        return None

    def has(self, *keys: str) -> bool:
        """Whether the table has all of these columns."""
        return set(keys) <= set(self.keys)

    def assign(self, **columns: str | int | None) -> None:
        """Gives roles their columns, unless the role or the column is taken."""
        for role, name in columns.items():
            column = self.find(name) if isinstance(name, str) else name
            rivals = _ENDS if role in _ENDS else {role}
            if column is not None and column not in self.roles.values():
                if not rivals & self.roles.keys():
                    self.roles[role] = column

    def apply_flags(self, is_known: bool = False) -> None:
        """Applies ``--columns`` and ``--label_column``.

        A table in a known format takes the former only if it has every column
        in it, and takes no column by its number.
        """

        def chosen(name: str) -> int | None:
            column = self.find(name)
            is_number = name.isdecimal() and len(name) < 9 and not is_known
            if column is None and is_number and 0 < int(name) <= len(self.keys):
                return int(name) - 1
            return column

        named = dict(self.options.columns)
        if is_known and None in map(chosen, named.values()):
            named = {}
        self.is_described = any(
            chosen(named[role]) is not None
            for role in named.keys() - {"soft", "score"}
        )
        pairs = [*named.items(), ("event_label", self.options.label_column)]
        for role, name in pairs:
            if name and (column := chosen(name)) is not None:
                self.roles[role.replace("labels", "label")] = column
                self.labels.used_columns.add(name)
        if self.options.expects_detections and "soft" in self.roles:
            self.roles["score"] = self.roles.pop("soft")

    def add_column(self, role: str, cells: Iterable[str]) -> None:
        """Gives a role cells that the format has worked out."""
        self.table.refuse_extra_cells()
        old = self.table.cells[:, : len(self.keys)]
        new = np.fromiter(cells, dtype=object)
        self.table = replace(self.table, cells=np.column_stack([old, new]))
        self._name_columns([*self.names, role])
        self.roles[role] = len(self.keys)
        self.keys.append("")

    def others(self) -> list[int]:
        """Lists the columns that have no role, and are not an index."""
        return [
            column
            for column, key in enumerate(self.keys)
            if column not in self.roles.values() and not _INDEX.fullmatch(key)
        ]

    def holds_names(self, column: int) -> bool:
        """Whether a column holds something, and not only measurements."""
        numbers = [as_number(text) for text in set(self.table[column]) if text]
        has_fractions = any(number and number % 1 for number in numbers)
        return None in numbers or bool(numbers) and not has_fractions

    def listed(self, columns: Iterable[int]) -> str:
        """Lists some columns' names for a message."""
        return first_few([self.names[c][:60] for c in columns], 20)

    def note(self, what: str, rows: np.ndarray | None = None) -> None:
        """Tells the user something of the file, or of the rows in a mask."""
        if rows is None:
            return self.labels.note(what, self.path)
        for row in np.flatnonzero(rows).tolist():
            self.labels.note(what, self.table.place(row))

    def error(self, cause: str) -> InputError:
        """An error that names the file."""
        return InputError(f"{self.path}: {cause}")

    def _name_columns(self, names: list[str]) -> None:
        header = self.table.header._replace(cells=names)
        self.table = replace(self.table, header=header)

    def _pass_over_units(self) -> None:
        """Moves them into the columns' names, where they still count."""
        first = self.table.cells[0]
        if self.has_header and all(map(_UNIT.fullmatch, first)):
            pairs = zip(self.names, first)
            self._name_columns(
                [f"{a} {b.strip('-')}".strip() for a, b in pairs]
            )
            self.labels.note("passed over a row of units", self.table.place(0))
            self.table = self.table.where(slice(1, None))

    def _pass_over_sums(self) -> None:
        cells = self.table.cells
        columns, is_indented = np.zeros(len(cells), int), cells[:, 0] == ""
        columns[is_indented] = cells[is_indented].astype(bool).argmax(1)
        words = cells[np.arange(len(cells)), columns]
        runs = words[np.r_[True, words[1:] != words[:-1]]]
        found = set(filter(is_summary, filterfalse(str.isdecimal, runs)))
        if not found:
            return
        is_sum = np.array([word in found for word in words])
        is_last = np.logical_and.accumulate(is_sum[::-1])[::-1]
        uses = Counter(words[is_sum])
        classes = {*CLASS_COLUMNS, *map(column_key, self.options.column_names)}
        for row in np.flatnonzero(is_sum):
            key = "".join(self.keys[columns[row] :][:1])
            # Such a word may be a class or a tier, too.
            if not self.has_header or key in classes - {*FILE_COLUMNS}:
                is_sum[row] = is_last[row] and uses[words[row]] == 1
                is_sum[row] &= not any(map(is_audio_name, cells[row]))
        self.note("passed over a row of sums", is_sum)
        self.table = self.table.where(~is_sum)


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
