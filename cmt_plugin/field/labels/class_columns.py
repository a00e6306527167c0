"""Tables with a column for each class: few-shot POS/NEG/UNK, and one-hot."""

from cmt_plugin.data.tables import TextTable
from cmt_plugin.events import Event
from cmt_plugin.field.labels.columns import Layout, names_of
from cmt_plugin.field.labels.label_set import UNNAMED, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import RowReader
from cmt_plugin.text import plain_name

_PRESENT = frozenset(["pos", "1", "1.0", "1,0", "true"])
_ABSENT = frozenset(["neg", "0", "0.0", "0,0", "false", ""])
_UNKNOWN = "unk"
_FEW_SHOT = frozenset(["pos", "neg", _UNKNOWN])
_MARKS = _PRESENT | _ABSENT | _FEW_SHOT


def find(table: TextTable, layout: Layout, options: LabelOptions) -> list[int]:
    """Finds the columns that stand for classes, if that is the table's form.

    Those with POS, NEG or UNK always do. Those with 0 and 1 do if they are most
    of the columns without a role, or if ``--classes`` names them.
    """
    others = layout.others(table)
    seen: dict[int, set[str]] = {column: set() for column in others}
    for row in table if others else ():
        for column, marks in seen.items():
            if len(marks) <= len(_MARKS):
                marks.add(row.cells[column].casefold())
    if any(marks & _FEW_SHOT for marks in seen.values()):
        return [c for c in others if seen[c] & _FEW_SHOT]
    binary = [c for c in others if seen[c] <= _MARKS and seen[c] != {""}]
    chosen = {*options.classes, *options.new_names}
    is_chosen = any(plain_name(table.header[c]) in chosen for c in binary)
    return binary if is_chosen or 2 * len(binary) > len(others) else []


def read(
    table: TextTable, layout: Layout, columns: list[int], labels: LabelSet
) -> None:
    """Reads events, or weak labels if the rows have no times.

    Arguments
    ---------
    table : TextTable
        The rows.
    layout : Layout
        Their recording and their times.
    columns : list of int
        What ``find`` gave. Other classes are unknown in these recordings.
    labels : LabelSet
        Where the labels go.
    """
    labels.is_weak = not layout.has_times
    if passed_over := sorted(set(layout.others(table)) - set(columns)):
        what = (
            f"took no classes from the columns {names_of(table, passed_over)}"
        )
        labels.note(what, table.path)
    names = {column: plain_name(table.header[column]) for column in columns}
    reader = RowReader(table, layout, labels)
    unsure: dict[int, set[str]] = {}
    for row in reader:
        clip = reader.clip(row)
        times = reader.times(row) if layout.has_times else None
        for column, name in names.items():
            mark = row.cells[column].casefold()
            if mark in _ABSENT:
                continue
            if mark not in _MARKS or (layout.has_times and not times):
                raise table.error(
                    row.line,
                    f"{name} is {row.cells[column]!r}. Write POS, NEG or UNK, "
                    "in a row with times if the table has them.",
                )
            if times:
                events = clip.unknown if mark == _UNKNOWN else clip.events
                events.append(Event(*times, name))
            elif mark == _UNKNOWN:
                unsure.setdefault(id(clip), set()).add(name)
            else:
                clip.tags.append(name)
    if not labels.clips and layout.has_times:
        labels.clip(UNNAMED)
    covered = frozenset(names.values())
    for clip in labels:
        is_sure = id(clip) not in unsure
        clip.covered = covered if is_sure else covered - unsure[id(clip)]
