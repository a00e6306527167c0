"""From a table whose columns have roles, to each recording's labels."""

import ast
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import numpy as np

from cmt_plugin.data.numbers import as_number, check_times, read_numbers
from cmt_plugin.data.tables import is_summary
from cmt_plugin.events import Event
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.label_set import NO_CLASS, Unit
from cmt_plugin.field.labels.refusals import refuse_dates
from cmt_plugin.text import plain_name

# How pandas, R and spreadsheets write the cells of a clip without events.
BLANK = re.compile(r"|#?n/?a|nan|null|none|-|-1([.,]0*)?", re.I)
_UNIT_IN_NAME = re.compile(
    r"(?:^|[\W_])(?:(?P<s>s|secs?|seconds|ss\.m?sec|hh:mm:ss\.ms)"
    r"|(?P<ms>ms|msecs?|milliseconds)|(?P<samples>samples?)"
    r"|(?P<other>frames?|min|minutes))\W*$",
    re.I,
)
# The lists of a ``ClipLabels`` to which a row can go.
_KINDS = "events", "soft", "unknown"
_LIST = re.compile(r"""[\[({]\s*['"].*|\[(\s*[{\[].*|.*,.*\]|\])""", re.S)


def add_events(source: LabelFile, times: np.ndarray | None = None) -> None:
    """Adds each row's event, soft label, unknown stretch or mark.

    Arguments
    ---------
    source : LabelFile
        The rows.
    times : numpy.ndarray, optional
        What ``read_times`` gave, if the format has changed it.
    """
    times = read_times(source) if times is None else times
    clips, has_times = row_clips(source), ~np.isnan(times[0])
    source.table = source.table.where(has_times)
    clips, times = clips[has_times], times[:, has_times]
    table, roles = source.table, source.roles
    is_plural = source.find("event_labels") == roles.get("event_label")
    classes = _row_classes(source, at_commas=is_plural)
    if "mark" in roles:
        return _add_marks(source, zip(clips, classes, *times.tolist()))
    values = np.array([1.0], dtype=object).repeat(len(table))
    if "score" in roles:
        values = table.parse(roles["score"], _score)
    kinds, has_class = np.zeros(len(table), dtype=int), classes.astype(bool)
    if "soft" in roles:
        shares = table.parse(roles["soft"], _share)
        is_soft = (source["soft"] != "") & has_class
        values[is_soft], kinds[is_soft] = shares[is_soft], _KINDS.index("soft")
    unsure = source["unknown_class"]
    for row in np.flatnonzero(~has_class).tolist():
        classes[row], values[row] = [plain_name(unsure[row])], 1.0
        if unsure[row]:
            kinds[row] = _KINDS.index("unknown")
        else:
            source.labels.note(NO_CLASS, table.place(row))
    _share_out(source["filename"], clips, kinds, times, classes, values)


def add_tags(source: LabelFile, at_commas: bool = True) -> None:
    """Adds each row's classes as weak labels."""
    source.labels.is_weak = True
    column = source.roles["event_label"]
    # With commas between columns too, unquoted labels spill over the row's end.
    if source.table.header.delimiter == "," and column == len(source.keys) - 1:
        cells = source.table.cells[:, column:]
        if at_commas and cells.shape[1] > 1:
            cells[:, 0] = [",".join(row).rstrip(",") for row in cells]
            cells[:, 1:] = ""
    classes = _row_classes(source, at_commas=at_commas)
    for clip, names in zip(row_clips(source), classes):
        clip.tags += names


def read_times(source: LabelFile) -> np.ndarray:
    """Gives onsets and offsets, [2, rows]; NaN where there is no event."""
    table, roles = source.table, source.roles
    table.refuse_extra_cells()
    end = roles.get("offset", roles.get("duration", roles["onset"]))
    columns = [roles["onset"], end]
    is_empty = np.ones(len(table), dtype=bool)
    for column in roles.get("event_label"), *columns:
        is_empty[is_empty] = table.where(is_empty).matches(
            column, BLANK.fullmatch
        )
    times = np.full((2, len(table)), np.nan)
    if is_empty.all():
        return times
    table = table.where(~is_empty)
    refuse_dates(table, columns)
    units = [_unit(source, column, table[column][0]) for column in columns]
    if units.count("samples") == 1:
        raise table.error(
            f"{source.listed(columns)} differ in unit. Give both in seconds."
        )
    per_second = [[1000 if unit == "ms" else 1] for unit in units]
    onsets, offsets = read_numbers(table, columns) / per_second
    if "duration" in roles:
        offsets = added(onsets, offsets)
    check_times(table, onsets, offsets)
    if any(units):
        unit = Unit.SAMPLES if "samples" in units else Unit.SECONDS
    else:
        has_fractions = (onsets % 1).any() or (offsets % 1).any()
        unit = Unit.UNSTATED_FRACTIONS if has_fractions else Unit.UNSTATED_WHOLE
    source.labels.units.add(unit)
    times[:, ~is_empty] = onsets, offsets
    return times


def choose_channel(
    source: LabelFile, times: np.ndarray, column: int | None, first: int
) -> None:
    """Blanks the times of the rows that are not for the chosen channel."""
    chosen = source.options.channel
    numbers = source.table.parse(column, as_number).astype(float) + 1 - first
    numbers[np.isnan(times[0])] = np.nan
    is_stated = np.isfinite(numbers)
    if chosen:
        source.table.refuse(numbers < 1, f"channels count from {first} here.")
    source.labels.channels.update(map(int, np.unique(numbers[is_stated])))
    if chosen and (is_other := is_stated & (numbers != chosen)).any():
        times[:, is_other] = np.nan
        source.note(f"left out the selections that are not in channel {chosen}")


def added(onsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Adds times without showing the error of binary fractions.

    Example
    -------
    >>> added(np.array([0.1]), np.array([0.2])).tolist()
    [0.3]
    """
    with np.errstate(over="ignore"):
        ends = np.maximum((onsets + lengths).round(9), onsets)
        return np.where(lengths > 0, ends, onsets + lengths)


def row_clips(source: LabelFile) -> np.ndarray:
    """Gives each row's ``ClipLabels``, listing the recordings that are new."""
    table, clip = source.table, source.labels.clip
    table.refuse_extra_cells()
    if (column := source.roles.get("filename")) is None:
        return np.array([clip(source.recording)]).repeat(len(table))
    return table.parse(column, lambda cell: clip(listed_name(cell)))


def listed_name(cell: str) -> str:
    """Reads a recording's name, or raises ValueError if the cell is none."""
    if not cell:
        raise ValueError("the row has no filename.")
    if is_summary(cell):
        raise ValueError(f"{cell!r} begins a row of sums. Remove the row.")
    return _one_line(cell).replace("\\", "/")


def _row_classes(source: LabelFile, at_commas: bool) -> np.ndarray:
    """Gives each row's list of classes."""

    def classes(text: str) -> list[str]:
        if _LIST.fullmatch(text):
            what = "read a list in brackets as the classes in it"
            source.labels.notes[what] = [str(source.table.path)]
            names = _listed(text)
        elif at_commas and ";" in text:
            raise ValueError(f"write {text!r} as class names joined by commas.")
        else:
            names = text.split(",") if at_commas else [text]
        return list(filter(None, (_one_line(name).strip() for name in names)))

    return source.table.parse(source.roles.get("event_label"), classes)


def _share_out(
    names: np.ndarray,
    clips: np.ndarray,
    kinds: np.ndarray,
    times: np.ndarray,
    classes: np.ndarray,
    values: np.ndarray,
) -> None:
    """Gives each recording its events, in as few steps as it has runs."""
    rows: Any = slice(None)
    if len(labels := list(chain.from_iterable(classes))) > len(clips):
        rows = np.arange(len(clips)).repeat(list(map(len, classes)))
    onsets, offsets = times[:, rows]
    fields = zip(onsets.data, offsets.data, labels, values[rows].flat)
    events = list(map(tuple.__new__, repeat(Event), fields))
    names, clips, kinds = names[rows], clips[rows], kinds[rows]
    is_first = np.arange(len(labels)) == 0
    is_first[1:] = (names[1:] != names[:-1]) | (kinds[1:] != kinds[:-1])
    starts = np.flatnonzero(is_first).tolist()
    for start, stop, clip, kind in zip(
        starts, [*starts[1:], None], clips[starts], kinds[starts].tolist()
    ):
        getattr(clip, _KINDS[kind]).extend(events[start:stop])


def _listed(text: str) -> list[str]:
    """Reads a list as Python or JSON writes it."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        items = ast.literal_eval(text)
        if isinstance(items, list | tuple | set):
            if all(type(item) in (str, int) for item in items):
                return sorted(map(str, items))
    raise ValueError(
        f"{text[:80]!r} is not a list of names. Join classes by commas."
    )


def _one_line(cell: str) -> str:
    if "\n" in cell:
        raise ValueError("a quoted name runs over several lines.")
    return plain_name(cell)


def _unit(source: LabelFile, column: int, first_cell: str) -> str | None:
    """The unit that a column's times, its name or its format states."""
    if ":" in first_cell:
        return "s"
    named = _UNIT_IN_NAME.search(source.names[column])
    if named and named.lastgroup == "other":
        raise source.table.error(
            f"{source.names[column]} is not in seconds. Give a column that is."
        )
    if named and named.lastgroup == "ms":
        source.note(f"read {source.names[column]} as milliseconds")
    return named.lastgroup if named else source.unit


def _share(text: str) -> float | None:
    value = as_number(text)
    if text and (value is None or not 0 <= value <= 1):
        raise ValueError(f"a soft label is from 0 to 1, and not {text!r}.")
    return value


def _score(text: str) -> float:
    value = as_number(text)
    return value if value is not None and math.isfinite(value) else 1.0


def _add_marks(source: LabelFile, rows: Iterable[tuple]) -> None:
    source.note(marks.LEFT_OUT, source["mark"] == marks.UNMARKED)
    for row, (mark, (clip, *marked)) in enumerate(zip(source["mark"], rows)):
        try:
            if mark != marks.UNMARKED:
                marks.add_mark(clip, mark, *marked)
        except ValueError as error:
            raise source.table.error(str(error), row) from error
