"""Reading a table's rows as events, once its columns are known."""

import math
import re
from collections.abc import Iterator

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import Row, TextTable
from cmt_plugin.events import Event, times_problem
from cmt_plugin.field.labels import cells, marks
from cmt_plugin.field.labels.columns import Layout, column_key, header_error
from cmt_plugin.field.labels.label_set import (
    NO_CLASS,
    UNNAMED,
    ClipLabels,
    LabelSet,
)

_MILLISECONDS = re.compile(r"_(ms|msecs?|milliseconds)$")
_NOT_A_TIME = re.compile(r"(^|_)(samples?|frames?|minutes|min)$")


class RowReader:
    """The steps that every table format shares, and the labels so far.

    Arguments
    ---------
    table : TextTable
        The rows.
    layout : Layout
        Their columns.
    labels : LabelSet
        Where the recordings, events and notes go.
    """

    def __init__(
        self, table: TextTable, layout: Layout, labels: LabelSet
    ) -> None:
        self.table, self.layout, self.labels = table, layout, labels
        self.numbers = table.number_reader()
        self.clips: dict[str, ClipLabels] = {}
        self.class_cells: dict[str, list[str]] = {}
        times = layout.onset, layout.offset, layout.duration
        self.units = {c: self._unit(c) for c in times if c is not None}
        if layout.filename is None:
            self.clips[""] = labels.clip(UNNAMED)

    def __iter__(self) -> Iterator[Row]:
        for row in self.table:
            self.table.check_width(row)
            yield row
        self.numbers.finish()

    def read_all(self) -> None:
        """Takes each row as an event, or as a recording without any."""
        for row in self:
            clip = self.clip(row)
            if times := self.times(row):
                self.add(clip, row, *times)

    def clip(self, row: Row, name: str | None = None) -> ClipLabels:
        """Gives the labels of the row's recording, or of the named one."""
        if name is None:
            name = cell(row, self.layout.filename)
        if name not in self.clips:
            try:
                self.clips[name] = self.labels.clip(cells.recording_in(name))
            except ValueError as error:
                raise self.table.error(row.line, str(error)) from error
        return self.clips[name]

    def times(self, row: Row) -> tuple[float, float] | None:
        """Reads the onset and the offset, or None if the row has no event."""
        layout = self.layout
        end = layout.duration if layout.offset is None else layout.offset
        assert layout.onset is not None and end is not None
        first = row.cells[layout.onset]
        if not first[:1].isdigit() and all(
            text.casefold() in cells.BLANK or as_number(text) == -1
            for text in (first, row.cells[end], cell(row, layout.event_label))
        ):
            return None
        onset, offset = self.seconds(row, layout.onset), self.seconds(row, end)
        if layout.offset is None:
            offset = add_times(onset, offset)
        if problem := times_problem(onset, offset):
            raise self.table.error(row.line, problem)
        return onset, offset

    def seconds(self, row: Row, column: int) -> float:
        """Reads one time."""
        name = self.table.header[column]
        value = self.numbers.seconds(row.cells[column], row.line, name)
        return value / self.units.get(column, 1)

    def add(
        self, clip: ClipLabels, row: Row, onset: float, offset: float
    ) -> None:
        """Adds the row's event, soft label, unknown stretch or mark."""
        layout = self.layout
        if layout.mark is not None:
            mark, text = row.cells[layout.mark], cell(row, layout.event_label)
            return self.add_mark(clip, row, mark, text, (onset, offset))
        names = self.classes(row, layout.event_label)
        if not names and (unknown := self.classes(row, layout.unknown_class)):
            clip.unknown += (Event(onset, offset, name) for name in unknown)
        elif not names:
            self.labels.note(NO_CLASS, self.table.place(row.line))
            clip.events.append(Event(onset, offset, ""))
        elif cell(row, layout.soft):
            value = self._soft_label(row)
            clip.soft += (Event(onset, offset, name, value) for name in names)
        else:
            score = as_number(cell(row, layout.score))
            value = score if score is not None and math.isfinite(score) else 1.0
            for name in names:
                clip.events.append(Event(onset, offset, name, value))

    def add_mark(
        self,
        clip: ClipLabels,
        row: Row,
        mark: str,
        text: str,
        times: tuple[float, float],
    ) -> None:
        """Adds a verdict on the classes that the text names."""
        if mark == marks.UNMARKED:
            return self.labels.note(marks.LEFT_OUT, self.table.place(row.line))
        names = self.split_classes(row, text, at_commas=False)
        try:
            marks.add_mark(clip, mark, names, *times)
        except ValueError as error:
            raise self.table.error(row.line, str(error)) from error

    def classes(self, row: Row, column: int | None) -> list[str]:
        """Reads the one class in a cell, or the several in a list."""
        text = cell(row, column)
        if text not in self.class_cells:
            is_plural = column is not None and (
                column_key(self.table.header[column]) == "event_labels"
            )
            self.class_cells[text] = self.split_classes(row, text, is_plural)
        return self.class_cells[text]

    def split_classes(self, row: Row, text: str, at_commas: bool) -> list[str]:
        """Reads classes from text, which may be a list in brackets."""
        try:
            if (listed := cells.listed_classes(text)) is not None:
                if cells.READ_A_LIST not in self.labels.notes:
                    place = self.table.place(row.line)
                    self.labels.note(cells.READ_A_LIST, place)
                return listed
            if at_commas and ";" in text:
                raise ValueError(
                    f"write {text!r} as class names joined by commas."
                )
            clean = cells.clean_text(text)
        except ValueError as error:
            raise self.table.error(row.line, str(error)) from error
        names = clean.split(",") if at_commas else [clean]
        return [name.strip() for name in names if name.strip()]

    def _soft_label(self, row: Row) -> float:
        assert self.layout.soft is not None
        name = self.table.header[self.layout.soft]
        value = as_number(text := row.cells[self.layout.soft])
        if value is None or not 0 <= value <= 1:
            raise self.table.error(
                row.line, f"{name} is {text!r}; a soft label is from 0 to 1."
            )
        return value

    def _unit(self, column: int) -> int:
        """How many of a column's units make a second, going by its name."""
        name = self.table.header[column]
        if _NOT_A_TIME.search(column_key(name)):
            raise header_error(
                self.table, f"{name} is not in seconds. Give a column that is."
            )
        if not _MILLISECONDS.search(column_key(name)):
            return 1
        self.labels.note(f"read {name} as milliseconds", self.table.path)
        return 1000


def cell(row: Row, column: int | None) -> str:
    """Gives a row's cell, which is empty if there is no such column."""
    return "" if column is None else row.cells[column]


def add_times(first: float, second: float) -> float:
    """Adds two times without showing the error of binary fractions.

    Example
    -------
    >>> add_times(0.1, 0.2)
    0.3
    """
    if second < 0:
        # Left as it is, for times_problem to refuse.
        return first + second
    return max(round(first + second, 9), first) if second else first
