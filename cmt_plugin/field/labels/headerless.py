"""Tables without a header: label tracks, and DCASE's and TUT's lists."""

from collections.abc import Sequence
from pathlib import Path

from cmt_plugin.data.numbers import as_number, is_time
from cmt_plugin.data.tables import Header, TextTable, split_line
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.labels import audacity, birdnet, weak
from cmt_plugin.field.labels.columns import Layout, check_width, chosen_layout
from cmt_plugin.field.labels.headers import is_audio_name, times_column
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import RowReader
from cmt_plugin.field.labels.soft import assign_confidence

_AFTER_A_SCENE = 2


def read(
    path: Path,
    lines: Sequence[str],
    start: Header,
    options: LabelOptions,
    labels: LabelSet,
) -> None:
    """Reads a table whose columns are known by their order, or by number.

    Arguments
    ---------
    path : pathlib.Path
        The file, for messages.
    lines : sequence of str
        Its lines.
    start : Header
        The first row that has times, or the widest if none has.
    options : LabelOptions
        The flags that say how to read it.
    labels : LabelSet
        Where the labels go.
    """
    if start.delimiter == " ":
        lines = [_with_tabs(line) for line in lines]
        start = Header(
            start.line, "\t", split_line(lines[start.line - 1], "\t")
        )
    table = numbered_table(path, lines, start)
    layout, labels.used_columns = chosen_layout(table, options, False)
    if (
        options.expects_weak
        and len(start.cells) == 2
        and not labels.used_columns
    ):
        if as_number(start.cells[1]) is None:
            layout.fill(filename=0, event_label=1)
    if layout.filename is not None and layout.onset is None:
        if layout.event_label is not None:
            return weak.read(table, layout, labels)
    if not layout.has_times:
        _fill_layout(table, layout, start, options, labels)
    elif layout.event_label is None and not options.class_name:
        others = layout.others(table)
        if len(others) > 1 or (layout.filename is None and 0 in others):
            raise _unknown_order(table, start)
        layout.event_label = others[0] if others else None
    if layout.filename is None:
        audacity.read(table, layout, labels)
    else:
        RowReader(table, layout, labels).read_all()


def numbered_table(
    path: Path, lines: Sequence[str], start: Header
) -> TextTable:
    """Makes a table of the rows below any titles, with numbers for names."""
    first = start.line - 1
    for above in reversed(range(first)):
        cells = split_line(lines[above], start.delimiter)
        if cells and not _is_row(cells[0], start):
            break
        first = above
    table = TextTable(path, lines, Header(first, start.delimiter, []))
    table.has_bare_quotes = True
    width = max((len(row.cells) for row in table), default=0)
    check_width(path, width)
    # A class and its times may all be missing from the ends of the rows.
    table.header = [f"column {n + 1}" for n in range(max(width, 3))]
    table.columns = [name.replace(" ", "_") for name in table.header]
    return table


def _fill_layout(
    table: TextTable,
    layout: Layout,
    start: Header,
    options: LabelOptions,
    labels: LabelSet,
) -> None:
    onset = _onset_column(table, start)
    layout.fill(filename=0 if onset else None, onset=onset, offset=onset + 1)
    if not layout.has_times:
        raise _unknown_order(table, start)
    extra = list(range(onset + 2, len(table.header)))
    if layout.event_label is not None:
        return
    layout.fill(event_label=extra[0] if extra else None)
    extra = [column for column in extra if column not in vars(layout).values()]
    if len(extra) == 1 and _holds_numbers(table, extra[0]):
        if layout.filename is None and birdnet.is_birdnet_track(table, layout):
            layout.score = extra[0]
        else:
            assign_confidence(table, layout, extra[0], options, labels)
    # After the class, TUT's lists have the kind of source and an identifier.
    elif extra and onset != _AFTER_A_SCENE:
        raise _unknown_order(table, start)


def _onset_column(table: TextTable, start: Header) -> int:
    onset = times_column(start.cells)
    if onset is None:
        if len(start.cells) == 1 and is_audio_name(start.cells[0]):
            return 1
        if len(start.cells) == 2 and as_number(start.cells[1]) is not None:
            raise table.error(
                start.line,
                "a name and a number, as in a table that holds durations, not "
                "labels. If the number is a class, give --columns "
                "filename=1,event_label=2.",
            )
        raise _unknown_order(table, start)
    # A recording, a scene or a class may be a number too.
    if len(table.header) > onset + 3 and _holds_numbers(table, onset + 2):
        is_last = len(table.header) == onset + 4
        if not is_last or _holds_numbers(table, onset + 3):
            raise _unknown_order(table, start)
        return onset + 1
    return onset


def _holds_numbers(table: TextTable, column: int) -> bool:
    texts = {
        row.cells[column]
        for row in table
        if row.cells[0] != audacity.FREQUENCY_MARK
    } - {""}
    return bool(texts) and None not in map(as_number, texts)


def _is_row(text: str, start: Header) -> bool:
    """Tells a row above the first event from a title, by its first cell."""
    if times_column(start.cells) == 0:
        # A row whose offset is mistyped must not pass for a title.
        return is_time(text) or text == audacity.FREQUENCY_MARK
    if is_audio_name(start.cells[0]):
        return is_audio_name(text)
    return len(text.split()) == 1 and not text.startswith(("#", "`", "sep="))


def _with_tabs(line: str) -> str:
    """Where spaces part the columns, they may also part a class's words."""
    words = line.split()
    onset = times_column(words)
    if onset is None:
        return "\t".join(words)
    before, name = words[: onset + 2], words[onset + 2 :]
    after = []
    if len(name) > 1 and (as_number(name[-1]) is not None) and "." in name[-1]:
        after.append(name.pop())
    return "\t".join([*before, " ".join(name), *after])


def _unknown_order(table: TextTable, start: Header) -> InputError:
    found = first_few([repr(text[:40]) for text in start.cells], 8)
    return table.error(
        start.line,
        f"found {found}, which is neither a known header nor a row of a known "
        "format. Say what the columns hold, by name or by number from 1, as in "
        "--columns filename=1,onset=2,offset=3,event_label=4.",
    )
